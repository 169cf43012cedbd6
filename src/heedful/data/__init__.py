"""Reading, checking, splitting and writing users' data. Nothing here imports torch."""
