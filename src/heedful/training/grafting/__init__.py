"""Building a translator on a pretrained multilingual encoder."""
