"""The papers' experiments and their image data. Each module is imported by its own name."""
