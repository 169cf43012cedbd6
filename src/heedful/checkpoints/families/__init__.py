"""One file per family of Hugging Face checkpoints: a function from its config to ours, and a table of names."""
