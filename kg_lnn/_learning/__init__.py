"""Find rule bodies and fit their weights."""
