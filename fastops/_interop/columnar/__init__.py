"""Columns and frames, whichever library holds them: pandas, polars or Arrow."""
