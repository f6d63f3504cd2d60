"""A node's identity, and building, indexing and converting a graph."""
