"""From tables to a data set, by a schema.

`spec` defines the schema. `infer` fills in what it leaves open, step by step, and for new rows `fitted` adds what a
model knows. `parts`, `values` and `apply` obey it, and guess nothing.
"""
