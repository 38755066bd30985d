"""Laws of fixed-width integers: checksums, hashes, generators, and C's arithmetic.

A search that lists terms cannot find these, since their constants are too many to list. But most
are affine, over GF(2) or modulo some number, in a suitable view of their operands. So their
constants are solved for. `laws` is the way in, and `open_cases` says what a law's rows leave open.

A law is a term over Python's own integers, in which a mask says where a value wraps.
"""
