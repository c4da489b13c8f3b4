"""What follows from which transitions are possible, whatever their probabilities. Undiscounted criteria need it."""
