"""Clauses of graded literals, from labelled pairs or from none."""
