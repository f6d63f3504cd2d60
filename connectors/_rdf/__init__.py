"""RDF files and rdflib graphs."""
