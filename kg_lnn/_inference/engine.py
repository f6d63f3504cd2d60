"""A model bound to a graph: answers queries and streams new facts."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, are_listed
from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import TYPE_RELATION, Node, Triple
from kg_lnn._graph.values import ValueName
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._grounding.claims import Claims
from kg_lnn._grounding.programs import node_id
from kg_lnn._rules.formulas import comparisons_in
from kg_lnn._rules.model import Learned, constants_in, predicates_in
from kg_lnn._rules.printer import rule_text
from kg_lnn._rules.tree import (
    UNDIRECTED,
    ClassHead,
    Clause,
    Head,
    RelationHead,
    Step,
    ValueHead,
    chain_of,
    head_of,
)
from .given import match_facts
from .predictor import Predictor
from .results import Fact

_log = logging.getLogger("kg_lnn")
# A predictor keeps up to six scores for each entity, so fewer are kept for a large graph.
_CACHED_SCORES = 40_000_000


class Engine:
    """Holds a model and a graph, and binds each target's rules to the graph when they are first needed."""

    def __init__(self, learned: Learned, source: IndexedGraph, graph: IndexedGraph | None = None) -> None:
        """`graph` is what rules walk. By default it is the source without the excluded relations."""
        self.learned, self.source = learned, source
        self.classes, self.properties = learned.targets_of(ClassHead), learned.targets_of(ValueHead)
        if graph is None:
            idle = (
                set(source.reversed_copies) - predicates_in(learned.relations)
                if source.reversed_copies
                else ()
            )
            graph = source.without([*learned.settings.exclude, *idle]).with_names(
                (), learned.targets_of(RelationHead)
            )
            graph = graph.with_values_of(one.node for one in constants_in(learned.relations))
            graph = graph.undirected(learned.undirected)
        self.graph: IndexedGraph = graph
        self.predictor = lru_cache(maxsize=2 + _CACHED_SCORES // (6 * len(source.entities)))(self._bind)
        self.censuses: dict[str, Any] = {}  # which gauges take and share
        self._on_gpu: Engine | None = None

    def on(self, device: str) -> Engine:
        """This engine of the CPU's, or for "cuda" one that grounds on the GPU."""
        if not means_gpu(device):
            return self
        from kg_lnn._base.devices import tried_gpu

        chosen = tried_gpu()
        if self._on_gpu is None or self._on_gpu.graph.device != chosen:
            self._on_gpu = Engine(self.learned, self.source, self.graph.on(chosen))
        return self._on_gpu

    def _bind(self, target: str) -> Predictor:
        return Predictor(self.graph, target, self.learned.relations[target], self.learned.shown)

    @cached_property
    def labels(self) -> dict[Node, str]:
        """The display names of entities and predicates."""
        labels = {**self.source.vocabulary.labels, **self.source.vocabulary.display_names}
        labels.update(self.learned.shown.items())
        return labels

    @cached_property
    def claims(self) -> list[Claims]:
        return [Claims(self.graph, one) for one in self.learned.constraints if one.kind != UNDIRECTED]

    def claims_on(self, target: str | Head) -> list[Claims]:
        return self._claims_by_head.get(self.learned.heads[target] if isinstance(target, str) else target, [])

    @cached_property
    def _claims_by_head(self) -> dict[Head, list[Claims]]:
        by_head: dict[Head, list[Claims]] = {}
        for claims in self.claims:
            for head in claims.constraint.heads:
                by_head.setdefault(head, []).append(claims)
        return by_head

    def orientations(self, target: str, heads: Ints, tails: Ints) -> tuple[Ints, Ints, Ints]:
        """A position, a head and a tail for each pair, and if the target is undirected also for its reverse."""
        turned = np.flatnonzero((heads != tails) & (target in self.learned.undirected))
        return (
            np.append(np.arange(len(heads)), turned),
            np.append(heads, tails[turned]),
            np.append(tails, heads[turned]),
        )

    def bars(self, claims: Claims, target: str, heads: Ints, tails: Ints) -> Bools:
        """[pair]: whether adding it alone to the graph would break the constraint."""
        pair, *ends = self.orientations(target, heads, tails)
        return np.bincount(pair[claims.bars(*ends)], minlength=len(heads)) > 0

    def matched(
        self, facts: Iterable[Triple | Fact], *, entities: bool = True, relations: bool = True
    ) -> list[Triple]:
        """The facts under the graph's own names. It warns of unknown `entities` and `relations`."""
        return match_facts(self.source, facts, self.learned.heads.values(), entities, relations)

    def knowing(self, triples: Sequence[Triple]) -> Engine:
        """An engine whose graph has ids for these facts' names too."""
        links = [triple for triple in triples if isinstance(head_of(triple), RelationHead)]
        entities = [*(triple[0] for triple in triples), *(link[2] for link in links)]
        graph = self.graph.with_names(entities, (link[1] for link in links))
        graph = graph.with_values_of(triple[2] for triple in triples)
        return self if graph is self.graph else Engine(self.learned, self.source, graph)

    def without(self, triples: Sequence[Triple]) -> Engine:
        """An engine whose graph lacks these facts, which it must have ids for."""
        links = [fact for fact in triples if isinstance(head_of(fact), RelationHead)]
        links += [fact[::-1] for fact in links if fact[1] in self.learned.undirected]
        graph = self.graph.without_facts(self.graph.encode(links))
        gone = {
            (graph.type_ids.get(str(t)), graph.entity_ids[h]) for h, r, t in triples if r == TYPE_RELATION
        }
        if gone:
            graph = replace(
                graph, typed=graph.typed[[tuple(row) not in gone for row in graph.typed.tolist()]]
            )
        table = graph.values
        hidden = {
            (table.property_ids.get(r), graph.entity_ids[h], table.ids[t.value])
            for h, r, t in triples
            if isinstance(t, ValueName)
        }
        if hidden:
            kept = [tuple(row) not in hidden for row in table.rows.tolist()]
            graph = graph.with_values(table.with_rows(table.tagged_rows[kept]))
        return Engine(self.learned, self.source, graph)

    def check_fit(self) -> None:
        """Refuses a graph that has none of the model's relations and types, and warns of one that lacks some."""
        identities = [name for name, rules in self.learned.relations.items() if rules.matches]
        used, source = predicates_in(self.learned.relations).difference(self.classes, identities), self.source
        missing = sorted(used.difference(source.relations, source.types, source.values.properties))
        if missing and len(missing) == len(used):
            raise KgLnnError(f"the graph has none of the model's relations, such as {missing[0]!r}")
        for name in sorted(set(missing).intersection(source.values.credentials)):
            _log.warning(
                "the model's rules on %r hold nowhere: it is named like a credential, and was not read", name
            )
            missing.remove(name)
        if missing:
            _log.warning(
                "the graph lacks %d of the model's relations, types and properties, such as %r",
                len(missing),
                missing[0],
            )
        absent = sorted(
            {one.text for one in constants_in(self.learned.relations) if node_id(self.graph, one.node) < 0}
        )
        if absent:
            _log.warning(
                "the graph lacks %d of the entities that clauses name, such as %r", len(absent), absent[0]
            )

    def known_pairs(self, relation: str) -> Ints:
        return known_pairs(self.graph, self.learned.heads[relation])

    def are_known(self, relation: str, pairs: Ints) -> Bools:
        return are_listed(pairs[:, 0], pairs[:, 1], self.known_pairs(relation))

    def allows_loops(self, relation: str) -> bool:
        """Whether a pair (node, node) can be a fact of the target."""
        return relation in self.classes or self.learned.relations[relation].self_loops

    def confidences(self, relation: str, scores: Floats) -> Floats:
        return self.predictor(relation).confidences(scores)

    def tails(self, target: str, heads: Ints, tails: Ints) -> list[Node]:
        """Their names. A value that a clause copies is spelled as the node has it that it comes from."""
        names = list(map(cache(lambda tail: self.graph.node(tail, target)), tails.tolist()))
        if target in self.properties and names and any(self.graph.values.tags):
            tests = (
                test
                for one in self.learned.relations[target].weights(Clause)
                for literal in one.literals
                for test in comparisons_in(literal)
            )
            sources = {test.properties[0] for test in tests if test.gives_value}
            for i, facts in enumerate(self.predictor(target).premises(heads, tails) if sources else ()):
                value = self.graph.values.distinct[tails[i] - len(self.graph.entities)]
                copied = (
                    t for _, r, t in facts if r in sources and isinstance(t, ValueName) and t.value == value
                )
                names[i] = next(copied, names[i])
        return names

    def facts(
        self,
        relation: str,
        heads: Ints,
        tails: Ints,
        scores: Floats,
        *,
        confidences: Floats | None = None,
        probabilities: Floats | None = None,
        explain: bool = False,
        or_ranking: bool = False,
    ) -> list[Fact]:
        """Turns scored pairs into facts. By default their `confidences` follow from the scores."""
        node, as_fact = self.graph.node, self.learned.heads[relation].fact
        possible = (heads != tails) | self.allows_loops(relation)
        confidences = (self.confidences(relation, scores) if confidences is None else confidences) * possible
        reasons = (
            self.predictor(relation).reasons(heads, tails, or_ranking=or_ranking)
            if explain and len(heads)
            else [None] * len(heads)
        )
        unexplained = ("", ()) if explain else (None, None)
        if explain and probabilities is not None and self.learned.relations[relation].matches:
            # Two nodes for which no rule holds may be in one cluster by way of others.
            unexplained = rule_text(relation, chain_of([Step(relation, False)] * 2), self.learned.shown), ()
        columns = heads.tolist(), self.tails(relation, heads, tails), confidences.tolist(), scores.tolist()
        measured = [None] * len(heads) if probabilities is None else probabilities.tolist()
        explained = (reason or unexplained for reason in reasons)
        return [
            Fact(*as_fact(node(head), tail), confidence, score, rule, path, probability)
            for (rule, path), probability, head, tail, confidence, score in zip(
                explained, measured, *columns, strict=True
            )
        ]

    def new_pairs(self, relation: str, cutoff: float, threads: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batches of heads, tails and scores, for the absent pairs that score at least `cutoff`."""
        return iter(()) if cutoff == math.inf else self.predictor(relation).new_pairs(cutoff, threads)
