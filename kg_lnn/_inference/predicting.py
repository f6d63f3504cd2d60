"""Ranks the answers that a graph lacks, for one query or for every head of a relation."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from kg_lnn._base.arrays import Bools, Floats, Ints, spans
from kg_lnn._base.progress import track
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Directory, Node, Vocabulary
from kg_lnn._grounding.programs import node_id
from .engine import Engine
from .given import value_names
from .ranking import batches
from .results import Fact

_ruled_out_by_engine: WeakKeyDictionary[Engine, dict[object, tuple[Ints, Ints]]] = WeakKeyDictionary()


def best_answers(
    engine: Engine, target: str, start: Node | None, *, from_tail: bool, top: int, explain: bool, threads: int
) -> list[Fact]:
    """The `top` for `start`, or else for each node that is like the target's heads. A class's answers are members.

    A fact's confidence and reason are those of any other answer about the pair. For one query its score is the
    ranking's. Those do not compare across heads, so for all it is the pair's own, capped by the better answers' scores.
    """
    graph, predictor, is_class = engine.graph, engine.predictor(target), target in engine.classes
    known, barred = _ruled_out(engine, target, from_tail, start is None)
    if is_class:
        starts = np.zeros(1, np.int64)
    elif start is None:
        starts = np.flatnonzero(_are_like(graph, known[:, 0], by_links=True))
        starts = np.setdiff1d(starts, known[:, 0]) if target in engine.properties else starts
    else:
        starts = np.array([_start(engine, target, start, from_tail)])
    is_link = not is_class and target not in engine.properties

    def answer(part: slice) -> list[Fact]:
        own = starts[part]
        scores = predictor.rankings(own, from_tail=from_tail)
        row, fact = spans(np.searchsorted(known[:, 0], own), np.searchsorted(known[:, 0], own, "right"))
        scores[row, known[fact, 1]] = scores[:, barred] = -np.inf
        if is_link and not engine.allows_loops(target):
            scores[np.arange(len(own)), own] = -np.inf
        if start is None:  # Nobody asked about this very head, so it gets no answer that nothing speaks for.
            scores[scores == engine.learned.relations[target].output("tail").intercept] = -np.inf
        best = [_highest(one, top) for one in scores]
        row, ends = np.arange(len(own)).repeat(list(map(len, best))), np.concatenate(best)
        heads, tails = (ends if is_class else own[row], ends)[:: -1 if from_tail else 1]
        answers, stated = predictor.answers(heads, tails), scores[row, ends]
        if start is None:
            by_head = np.split(answers, np.cumsum(list(map(len, best))))
            stated = np.concatenate(list(map(np.minimum.accumulate, by_head)))
        facts = engine.facts(target, heads, tails, answers, explain=explain, or_ranking=True)
        return [replace(fact, score=score) for fact, score in zip(facts, stated.tolist(), strict=True)]

    if len(starts) == 1:
        return answer(slice(1))
    parts, facts = batches(len(starts), graph.width), []
    with track("Ranking", len(parts)) as advance:
        for own in map_in_threads(answer, parts, threads):
            facts += own
            advance(1)
    return facts


def _ruled_out(engine: Engine, target: str, from_tail: bool, for_all: bool) -> tuple[Ints, Ints]:
    """The known rows of (start, answer), sorted by start, and the nodes that answer no query.

    They are kept as long as the engine, since finding them takes far longer than a query.
    """
    kept, key = _ruled_out_by_engine.setdefault(engine, {}), (target, from_tail, for_all)
    if key not in kept:
        starts, answers = engine.known_pairs(target).T[:: -1 if from_tail else 1]
        if target in engine.classes or target in engine.properties:
            barred = answers if from_tail else answers[:0]
        else:
            barred = np.flatnonzero(~_are_like(engine.graph, answers, by_links=for_all))
        kept[key] = (
            np.asfortranarray(np.column_stack([starts, answers])[np.argsort(starts, kind="stable")]),
            barred,
        )
    return kept[key]


def _highest(scores: Floats, top: int) -> Ints:
    last_place = np.partition(scores, -min(top, len(scores)))[-min(top, len(scores))]
    best = np.flatnonzero((scores >= last_place) & (scores > -np.inf))
    return np.asarray(best[np.argsort(-scores[best], kind="stable")[:top]])


def _are_like(graph: IndexedGraph, ends: Ints, *, by_links: bool) -> Bools:
    """[node]: whether it could stand where the `ends` do.

    It must have the rarest class of one of them, or only classes that they have. A node without any class goes by its
    links, over half of whose kinds must be theirs; unless some of them has no class either, and it is not `by_links`.
    """
    table, ends = graph.conditions, np.unique(ends)
    if not len(ends):
        return np.ones(len(graph.entities), np.bool_)
    classes, steps = table.types, table.steps
    is_typed, are_like = np.diff(classes.indptr) > 0, np.zeros(len(graph.entities), np.bool_)
    if len(typed := ends[is_typed[ends]]):
        rarest = np.unique(classes[typed].multiply(1 / classes.sum(axis=0).clip(1)).argmax(axis=1))
        are_like = is_typed & ((classes[:, rarest].sum(axis=1) > 0) | (_share_seen(classes, ends) == 1))
    is_open = len(typed) < len(ends) and not by_links
    return np.asarray(are_like | (~is_typed & (is_open or _share_seen(steps, ends) > 0.5)))


def _share_seen(held: sparse.csr_array, ends: Ints) -> Floats:
    """[node]: the share of its columns that some of the `ends` has too."""
    return np.asarray(held @ (held[ends].sum(axis=0) > 0) / np.diff(held.indptr).clip(1))


def _start(engine: Engine, target: str, name: Node, from_tail: bool) -> int:
    if not (from_tail and target in engine.properties):
        return engine.graph.entity_ids[engine.source.entity_directory.require(name)]
    values = value_names(engine.graph, target)
    return node_id(engine.graph, values[Directory("value", values, Vocabulary()).require(name)])
