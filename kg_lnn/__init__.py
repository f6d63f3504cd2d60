"""Learn readable, weighted rules from a knowledge graph and infer the links that it lacks.

Only the names in `__all__` here and in `kg_lnn.connectors`, `kg_lnn.logic`, `kg_lnn.nn` and `kg_lnn.templates`
are public.
"""

from typing import TYPE_CHECKING

from ._api.learn import Interrupted, learn
from ._api.model import Model, load
from ._api.resolve import Resolution, resolve
from ._base.errors import KgLnnError
from ._inference.results import Answer, Duplicate, Explanation, Fact, Finding
from ._rules.listing import Rule

if TYPE_CHECKING:
    from ._api.graph import Graph
else:

    def __getattr__(name: str) -> object:
        # Graph brings in numpy, which `kg-lnn --help` and `kg-lnn rules` can do without.
        if name != "Graph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._api.graph import Graph

        return Graph


__all__ = [
    "Answer",
    "Duplicate",
    "Explanation",
    "Fact",
    "Finding",
    "Graph",
    "Interrupted",
    "KgLnnError",
    "Model",
    "Resolution",
    "Rule",
    "learn",
    "load",
    "resolve",
]
