"""The CLRS benchmark's dynamic programs. Each returns its table of values and of choices."""
