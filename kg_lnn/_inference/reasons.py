"""Explains a score by the bodies that hold, with facts that make them hold."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.queries import Queries
from kg_lnn._rules.clauses import size_of
from kg_lnn._rules.formulas import nodes_in
from kg_lnn._rules.listing import body_text
from kg_lnn._rules.model import Rules
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import Atom, Body, Clause, Constants, Slot, generates
from .results import Contribution
from .terms import Held, Terms, Witness

# A rule is strong for a pair if it has this share of the highest confidence among the rules that hold for it.
STRONG_SHARE = 0.85
_REASONS_TRIED = 12
_QUERIES_AT_ONCE = 5000

Reason: TypeAlias = tuple[str, Witness]  # a rule's text, and facts that make it hold


class Reasons:
    def __init__(self, target: str, rules: Rules, shown: Mapping[str, str], terms: Terms) -> None:
        self._target, self._rules, self._shown, self._terms = target, rules, shown, terms
        self._text = cache(lambda body, sign=1: body_text(target, terms.bodies[body], sign, shown))

    def best(self, queries: Queries) -> list[Reason | None]:
        """[query]: the simplest of its strong rules that has a walk which visits no node twice, or else the first."""
        parts = (
            slice(first, first + _QUERIES_AT_ONCE) for first in range(0, len(queries.start), _QUERIES_AT_ONCE)
        )
        return [reason for part in parts for reason in self._best(queries.take(part))]

    def contributions(
        self, query: Queries, most_paths: int, traced: int | None, *, simple: bool
    ) -> list[Contribution]:
        """For one query: its reason, and then from the most positive to the most negative.

        Only the first `traced` get paths. Unless those must be `simple`, the simple ones merely come first.
        """
        terms, held, reason = self._terms, self._terms.held(query), (self._best(query)[0] or ("",))[0]
        listed, counts = [], terms.counts(query)
        for body, gain in zip(held.body.tolist(), held.gain.tolist(), strict=True):
            if gain > 0 and (named := self._named(body, query)):
                listed.append((named[1], gain, body, [named[2]]))
            elif gain:
                listed.append((self._text(body, 1 if gain > 0 else -1), gain, body, []))
        listed.sort(key=lambda one: (one[0] != reason, -one[1]))
        for _, _, body, paths in [one for one in listed if generates(terms.bodies[one[2]])][:traced]:
            paths += terms.witnesses(body, query, most_paths, simple=True)[0]
            paths += (
                terms.witnesses(body, query, most_paths, simple=False)[0]
                if len(paths) < most_paths and not simple
                else []
            )
        return [
            Contribution(text, gain, counts.get(body, 1), tuple(dict.fromkeys(paths))[:most_paths])
            for text, gain, body, paths in listed
        ]

    def pairs_by_rule(self, queries: Queries) -> dict[str, Ints]:
        """By a rule's text, the queries that it speaks for, and is over half as true for as for any."""
        held = self._supporting(queries)
        own = {body: held.body == body for body in np.unique(held.body).tolist()}
        return {
            self._text(body): np.sort(held.query[rows & (held.truth > held.truth[rows].max() / 2)])
            for body, rows in own.items()
        }

    def premises(self, queries: Queries) -> list[list[Triple]]:
        """[query]: facts that make all the rules hold that speak for it."""
        held, premises = self._supporting(queries), [list[Triple]() for _ in queries.start]
        for body in np.unique(held.body).tolist():
            own = held.query[held.body == body]
            for query, facts in zip(own.tolist(), self._terms.premises(body, queries.take(own)), strict=True):
                premises[query] += facts
        return premises

    def _best(self, queries: Queries) -> list[Reason | None]:
        held, reasons = self._terms.held(queries), dict[int, Reason]()
        query, body, truth, _ = self._supporting(queries, held)
        truest, best = np.zeros((2, len(queries.start)))
        np.maximum.at(truest, query, truth)
        confidence = self._figures[0, body] * (truth >= STRONG_SHARE * truest[query])
        np.maximum.at(best, query, confidence)
        order = np.lexsort(
            (body, -confidence, self._figures[1, body], confidence < STRONG_SHARE * best[query], query)
        )
        query, body, is_open = query[order], body[order], np.ones(len(best), np.bool_)
        # A rule with a constant goes before the others if it is more confident than all.
        for entry in np.flatnonzero((held.gain > 0) & (self._figures[3, held.body] > 0)).tolist():
            i = int(held.query[entry])
            if (named := self._named(int(held.body[entry]), queries.take(slice(i, i + 1)))) and named[
                0
            ] > best[i]:
                best[i], reasons[i], is_open[i] = named[0], named[1:], False
        place = np.arange(len(query)) - np.searchsorted(query, query)
        for tried, simple in [*((i, True) for i in range(_REASONS_TRIED)), (0, False)]:
            turn = (place == tried) & is_open[query]
            for one in np.unique(body[turn]).tolist():
                own = query[turn & (body == one)]
                found = self._terms.witnesses(one, queries.take(own), 1, simple=simple)
                reasons |= {
                    i: (self._text(one), its[0]) for i, its in zip(own.tolist(), found, strict=True) if its
                }
                is_open[own] = [not its for its in found]
        return [reasons.get(i) for i in range(len(best))]

    def _supporting(self, queries: Queries, held: Held | None = None) -> Held:
        held = held or self._terms.held(queries)
        kept = (held.gain > 0) & (self._figures[2, held.body] > 0)
        return Held._make(column[kept] for column in held)

    def _named(self, body: int, query: Queries) -> tuple[float, str, Witness] | None:
        found = self._terms.best_clause(body, query)
        return found and (found[0], clause_text(self._target, found[1], self._shown), found[2])

    @cached_property
    def _figures(self) -> Floats:
        """[figure, body]: its confidence, its size, whether it proposes pairs, and whether it stands for many rules."""
        rows = [
            (self._rules.bodies[one].confidence, _size(one), generates(one), isinstance(one, Constants))
            for one in self._terms.bodies
        ]
        return np.array(rows, np.float64).reshape(-1, 4).T


def _size(body: Body) -> int:
    return (
        size_of(body.literals)
        if isinstance(body, Clause)
        else sum(isinstance(node, Atom | Slot) for node in nodes_in(body))
    )
