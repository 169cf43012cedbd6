"""Serving models over HTTP, to the clients that people already use."""
