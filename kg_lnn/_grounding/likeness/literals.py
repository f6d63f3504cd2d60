"""What a graded clause's literals measure for a pair, and which pairs the clause is tried on."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kg_lnn._base.arrays import Bools, Floats
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._graph.values import TEXT, Value, ValueName
from kg_lnn._grounding.clauses import Matcher
from kg_lnn._grounding.queries import Queries
from kg_lnn._rules.clauses import ENDS, comparisons_of, likeness_in, match_of
from kg_lnn._rules.tree import EQUALS, ClauseLiteral, Compare, Literals, Match, Not
from .candidates import Search, nearest
from .measures import likeness_of
from .tokens import OWN_NAME, Tokens

_MOST_COUNTED, _STATEMENTS_KEPT = 20, 10_000


def unequal(name: str) -> Not[Match]:
    """`not (p(X) = p(Y))`"""
    return Not(Match((Compare((name, name), ENDS, EQUALS),)))


def search_for(literals: Literals, *, is_identity: bool) -> Search:
    """A clause's candidates come from its first `~`, or from whole nodes if it says that two are one."""
    first = next(filter(None, map(likeness_in, literals)))
    tested = [name for one in literals for test in comparisons_of(match_of(one)) for name in test.properties]
    apart = next((name for name in tested if unequal(name) in literals), None)
    return Search(() if is_identity else first.properties, apart, is_identity)


class GradedLiteral:
    def __init__(self, graph: IndexedGraph, literal: ClauseLiteral, search: Search) -> None:
        self._graph, self._literal, self._search, self._test = graph, literal, search, likeness_in(literal)
        self._matcher = Matcher(graph, [] if self._test else [match_of(literal)])
        # The pairs of a cluster share them.
        self._statement = lru_cache(_STATEMENTS_KEPT)(self._statement_of)

    def holds(self, queries: Queries) -> Bools:
        """For a literal without `~`."""
        holds: Bools = self._matcher.counts(queries)[0] >= match_of(self._literal).least
        return holds ^ isinstance(self._literal, Not)

    def measures(self, names: Sequence[str], queries: Queries) -> Floats:
        """[query, measure]"""
        heads, tails, _ = queries
        if self._test is None:
            counts = self._matcher.counts(queries, _MOST_COUNTED)[0] // match_of(self._literal).least
            found = {"holds": 1.0 * (counts > 0), "count": (counts - 1).clip(0) / (counts + 1)}
        else:
            plain = [name for name in names if not name.startswith("lead")]
            found = dict(
                zip(
                    plain,
                    likeness_of(self._graph, self._test.properties).measures(plain, heads, tails).T,
                    strict=True,
                )
            )
            if len(plain) < len(names):
                leads = nearest(self._graph, self._search).leads(heads, tails)
                found |= {"lead": leads.min(axis=0), "lead at one end": leads.max(axis=0)}
        return np.array([found[name] for name in names], np.float32).reshape(len(names), len(heads)).T

    def witnesses(self, queries: Queries) -> list[tuple[Triple, ...]]:
        """[query]: the two values or names that it compares, or the facts of one path."""
        if self._test is None:
            found = (
                [[]] * len(queries.start)
                if isinstance(self._literal, Not)
                else self._matcher.witnesses(queries, 1)
            )
            return [own[0] if own else () for own in found]
        sides = self._test.properties or (OWN_NAME, OWN_NAME)
        pairs = zip(queries.start.tolist(), queries.partner.tolist(), strict=True)
        return [tuple(filter(None, map(self._statement, sides, pair))) for pair in pairs]

    def _statement_of(self, name: str, node: int) -> Triple | None:
        graph = self._graph
        if name == OWN_NAME:
            text = graph.derived(Tokens).names[node]
            return (graph.entities[node], "name", ValueName(Value(TEXT, text))) if text else None
        assert self._test
        value = likeness_of(graph, self._test.properties).first_texts[self._test.properties.index(name), node]
        return (
            None
            if value < 0
            else (graph.entities[node], name, graph.values.name(name, graph.values.distinct[value]))
        )
