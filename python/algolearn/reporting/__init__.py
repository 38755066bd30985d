"""Diagrams and tables, for terminals, notebooks and files."""
