"""A model bound to a graph: answers queries and streams new facts."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Floats, Ints
from .._errors import KgLnnError
from .._grounding.adjacency import neighbours
from .._indexed import IndexedGraph
from .._learned import Learned, PathRules, TemplateRules, predicates_in
from .._names import TYPE_RELATION, Node, Triple
from .._results import Answer, Fact
from .paths import PathPredictor
from .predictor import Predictor

if TYPE_CHECKING:
    from .._templates.tuples import Facts

_log = logging.getLogger("kg_lnn")
# A predictor keeps up to six scores for each entity, so fewer are kept for a large graph.
_CACHED_SCORES = 40_000_000


class Engine:
    """A target that is a type T is handled as a relation T, whose facts all have the node T for their tail."""

    def __init__(self, learned: Learned, source: IndexedGraph, graph: IndexedGraph | None = None) -> None:
        """`graph` is what rules walk. By default it is the source without the excluded relations."""
        self.learned, self.source = learned, source
        self.types = [
            name
            for name, rules in learned.relations.items()
            if isinstance(rules, TemplateRules) and len(rules.variables) == 1
        ]
        self.graph = graph or source.without_relations(learned.settings.exclude).with_names(
            self.types, learned.relations
        )
        self.predictor = lru_cache(maxsize=2 + _CACHED_SCORES // (6 * len(source.entities)))(self._bind)

    def _bind(self, relation: str) -> Predictor:
        rules = self.learned.relations[relation]
        if isinstance(rules, PathRules):
            return PathPredictor(self.graph, relation, rules, self.learned.shown)
        from .templates import TemplatePredictor

        return TemplatePredictor(
            self._facts, relation, rules, self.learned.shown, self.graph.entity_ids.get(relation, -1)
        )

    @cached_property
    def _facts(self) -> Facts:
        import torch

        from .._templates.tuples import Facts

        return Facts(self.graph, torch.device("cpu"))

    @cached_property
    def labels(self) -> dict[Node, str]:
        """The display names of entities and predicates."""
        labels = dict(self.source.vocabulary.labels)
        labels.update(self.learned.shown.items())
        return labels

    def knowing(self, triples: Sequence[Triple]) -> Engine:
        """An engine whose graph has ids for these facts' names too."""
        entities = (node for triple in triples for node in triple[::2])
        graph = self.graph.with_names(entities, (triple[1] for triple in triples))
        return self if graph is self.graph else Engine(self.learned, self.source, graph)

    def without(self, triples: Sequence[Triple]) -> Engine:
        """An engine whose graph lacks these facts, which it must have ids for."""
        graph = self.graph.without_facts(self.graph.encode(triples))
        gone = {(graph.type_ids.get(r), graph.entity_ids[h]) for h, r, _ in triples if r in self.types}
        if gone:
            graph = replace(
                graph, typed=graph.typed[[tuple(row) not in gone for row in graph.typed.tolist()]]
            )
        return Engine(self.learned, self.source, graph)

    def check_fit(self) -> None:
        """Refuses a graph that has none of the model's relations and types, and warns of one that lacks some."""
        used = predicates_in(self.learned.relations) - set(self.types)
        missing = sorted(used - self.source.relation_ids.keys() - self.source.type_ids.keys())
        if missing and len(missing) == len(used):
            raise KgLnnError(f"the graph has none of the model's relations, such as {missing[0]!r}")
        if missing:
            _log.warning(
                "the graph lacks %d of the model's relations and types, such as %r", len(missing), missing[0]
            )

    def known_pairs(self, relation: str) -> Ints:
        graph = self.graph
        if relation not in self.types:
            return graph.pairs(graph.relation_ids[relation])
        members = graph.typed[graph.typed[:, 0] == graph.type_ids.get(relation, -1), 1]
        return np.column_stack([members, np.full_like(members, graph.entity_ids[relation])])

    def confidences(self, relation: str, scores: Floats) -> Floats:
        curve = self.learned.relations[relation].confidence
        return np.interp(scores, curve.scores, curve.confidences)

    def facts(
        self,
        relation: str,
        heads: Ints,
        tails: Ints,
        scores: Floats,
        *,
        least: float = 0.0,
        explain: bool = False,
    ) -> list[Fact]:
        """`least` is the confidence that the scores were cut at, which rounding must not take them below."""
        names, shown = self.graph.entities, TYPE_RELATION if relation in self.types else relation
        possible = (heads != tails) | self.learned.relations[relation].self_loops
        confidences = np.maximum(self.confidences(relation, scores), least) * possible
        reasons = (
            self.predictor(relation).reasons(heads, tails) if explain and len(heads) else [None] * len(heads)
        )
        unexplained: tuple[Any, ...] = ("", ()) if explain else ()
        columns = (column.tolist() for column in (heads, tails, confidences, scores))
        return [
            Fact(names[head], shown, names[tail], confidence, score, *(reason or unexplained))
            for reason, (head, tail, confidence, score) in zip(
                reasons, zip(*columns, strict=True), strict=True
            )
        ]

    def predict(
        self, relation: str, entity: Node, *, from_tail: bool, top: int, explain: bool
    ) -> list[Answer]:
        graph, predictor, is_type = self.graph, self.predictor(relation), relation in self.types
        start = graph.entity_ids[relation if is_type else self.source.entity_directory.require(entity)]
        scores = predictor.rankings(np.array([start]), from_tail=from_tail)[0]
        if is_type:
            scores[self.known_pairs(relation)[:, 0]] = -np.inf
        else:
            scores[neighbours(graph.adjacency, start, 2 * graph.relation_ids[relation] + from_tail)] = -np.inf
        scores[len(self.source.entities) :] = -np.inf
        if not self.learned.relations[relation].self_loops:
            scores[start] = -np.inf
        last_place = np.partition(scores, -min(top, len(scores)))[-min(top, len(scores))]
        best = np.flatnonzero((scores >= last_place) & (scores > -np.inf))
        best = best[np.argsort(-scores[best], kind="stable")[:top]]
        heads, tails = (np.full_like(best, start), best)[:: -1 if from_tail else 1]
        fact_scores = predictor.answer_scores(start, best, from_tail=from_tail)
        return [
            Answer(fact.head if from_tail else fact.tail, fact.confidence, score, fact.rule, fact.path)
            for fact, score in zip(
                self.facts(relation, heads, tails, fact_scores, explain=explain),
                scores[best].tolist(),
                strict=True,
            )
        ]

    def new_pairs(
        self, relation: str, min_confidence: float, threads: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batches of heads, tails and scores."""
        cutoff = self.learned.relations[relation].confidence.cutoff(min_confidence)
        return iter(()) if cutoff == math.inf else self.predictor(relation).new_pairs(cutoff, threads)
