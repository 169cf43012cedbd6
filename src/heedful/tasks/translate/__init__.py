"""Translating a text."""
