"""Lays a draft out as loops and conditionals, simplifies it, and prints it as Python."""
