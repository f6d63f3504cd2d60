"""Lists the tuples that the parts of a template generate, before anything is learned."""

import numpy as np
import torch

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Node
from kg_lnn._grounding.tensor.joins import TooLargeError, ground
from kg_lnn._grounding.tensor.tuples import Facts
from kg_lnn._learning.resolving import resolve
from kg_lnn._rules.formulas import expanded, free_variables, nodes_in, unbound
from kg_lnn._rules.parser import Parsed
from kg_lnn._rules.printer import shape_text
from kg_lnn._rules.tree import Exists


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
