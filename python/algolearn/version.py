"""The version, in a file that any other may import."""

__version__ = "0.2.0"
