"""Adds to a log the states and variables that it lacks, so that the later stages apply."""
