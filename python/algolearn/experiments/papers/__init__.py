"""The experiments of the two papers. Each module is imported by its own name."""
