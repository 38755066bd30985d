"""The search for terms over variables of any type, which recovery runs on each statement."""
