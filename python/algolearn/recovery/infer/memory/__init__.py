"""The hidden state behind a log of inputs and outputs.

Each module but `table` is a source: it proposes variables that may explain an output, each with its
initial value and its update. They are added to the table as columns, and a formula is then sought
over those as over any other. `earlier` has the last rows' values, `filters` linear laws of those,
`windows` their sums and extremes, and `registers` variables that are updated under conditions.
"""
