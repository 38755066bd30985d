"""Writes a draft as Python.

`source` calls the stages: `lowering` to a `flow_graph`, the passes that `rewriting` lists,
`structuring`, `simplification` and `printing`. The passes lean on `algebra` and `proofs`.
"""
