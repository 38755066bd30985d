"""The sorts of the thesis's Table 2.1. Each sorts one list of integers in place."""
