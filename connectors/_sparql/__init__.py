"""A SPARQL endpoint as a source and a destination."""
