"""`learn`, and the parts of it that sweeps share. Each module is imported by its own name."""
