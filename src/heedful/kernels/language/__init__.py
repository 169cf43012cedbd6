"""The small language that kernels are written in: running its Python once emits LLVM code."""
