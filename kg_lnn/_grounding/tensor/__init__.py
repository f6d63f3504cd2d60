"""Grounding by tensor operations, on any torch device."""
