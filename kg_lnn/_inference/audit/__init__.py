"""Finds what is wrong in a graph. Constraints, shapes, rules and classes give violations, which are then merged."""
