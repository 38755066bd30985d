"""The CLRS benchmark's sorts. Each sorts one list in place."""
