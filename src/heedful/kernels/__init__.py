"""Compiled CPU kernels on plain arrays. They know nothing of models."""
