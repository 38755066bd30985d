"""Records the log of a Python function."""
