"""Finds the constraints that a graph obeys, states or is given."""
