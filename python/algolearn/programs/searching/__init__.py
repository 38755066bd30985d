"""The CLRS benchmark's searches of a list."""
