"""Read a graph from where it is kept, and write facts back."""

from ._reading import read
from ._writing import write

__all__ = ["read", "write"]
