"""A label for every word, and the entities that the labels spell."""
