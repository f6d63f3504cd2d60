"""Learns the choices and weights of a rule whose shape is given."""
