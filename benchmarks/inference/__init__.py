"""The inference benchmark: Heedful beside the fastest CPU runtimes, from text to result."""
