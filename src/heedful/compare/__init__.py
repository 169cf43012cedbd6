"""Training several architectures alike, and reporting how they differ."""
