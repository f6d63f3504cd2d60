"""Fits a PRED's weights by penalised maximum likelihood, for several models at once."""
