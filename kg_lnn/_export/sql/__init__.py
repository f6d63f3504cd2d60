"""Compiles a model to SQL that DuckDB and Spark both run."""
