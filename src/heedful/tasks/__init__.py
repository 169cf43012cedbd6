"""For each task: examples to tensors, the loss, prediction and metrics."""
