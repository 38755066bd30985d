"""The CLRS benchmark's string matchers."""
