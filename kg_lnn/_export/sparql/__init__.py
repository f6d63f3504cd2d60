"""Rules as SPARQL."""
