"""Learns theories about single nodes: which have a class, and which value of a property each has."""
