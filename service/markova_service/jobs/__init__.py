"""What a job does is up to its kind (`kinds`), in an `attempt` that a worker makes at it, alone or by `spreading`."""
