"""Release 0.1 put `kg_lnn._origin.Origin` inside a `HeteroData`, so saved ones look for it here."""

from ._graph.origin import Origin

__all__ = ["Origin"]
