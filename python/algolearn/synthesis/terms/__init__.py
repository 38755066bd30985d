"""The search for terms over variables of any type, which recovery runs on each statement.

This is synthesis from examples: given some rows of variables and the value wanted on each, it finds
the cheapest term that gives those values. `solver` is the way in. `bank` enumerates short terms,
and `numbers`, `conditions`, `sequences` and `reductions` propose longer ones that are made of
those. `refinement` checks them on all rows, and `evidence` says whether the rows bear a term out.
"""
