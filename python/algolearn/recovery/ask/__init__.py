"""Asks a function that can be run: makes up inputs, and adds the runs that tell something new."""
