"""Gives states to a log that has none, so that the rest of recovery applies.

Either a column acts as the `program_counter`, or `inference` makes states of the changes that the
log shows.
"""
