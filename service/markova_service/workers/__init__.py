"""The processes that run jobs. A `supervisor` keeps them alive, and the `roster` tells which of them are."""
