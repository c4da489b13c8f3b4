"""Learning from all the steps at once: they are gathered first, and then fitted in iterations."""
