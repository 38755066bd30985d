"""Recovers a program from whole runs: its graph, what each edge does, and its rules."""
