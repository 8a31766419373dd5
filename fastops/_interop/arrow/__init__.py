"""polars and pyarrow, whose columns have nulls and names but no index."""
