"""The command line: a thin layer over the API. Commands import what is heavy only when they run."""
