"""The second back end: it translates register code to LLVM's assembly, and compiles that.

Native code handles what the interpreter has seen each op do. At a fault or any other case it leaves
with a miss, and the interpreter makes the run again. So it keeps nothing for a fault's sake.
"""
