"""Blocks arranged into architectures: token ids in, states and scores out."""
