"""One training loop for every task and architecture."""
