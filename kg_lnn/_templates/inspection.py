"""Lists the tuples that the parts of a template generate, before anything is learned."""

import numpy as np
import torch

from .._indexed import IndexedGraph
from .._names import Node
from .._tree import Exists
from .forms import expanded, free_variables, nodes_in, unbound
from .joins import TooLargeError, ground
from .resolving import resolve
from .syntax import Parsed
from .text import shape_text
from .tuples import Facts


def tuples_by_part(parsed: Parsed, graph: IndexedGraph) -> dict[str, set[tuple[Node, ...]]]:
    facts, found = Facts(graph, torch.device("cpu")), {}
    for definitions in resolve(parsed, graph, labelled=False).values():
        head, formula = definitions[-1].head, expanded(definitions)
        parts = [
            (f"exists {','.join(part.variables)}: " if isinstance(part, Exists) else "", part)
            for part in nodes_in(formula)
        ]
        listed = [(prefix + shape_text(part), part, free_variables(part)) for prefix, part in parts]
        for text, part, variables in [*listed, (shape_text(head), formula, list(head.variables))]:
            if variables and not unbound(part, set()):
                try:
                    (batch,) = ground(facts, part, {}, np.array([-1]))
                except TooLargeError as error:
                    raise parsed.error(str(error), *error.place) from None
                columns = (batch.grounding.columns[variable].tolist() for variable in variables)
                found[text] = {
                    tuple(graph.entities[node] for node in row) for row in zip(*columns, strict=True)
                }
    return found
