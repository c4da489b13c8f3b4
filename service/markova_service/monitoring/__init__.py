"""Seeing the service run. The `observer` gives each request an id, a line in the `log` and a place in the `metrics`."""
