"""Calls the kernels that learning needs last on a toy, so that another core can compile them meanwhile."""

import numpy as np

from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._grounding.bodies import path_steps
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.constants import ConstantRules
from kg_lnn._grounding.queries import hiding
from kg_lnn._rules.clauses import path_match
from .solver.compiled import solve
from .solver.problem import GRADES, Labels, Matrix, Problem


def rehearse() -> None:
    """The arrays have the types of a real run's, or each kernel would be compiled twice."""
    zero, bounds, one = np.zeros(1, np.int64), np.arange(2), np.ones(1, np.float32)
    matrix = Matrix(zero, np.ones((1, len(GRADES)), np.float32), bounds, np.zeros(1, np.int32), 0)
    parameters = np.ones((4, 1, len(GRADES) + 1), np.float32)
    first, free, l1, l2 = parameters
    solve(Problem(matrix, Labels(True, bounds, one > 0, one, zero), zero, first, free, l1, l2, 1), one < 0)

    builder = GraphBuilder()
    builder.add_fact("a", "knows", "b")
    graph = builder.build("a toy")
    queries = hiding(graph.adjacency, zero, zero + 1, [0])
    ConstantRules(graph, 0).figures(queries, np.ones((1, 2), np.int32), from_tail=False)
    matcher = Matcher(graph, [path_match(path_steps(graph, (0,)))])
    matcher.work()
    matcher.pairs(zero)
    matcher.counts(queries)
