"""The stored index: a graph as arrays on disk, which are mapped into memory in place of being read."""
