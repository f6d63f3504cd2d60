"""Learns short theories: a few clauses that each make sense alone."""
