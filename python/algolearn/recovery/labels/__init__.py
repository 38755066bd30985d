"""Gives states to a log that has none, so that the rest of recovery applies."""
