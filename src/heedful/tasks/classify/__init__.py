"""One label, or several, for a whole text."""
