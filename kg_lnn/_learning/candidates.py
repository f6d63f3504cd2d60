"""The paths that a relation's rules are chosen from: mined ones, or the user's."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.adjacency import step_fans, step_sources
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.bodies import path_body
from kg_lnn._grounding.cpu.conditions import listed_conditions
from kg_lnn._grounding.trie import Path
from kg_lnn._rules.printer import rule_text
from . import priors
from .context import Context
from .mining import decode, mine_paths
from .statistics import count_paths
from .target import LEAST_SUPPORT, Target

_FEW_FACTS = 10


class Shortlist(NamedTuple):
    path: Callable[[int], Path]
    values: sparse.csr_array  # [path, fact]: each fact's share of the path's worth


class Candidates(Protocol):
    def shortlist(self, direction: int, most: int) -> Shortlist: ...

    def tried(self, paths: list[Path]) -> Ints:
        """[path]: how many candidates it was chosen from, for the test of significance."""
        ...

    def why_none(self) -> str | None:
        """The reason, if no path joins enough facts to be a rule."""
        ...


def find_candidates(context: Context, target: Target, random: np.random.Generator) -> Candidates:
    given = context.job.given_paths.get(target.name)
    return _Mined(context, target, random) if given is None else _Given(context, target, given, random)


def has_nothing_in_common(context: Context, target: Target, candidates: Candidates) -> bool:
    """Whether the relation's few facts share no path, and most of their ends no condition."""
    graph, job = target.graph, context.job
    is_given = target.name in job.given_paths or target.name in job.given_clauses
    if target.size > _FEW_FACTS or is_given or target.mirrors or target.self_loops or len(graph.values.rows):
        return False
    held = (listed_conditions(graph.conditions, facts)[1] for facts in (target.facts, target.facts.turned()))
    most_shared = max(np.bincount(ids[ids < graph.conditions.degree]).max(initial=0) for ids in held)
    return bool(candidates.why_none()) and most_shared <= max(1, target.sampled // 2)


def why_no_rule(
    target: Target, candidates: Candidates, otherwise: str = "no path predicts its facts better than chance"
) -> str:
    if target.size < LEAST_SUPPORT:
        return "it has only one fact"
    # A path with more walks than the graph has pairs joins nearly all of them, and would predict nothing.
    if not target.too_costly or len(target.graph.entities) ** 2 <= target.most_walks:
        return candidates.why_none() or otherwise
    graph = target.graph
    shown = graph.vocabulary.short_names(graph.relations)
    return (
        f"some paths have too many walks to be tried, such as "
        f"{rule_text(target.name, path_body(graph, target.too_costly[0]), shown)}, and no other is good enough"
    )


class _Mined:
    def __init__(self, context: Context, target: Target, random: np.random.Generator) -> None:
        self._target, self._longest = target, context.budget.max_length
        self._discount = context.budget.length_discount
        work, seed = context.budget.mining_work * target.sampled, int(random.integers(2**31))
        self._evidence = mine_paths(
            target.graph.adjacency, target.facts, context.usable, self._longest, work, seed
        )
        self._supported = np.bincount(self._evidence.path) >= LEAST_SUPPORT

    def shortlist(self, direction: int, most: int) -> Shortlist:
        """The `most` best paths by estimated precision: P(a random walk along it arrives) × the start's answers."""
        target, evidence = self._target, self._evidence
        adjacency, step = target.graph.adjacency, step_of(target.relation, direction)
        starts = target.facts.partner if direction else target.facts.start
        answers = step_fans(adjacency, step)[np.searchsorted(step_sources(adjacency, step), starts)]
        precision = evidence.chance[:, direction] * answers.astype(np.float32)[evidence.fact]
        value = np.minimum(1.0, precision) ** priors.PRECISION_POWER
        discount = self._discount**evidence.lengths
        total = np.bincount(evidence.path, value, len(evidence.codes)) * discount * self._supported
        listed = np.flatnonzero(total)
        listed = listed[np.lexsort((evidence.codes[listed], -total[listed]))[:most]]
        row = np.full(len(total), -1, dtype=np.int32)
        row[listed] = np.arange(len(listed))
        entries = np.flatnonzero(row[evidence.path] >= 0)
        path = evidence.path[entries]
        parts = value[entries] * discount[path], (row[path], evidence.fact[entries])
        values = sparse.csr_array(parts, shape=(len(listed), evidence.facts))
        return Shortlist(lambda i: decode(int(evidence.codes[listed[i]]), adjacency), values)

    def tried(self, paths: list[Path]) -> Ints:
        met = np.bincount(self._evidence.lengths, minlength=self._longest + 1)
        return met[[len(path) for path in paths]]

    def why_none(self) -> str | None:
        if self._supported.any():
            return None
        return f"no path of up to {self._longest} steps joins the ends of more than one of its facts"


class _Given:
    def __init__(
        self, context: Context, target: Target, paths: list[Path], random: np.random.Generator
    ) -> None:
        counts = count_paths(context, target, paths, random)
        precision = np.array([s.support / (s.support + s.absent + 2) for s in counts.statistics])
        values = sparse.csr_array((counts.covers > 0) * np.sqrt(precision)[:, None])
        self._listed = np.flatnonzero(np.diff(values.indptr) >= LEAST_SUPPORT)
        self._paths, self._values = paths, values[self._listed]

    def shortlist(self, direction: int, most: int) -> Shortlist:
        return Shortlist(lambda i: self._paths[self._listed[i]], self._values)

    def tried(self, paths: list[Path]) -> Ints:
        return np.full(len(paths), len(self._paths))

    def why_none(self) -> str | None:
        return None if len(self._listed) else "no given rule holds for more than one of its facts"
