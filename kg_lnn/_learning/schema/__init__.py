"""Finds the shapes and axioms of the whole graph, whatever the targets."""
