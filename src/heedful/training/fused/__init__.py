"""The blocks' leaves on kernels that make training on a CPU several times faster. The mathematics is the same."""
