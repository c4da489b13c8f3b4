"""What each peer runs, in its own environment. Nothing here imports Markova."""
