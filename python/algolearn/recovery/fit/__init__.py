"""Finds a term for each update, branch, loop and call of the observed graph, and drafts them."""
