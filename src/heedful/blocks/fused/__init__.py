"""The same layers on kernels that make training on a CPU several times faster. Nothing here changes the mathematics."""
