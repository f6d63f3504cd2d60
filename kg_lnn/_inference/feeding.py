"""Adds inferred facts to a graph, and finds the pairs that rules newly hold for because of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from kg_lnn._base.arrays import Ints, are_listed, sorted_set, unique_rows
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.clauses import GroundedClause
from kg_lnn._rules.model import premises_in
from kg_lnn._rules.tree import Atom, ClassHead, Clause, Literals, Match, RelationHead
from .contest import Proposals
from .engine import Engine
from .terms import Scored


class Feed:
    """The facts of the last pass, and an `engine` whose graph has them."""

    def __init__(self, before: Engine, added: Mapping[str, Proposals]) -> None:
        self._pairs = {
            name: np.column_stack(before.orientations(name, own.heads, own.tails)[1:])
            for name, own in added.items()
            if len(own.heads)
        }
        self.engine = Engine(before.learned, before.source, self._grown(before))

    def new_pairs(self, target: str, cutoff: float, threads: int) -> Iterator[Scored]:
        """Clauses between links join only the new ones. Other bodies are applied anew, if they use anything new."""
        engine, rules = self.engine, self.engine.learned.relations[target]
        used = premises_in(rules) & self._pairs.keys()
        if rules.matches:
            return  # Its clusters are closed already.
        if rules.is_graded or not (
            rules.weights(Clause)
            and all(isinstance(engine.learned.heads[name], RelationHead) for name in (target, *used))
        ):
            yield from engine.new_pairs(target, cutoff, threads) if used else ()
            return
        nodes = np.arange(len(engine.graph.entities))
        keys = [
            GroundedClause(self._with_new_links, variant).pairs(nodes)
            for clause in rules.weights(Clause)
            for variant in self._through_new_links(clause.literals)
        ]
        yield self.scored(
            target, *np.divmod(sorted_set(np.concatenate([nodes[:0], *keys])), len(nodes)), cutoff
        )

    def scored(self, target: str, heads: Ints, tails: Ints, cutoff: float) -> Scored:
        """Those of the pairs that the graph lacks, and that score enough."""
        engine = self.engine
        is_new = ~are_listed(heads, tails, engine.known_pairs(target))
        heads, tails = heads[is_new], tails[is_new]
        scores = engine.predictor(target).scores(heads, tails) if len(heads) else np.zeros(0)
        kept = scores >= cutoff
        return heads[kept], tails[kept], scores[kept]

    def _through_new_links(self, literals: Literals) -> Iterator[Literals]:
        """The clause once for each positive atom, with that atom held to the new links."""
        for i, match in enumerate(literals):
            for j, part in enumerate(match.parts if isinstance(match, Match) else ()):
                if (
                    isinstance(match, Match)
                    and isinstance(part, Atom)
                    and part.variables[1:]
                    and part.predicate in self._pairs
                ):
                    parts = (
                        *match.parts[:j],
                        replace(part, predicate=_new(part.predicate)),
                        *match.parts[j + 1 :],
                    )
                    yield (*literals[:i], Match(parts), *literals[i + 1 :])

    @cached_property
    def _with_new_links(self) -> IndexedGraph:
        """The graph, with the new links once more as relations of their own."""
        links = {
            _new(name): own
            for name, own in self._pairs.items()
            if isinstance(self.engine.learned.heads[name], RelationHead)
        }
        return _with_links(self.engine.graph.with_names((), links), links)

    def _grown(self, before: Engine) -> IndexedGraph:
        graph, links = replace(before.graph, stored=before.graph.stored or before.graph), {}
        for name, pairs in self._pairs.items():
            head, table = before.learned.heads[name], graph.values
            if isinstance(head, RelationHead):
                links[name] = pairs
            elif isinstance(head, ClassHead):
                types = tuple(dict.fromkeys([*graph.types, name]))
                new = np.insert(pairs[:, :1], 0, types.index(name), axis=1).astype(graph.typed.dtype)
                graph = replace(graph, types=types, typed=unique_rows(np.concatenate([graph.typed, new])))
            else:
                values: Any = before.tails(name, *pairs.T)
                graph = graph.with_values(table.adding(name, pairs[:, 0], values))
        return _with_links(graph, links)


def _new(relation: str) -> str:
    """No reader gives a name with a null character."""
    return f"\0new {relation}"


def _with_links(graph: IndexedGraph, links: Mapping[str, Ints]) -> IndexedGraph:
    rows = (np.insert(pairs, 0, graph.relation_ids[name], axis=1) for name, pairs in links.items())
    return graph.with_facts(np.concatenate([graph.edges[:0], *rows]))
