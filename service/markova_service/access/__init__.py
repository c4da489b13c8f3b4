"""Who may call the service. `keys` finds the keys at start-up, and the `guard` checks each request."""
