"""Recovers a program from a log of its memory.

`recover` is the way in. The log is cut into `frames`, whose rows show each function's graph.
`fitting` finds a term for each update, branch, loop and call of that graph, which gives a `draft`.
`replay` runs the draft beside each logged run, and `explanation` repeats the two until they agree.
`verify` says what is still in doubt, and `source` writes the draft as Python. A log with no
states first gets some from `labels`.
"""
