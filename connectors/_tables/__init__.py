"""Delimited text, Parquet files and data frames."""
