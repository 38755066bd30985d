"""Compiles a Python function to a graph, in passes. `compile.py` lists them."""
