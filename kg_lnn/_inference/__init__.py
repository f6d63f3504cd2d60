"""Apply a model to a graph: scores, ranks and new facts. Free of torch, so it starts quickly."""
