"""Paths that merely restate a relation: each fact again through nodes of its own, such as Wikidata's statements."""

import itertools
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import fans, step_sources
from kg_lnn._graph.steps import inverse, is_backward, relation_of, step_of
from kg_lnn._grounding.bodies import path_steps
from kg_lnn._grounding.queries import hiding
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.clauses import path_match
from kg_lnn._rules.model import RESTATING_SHARE
from .candidates import Candidates
from .context import Context
from .target import Target
from .theories.learning import Restated
from .theories.patterns import count_patterns

_PATHS_TRIED = 8
_NEARLY_ALL = 0.95
_LEAST_COVERAGE = 0.5
_LEAST_FACTS = 5


class Restatement(NamedTuple):
    path: Path
    edges: Ints  # rows of (relation, head, tail): all that its walks follow
    is_exact: bool  # whether it joins no absent pair


def find_restatements(context: Context, target: Target, candidates: Candidates) -> list[Restatement]:
    """The restating paths whose edges are to be hidden. Given rules and chains are learned with all in view.

    A wide sum cannot weigh a hidden path, so for it only those are hidden that would infer nothing.
    """
    job = context.job
    if job.chains or target.name in job.given_clauses:
        return []
    path_at, values = candidates.shortlist(0, _PATHS_TRIED)
    found = (_restatement(target, path) for path in map(path_at, range(values.shape[0])) if len(path) > 1)
    return [one for one in found if one and (one.is_exact or job.settings.rule_set != "wide")]


def restated_clauses(
    context: Context, target: Target, found: list[Restatement], random: np.random.Generator
) -> list[Restated]:
    clauses = [(path_match(path_steps(target.graph, one.path)),) for one in found]
    return [
        Restated(clause, count_patterns(target, [clause], context.false_pairs(target.name), random)[1][0])
        for clause in clauses
        if not context.job.rules_off.covers(target.name, clause)
    ]


def _restatement(target: Target, path: Path) -> Restatement | None:
    graph, adjacency = target.graph, target.graph.adjacency
    if target.relation in map(relation_of, path):
        return None
    walks = graph.pairs(relation_of(path[0]))[:, :: -1 if is_backward(path[0]) else 1]
    for arriving, leaving in itertools.pairwise(path):
        walks = walks[fans(adjacency, walks[:, -1], leaving) > 0]
        is_own = (fans(adjacency, walks[:, -1], leaving) == 1) & (
            fans(adjacency, walks[:, -1], inverse(arriving)) == 1
        )
        if len(walks) < _LEAST_FACTS or is_own.mean() < _NEARLY_ALL:
            return None
        walks = walks[is_own]
        groups = adjacency.step_start[leaving] + np.searchsorted(
            step_sources(adjacency, leaving), walks[:, -1]
        )
        walks = np.column_stack([walks, adjacency.targets[adjacency.group_start[groups]]])
    is_known = hiding(adjacency, walks[:, 0], walks[:, -1], [step_of(target.relation)]).hidden[:, 0] >= 0
    if is_known.mean() < RESTATING_SHARE or is_known.sum() < _LEAST_COVERAGE * target.size:
        return None
    edges = [
        np.insert(walks[:, i : i + 2][:, :: -1 if is_backward(step) else 1], 0, relation_of(step), axis=1)
        for i, step in enumerate(path)
    ]
    return Restatement(path, np.concatenate(edges), bool(is_known.all()))
