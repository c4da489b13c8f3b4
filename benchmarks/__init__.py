"""Times Markova beside the fastest peers, in one run."""
