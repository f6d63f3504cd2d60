"""Rules as Cypher."""
