"""Running a network: its int8 copy, searches, and the scheduler that batches them."""
