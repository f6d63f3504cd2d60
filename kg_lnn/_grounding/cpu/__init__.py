"""Grounding by numba kernels."""
