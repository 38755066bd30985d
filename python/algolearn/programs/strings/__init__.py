"""The CLRS benchmark's string matchers. A text is a string, or a list of numbered letters."""
