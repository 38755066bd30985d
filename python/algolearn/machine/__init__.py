"""The Python face of the native machine: programs, their arguments, and runs."""
