"""Logs: the memory of a program before each of its steps, their files, and their decisions."""
