"""Train, run and look inside small attention models."""
