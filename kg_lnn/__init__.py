"""Learn readable, weighted rules from a knowledge graph and infer the links that it lacks.

Only the names in `__all__` here and in `kg_lnn.connectors` are public.
"""

from typing import TYPE_CHECKING

from ._errors import KgLnnError
from ._learn import learn
from ._model import Model, load
from ._results import Answer, Fact, Rule

if TYPE_CHECKING:
    from ._graph import Graph
else:

    def __getattr__(name: str) -> object:
        # Graph brings in numpy, which `kg-lnn --help` and `kg-lnn rules` can do without.
        if name != "Graph":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._graph import Graph

        return Graph


__all__ = ["Answer", "Fact", "Graph", "KgLnnError", "Model", "Rule", "learn", "load"]
