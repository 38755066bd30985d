"""Exact rules: for each branching state, the simplest formula that fits the traces."""
