"""Learn readable, weighted rules from a knowledge graph and infer the links that it lacks.

Only the names in `__all__` here and in `kg_lnn.connectors`, `kg_lnn.logic` and `kg_lnn.templates` are public.
"""

from typing import TYPE_CHECKING

from ._errors import KgLnnError
from ._learn import Interrupted, learn
from ._model import Model, load
from ._results import Answer, Explanation, Fact, Rule

if TYPE_CHECKING:
    from ._graph import Graph
else:

    def __getattr__(name: str) -> object:
        # Graph brings in numpy, which `kg-lnn --help` and `kg-lnn rules` can do without.
        if name != "Graph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._graph import Graph

        return Graph


__all__ = [
    "Answer",
    "Explanation",
    "Fact",
    "Graph",
    "Interrupted",
    "KgLnnError",
    "Model",
    "Rule",
    "learn",
    "load",
]
