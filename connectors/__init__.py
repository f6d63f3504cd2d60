"""Read a graph from where it is kept, and write facts back."""

from ._enriching import enrich, undo
from ._reading import read
from ._writing import write

__all__ = ["enrich", "read", "undo", "write"]
