r"""The one reader of tables, under traces, logs and a sweep's own data.

    CSV        -> csv_text   -> TextColumn
    key=value  -> key_values -> TextColumn  \
    Parquet    -> arrow      -> ArrowColumn  > Table -> layout -> traces or a log
    DataFrame  -> arrow      -> ArrowColumn /
    JSON Lines -> json_lines -> ValueColumn

`sources.open_table` gives a `Table` for any of these. Whatever its source, a column can be asked
for values, numbers, labels or an order, so the code above it knows nothing of formats.
"""
