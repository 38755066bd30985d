"""Declared domains: distributions that nest, and that the machine draws with no Python."""
