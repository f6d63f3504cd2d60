"""The classes and functions that `kg_lnn` and `kg_lnn.templates` make public."""
