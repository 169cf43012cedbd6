"""Every feature, timed through Python, the command line and HTTP."""
