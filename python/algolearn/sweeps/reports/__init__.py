"""Tables and pages from result files. Each module is imported by its own name."""
