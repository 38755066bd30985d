"""Learns a state's rule from a table of features, of which some rows may be wrong.

`learner` is the way in. It weighs what `exact`, `approximate` and `trees` find. They take their
atoms and formulas from the same search as recovery does, through `comparisons`.
"""
