"""Learns with `--rule-set short`, and prints the F1 of the new facts and the test MRR of the theories alone.

python benchmarks/theories.py [GRAPH...]
"""

import sys

import numpy as np
from measuring import print_table, split
from scipy import sparse

import kg_lnn
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._inference.ranking import filtered_ranks
from kg_lnn._rules.tree import Clause
from kg_lnn.connectors import read

GRAPHS = ["kinship", "umls", "wn18rr", "fb15k-237", "codex-s"]


def theory_mrr(model: kg_lnn.Model, graph: kg_lnn.Graph, valid: kg_lnn.Graph, test: kg_lnn.Graph) -> float:
    """Answers are ranked by their theory's score, so all that no clause holds for tie."""
    indexed = graph._indexed.with_names([*valid.entities, *test.entities], test.relations)
    nodes, ranks = len(indexed.entities), []
    asked, true = (
        indexed.encode(test),
        indexed.encode(f for f in [*graph, *valid, *test] if f[1] in test.relations),
    )
    for name in test.relations:
        rules, scores = model._learned.relations.get(name), sparse.csr_array((nodes, nodes))
        for clause, weight in rules.weights(Clause).items() if rules else ():
            keys = GroundedClause(indexed, clause.literals).pairs(np.arange(nodes))
            scores += sparse.csr_array(
                (np.full(len(keys), weight), np.divmod(keys, nodes)), shape=scores.shape
            )
        own, known = (rows[rows[:, 0] == indexed.relation_ids[name], 1:] for rows in (asked, true))
        for matrix, order in ((scores, 1), (scores.T.tocsr(), -1)):
            rankings = lambda starts, matrix=matrix: matrix[starts].toarray()  # noqa: E731
            ranks.append(filtered_ranks(rankings, nodes, own[:, ::order], known[:, ::order], self_loops=True))
    return float(np.mean(1 / np.concatenate(ranks)))


def measure(name: str) -> list[object]:
    graph, valid, test = (read(split(name, part)) for part in ("train", "valid", "test"))
    model = kg_lnn.learn(graph, rule_set="short")
    found, missing = {(f.head, f.relation, f.tail) for f in model.infer(graph)}, {*valid, *test}
    return [
        name,
        2 * len(found & missing) / (len(found) + len(missing)),
        theory_mrr(model, graph, valid, test),
    ]


if __name__ == "__main__":
    print_table(["graph", "F1", "MRR of the theories alone"], map(measure, sys.argv[1:] or GRAPHS))
