"""One module for each way of adding rewards up. Each turns backups into bounds, and alone is trusted to."""
