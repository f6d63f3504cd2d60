"""Read a graph from where it is kept, and write facts back."""

from ._enrich.run import enrich
from ._enrich.undo import undo
from ._read import read
from ._write import write

__all__ = ["enrich", "read", "undo", "write"]
