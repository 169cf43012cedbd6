"""Models on disk: our own folder, and Hugging Face checkpoints."""
