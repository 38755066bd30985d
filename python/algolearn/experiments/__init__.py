"""Data, networks and pictures for experiments. Each module is imported by its own name."""
