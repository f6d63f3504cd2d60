"""The ready-made template `chain:N`: a learned OR of chains of slots, each under a learned AND.

Descent from random slots rarely finds a path among all relations. So each chain starts as a path that
mining found, and each of its slots may also choose the steps that other good paths have in that place.
"""

import numpy as np

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.bodies import path_body
from kg_lnn._grounding.trie import Path
from kg_lnn._learning.candidates import Candidates
from kg_lnn._learning.context import Context
from kg_lnn._learning.rankings.wide import Rankings
from kg_lnn._learning.statistics import beyond_chance, reading_order
from kg_lnn._learning.target import LEAST_SUPPORT, Target
from kg_lnn._rules.formulas import atoms_in
from kg_lnn._rules.tree import HEAD, TAIL, And, Atom, Definition, Formula, Or, Slot

_MOST_CHAINS = 12
_MOST_CHOICES = 6
_SEED_WEIGHT, _OTHER_WEIGHT = 0.9, 0.3


def chain_template(
    context: Context, target: Target, candidates: Candidates, rankings: Rankings
) -> Definition | None:
    """Chains that begin as the rankings' most telling paths, or None if none predicts the relation."""
    graph, most = context.graph, min(_MOST_CHAINS, context.job.settings.max_rules or _MOST_CHAINS)
    paths, counts = rankings.paths, rankings.counts
    support, absent = np.array([(s.support, s.absent) for s in counts.statistics]).reshape(-1, 2).T
    good = np.flatnonzero(
        beyond_chance(target, counts, candidates.tried(paths))[:, -1]
        & (support >= LEAST_SUPPORT)
        & np.array(list(map(bool, paths)), np.bool_)
    )
    seeds = [paths[i] for i in reading_order(counts, paths, good)[:most]]
    by_confidence = [
        paths[i] for i in good[np.argsort(-support[good] / (support + absent + 2)[good], kind="stable")]
    ]
    chains = tuple(_chain(graph, number, seed, by_confidence) for number, seed in enumerate(seeds, 1))
    if not chains:
        return None
    body = chains[0] if len(chains) == 1 else Or("or", 1.0, (1.0,) * len(chains), chains)
    return Definition(Atom(graph.relations[target.relation], (HEAD, TAIL)), body)


def _chain(graph: IndexedGraph, number: int, seed: Path, others: list[Path]) -> Formula:
    slots = []
    variables = [HEAD, *"ABCDEFG"[: len(seed) - 1], TAIL]
    for i in range(len(seed)):
        alike = [
            path
            for path in others
            if (path[:i], path[i + 1 :], len(path)) == (seed[:i], seed[i + 1 :], len(seed))
        ]
        choices = list(dict.fromkeys([seed, *alike]))[:_MOST_CHOICES]
        atoms = tuple(list(atoms_in(path_body(graph, path)))[i] for path in choices)
        weights = (_SEED_WEIGHT, *[_OTHER_WEIGHT] * (len(atoms) - 1))
        slots.append(Slot(f"P{number}_{i + 1}", (variables[i], variables[i + 1]), 1.0, weights, atoms))
    return slots[0] if len(slots) == 1 else And(f"and {number}", 1.0, (1.0,) * len(slots), tuple(slots))
