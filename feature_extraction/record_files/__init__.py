"""Records in files: CSV, JSON lines, Parquet, Arrow and KDD's own layout.

`reader` and `writer` are the ways in and out. `from_arrow` and `to_arrow` convert one batch.
"""
