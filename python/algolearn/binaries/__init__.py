"""From machine code to a log: loads a library, emulates a function, and finds its variables.

Only `function.py` may be imported without the extra `binary`.
"""
