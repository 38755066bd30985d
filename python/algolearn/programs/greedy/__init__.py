"""The CLRS benchmark's greedy algorithms."""
