"""Abstractions of programs (thesis, chapter 9): levels, black boxes, covers and checks."""
