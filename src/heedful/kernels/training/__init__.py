"""Kernels for training on a CPU. They read and write torch tensors of float32 or bfloat16, and sum in float32."""
