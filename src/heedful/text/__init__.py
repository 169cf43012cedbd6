"""Text to tokens and back, and the spans of words, sentences and entities."""
