"""Says how far a log bears out a program.

`verification` calls the stages in order, and each reports `findings`. `departures` and `ends` look
at how the runs replay. The rest change one of the program's `parts` at a time, and ask which runs
of the `trial` object: `evidence` takes something away, `thresholds` and `constants` move a number,
and `rivals` tries other terms. `unseen_cases` are those that no run brought to a part. Only
`policy` says what is a gap, a guard or a note, and `verdict` prints that.
"""
