"""The parts that every network is built from. They take flat `[tokens, width]` tensors and hold only weights."""
