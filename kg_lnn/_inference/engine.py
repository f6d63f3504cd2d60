"""A model bound to a graph: answers queries and streams new facts."""

import logging
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from .._arrays import Floats, Ints
from .._errors import KgLnnError
from .._grounding.adjacency import neighbours
from .._grounding.queries import hiding_nothing
from .._indexed import IndexedGraph
from .._learned import Learned, Task
from .._names import Node, Triple
from .._progress import track
from .._results import Answer, Fact
from .._threads import thread_count
from .._tree import is_path, predicates_of
from .._weights import weights_of
from .candidates import find_candidates
from .scorer import Scorer

_log = logging.getLogger("kg_lnn")
# A scorer keeps two scores for each entity, so fewer are kept for a large graph.
_CACHED_SCORES = 30_000_000


class Engine:
    def __init__(self, learned: Learned, source: IndexedGraph, graph: IndexedGraph | None = None) -> None:
        """`graph` is what rules walk. By default it is the source without the excluded relations."""
        self.learned, self.source = learned, source
        self.graph = graph or source.without_relations(learned.settings.exclude).with_names(
            (), learned.relations
        )
        self.scorer = lru_cache(maxsize=4 + _CACHED_SCORES // (2 * len(source.entities)))(self.bind)

    def bind(self, relation: str, task: Task, from_tail: bool) -> Scorer:
        weights = weights_of(self.graph, self.learned.relations[relation].preds[task])
        return Scorer(self.graph, weights, from_tail=from_tail)

    def knowing(self, triples: Sequence[Triple]) -> "Engine":
        """An engine whose graph has ids for these facts' names too."""
        entities = (node for triple in triples for node in triple[::2])
        graph = self.graph.with_names(entities, (triple[1] for triple in triples))
        return self if graph is self.graph else Engine(self.learned, self.source, graph)

    def check_fit(self) -> None:
        """Refuses a graph that has none of the model's relations, and warns of one that lacks some."""
        bodies = (body for rules in self.learned.relations.values() for body in rules.bodies if is_path(body))
        used = {*self.learned.relations, *(name for body in bodies for name in predicates_of(body))}
        missing = sorted(used - self.source.relation_ids.keys())
        if missing and len(missing) == len(used):
            raise KgLnnError(f"the graph has none of the model's relations, such as {missing[0]!r}")
        if missing:
            _log.warning("the graph lacks %d of the model's relations, such as %r", len(missing), missing[0])

    def confidences(self, relation: str, scores: Floats) -> Floats:
        curve = self.learned.relations[relation].confidence
        return np.interp(scores, curve.scores, curve.confidences)

    def predict(self, relation: str, entity: Node, *, from_tail: bool, top: int) -> list[Answer]:
        graph = self.graph
        start = graph.entity_ids[self.source.entity_directory.require(entity)]
        query = hiding_nothing(np.array([start]))
        scores = self.scorer(relation, "head" if from_tail else "tail", from_tail).rows(query)[0]
        scores[neighbours(graph.adjacency, start, 2 * graph.relation_ids[relation] + from_tail)] = -np.inf
        if not self.learned.relations[relation].self_loops:
            scores[start] = -np.inf
        last_place = np.partition(scores, -min(top, len(scores)))[-min(top, len(scores))]
        best = np.flatnonzero((scores >= last_place) & (scores > -np.inf))
        best = best[np.argsort(-scores[best], kind="stable")[:top]]
        confidences = self.confidences(
            relation, self.scorer(relation, "fact", from_tail).rows(query)[0, best]
        )
        rows = zip(best.tolist(), confidences.tolist(), scores[best].tolist(), strict=True)
        return [Answer(graph.entities[node], confidence, score) for node, confidence, score in rows]

    def new_pairs(
        self, relation: str, min_confidence: float, threads: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batches of heads, tails and scores."""
        rules = self.learned.relations[relation]
        cutoff = rules.confidence.cutoff(min_confidence)
        if cutoff == math.inf:
            return iter(())
        scorer, relation_id = self.bind(relation, "fact", False), self.graph.relation_ids[relation]
        return find_candidates(scorer, relation_id, cutoff, self_loops=rules.self_loops, threads=threads)

    def infer(self, relations: list[str], min_confidence: float, threads: int | None) -> Iterator[Fact]:
        return self._facts(relations, min_confidence, thread_count(threads))

    def _facts(self, relations: list[str], min_confidence: float, threads: int) -> Iterator[Fact]:
        names = self.graph.entities
        with track("Inferring", len(relations)) as advance:
            for relation in relations:
                for heads, tails, scores in self.new_pairs(relation, min_confidence, threads):
                    confidences = np.maximum(self.confidences(relation, scores), min_confidence)
                    columns = (column.tolist() for column in (heads, tails, confidences, scores))
                    for head, tail, confidence, score in zip(*columns, strict=True):
                        yield Fact(names[head], relation, names[tail], confidence, score)
                advance(1)
