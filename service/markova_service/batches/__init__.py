"""Many solves in one request. The body is cut into `items`, which a `crew` of processes answers."""
