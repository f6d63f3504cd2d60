"""What a clause may ask of one node: an edge, a type, a constant or a value."""
