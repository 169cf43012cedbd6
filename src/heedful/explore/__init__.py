"""Traces of a model at work, edits that change it, and the page that shows both."""
