"""Measurements of Heedful beside other tools."""
