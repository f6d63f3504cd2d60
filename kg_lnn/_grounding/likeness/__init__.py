"""How alike two nodes are, and which pairs are worth comparing."""
