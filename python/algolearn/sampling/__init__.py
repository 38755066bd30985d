"""Runs programs on the inputs of domains, and gives their traces."""
