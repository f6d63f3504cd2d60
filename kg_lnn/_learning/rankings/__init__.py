"""Learns wide weighted sums of paths."""
