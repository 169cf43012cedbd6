"""The int8 copy of a network: the same blocks, with leaves that run on the kernels."""
