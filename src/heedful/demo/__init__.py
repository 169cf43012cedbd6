"""All four tasks, trained and run on a small synthetic corpus."""
