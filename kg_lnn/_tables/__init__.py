"""Finds the facts in rows of cells, whatever kind of file or frame they came from."""
