"""Lists where a graph goes against a near-exact rule.

A rule is *sufficient* if nearly all pairs that it holds for are facts, so that an absent one is a violation. It is
*necessary* for the facts whose ends have the same classes if it holds for nearly all of them, so that one for which it
does not is a violation, if the rule expects another in its place.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints, is_among, sorted_set
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.claims import TOLERANCE
from kg_lnn._grounding.clauses import GroundedClause, width_for
from kg_lnn._grounding.queries import pairs_in_view
from kg_lnn._inference.engine import Engine
from kg_lnn._rules.clauses import turned
from kg_lnn._rules.formulas import atoms_in
from kg_lnn._rules.listing import listed_bodies
from kg_lnn._rules.model import LEARNED, Evidence, Statistics
from kg_lnn._rules.printer import clause_text
from kg_lnn._rules.tree import And, Clause, Literals, Match, RelationHead, ValueHead
from kg_lnn._rules.words import clause_words
from .violations import Law, Violation

_NEAR_EXACT, _LEAST_SUPPORT, _MOST_RULES = 0.95, 10, 10
# With more, the rule does not hold in this graph, or the facts are missing ones for `infer` to add.
_MOST_VIOLATIONS = 2000
_PREMISE_SHARE = 0.8


def rule_violations(engine: Engine, groups: Ints, target: str) -> list[Violation]:
    """`groups` has the same number for the nodes with the same classes."""
    rules, found = engine.learned.relations[target], list[Violation]()
    for body, weight in listed_bodies(rules)[: _MOST_RULES * (not rules.is_graded and not rules.matches)]:
        if isinstance(body, Clause | And) and weight > 0 and rules.bodies[body].support >= _LEAST_SUPPORT:
            literals = body.literals if isinstance(body, Clause) else (Match(tuple(atoms_in(body))),)
            found += _Rule(engine, groups, target, literals, rules.bodies[body]).violations()
    return found


def _occurrences(keys: Ints) -> Ints:
    """[key]: how often it occurs."""
    _, position, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(counts[position])


class _Case(NamedTuple):
    evidence: Evidence
    remark: str
    facts: list[Triple]  # those in the place of the expected pair
    expected: Ints


class _Rule:
    def __init__(
        self, engine: Engine, groups: Ints, target: str, literals: Literals, counts: Statistics
    ) -> None:
        self._engine, self._graph, self._groups, self._target = engine, engine.graph, groups, target
        self._head, self._literals, self._counts = engine.learned.heads[target], literals, counts
        self._clause, self._known = GroundedClause(self._graph, literals), engine.known_pairs(target)
        self._width = width_for(self._graph, literals)

    def violations(self) -> Iterator[Violation]:
        cases = [*(self._unsupported() if isinstance(self._head, RelationHead) else ()), *self._unmet()]
        if not cases:
            return
        shown, pairs = self._engine.learned.shown, np.array([case.expected for case in cases])
        text, words = (write(self._target, self._literals, shown) for write in (clause_text, clause_words))
        for case, premises in zip(cases, self._clause.premises(pairs_in_view(*pairs.T)), strict=True):
            law = Law("unexpected" if case.facts else "missing", text, words + case.remark, case.evidence)
            # A premise may be wrong too. Of many, one is likely to look odd by chance.
            shares = dict.fromkeys(premises, _PREMISE_SHARE / max(1, len(premises)) ** 0.5)
            expected = self._fact(case.expected)
            yield Violation(law, expected[0], tuple(case.facts), shares, (expected,), is_guess=True)

    def _unmet(self) -> Iterator[_Case]:
        counts = self._counts
        if counts.confidence >= _NEAR_EXACT:
            pairs = self._absent(self._clause.pairs(np.arange(len(self._graph.entities))))
            evidence = Evidence(LEARNED, counts.support + counts.absent, counts.absent)
            for pair in pairs if len(pairs) <= _MOST_VIOLATIONS else ():
                if (rivals := self._rivals(pair)) or not isinstance(self._head, ValueHead):
                    yield _Case(evidence, "", rivals, pair)

    def _unsupported(self) -> Iterator[_Case]:
        known, queries = self._known, self._engine.predictor(self._target).queries(*self._known.T)
        like = np.unique(self._kinds(known), return_inverse=True)[1]
        fails = ~self._clause.holds(queries)
        cases, failed = np.bincount(like), np.bincount(like, fails)
        is_necessary = (cases >= 2 * _LEAST_SUPPORT) & (failed <= 1 + TOLERANCE * cases)
        odd = np.flatnonzero(fails & is_necessary[like])
        if not 0 < len(odd) <= _MOST_VIOLATIONS:
            return
        heads, tails = map(sorted_set, known[odd].T)
        from_tails = np.divmod(GroundedClause(self._graph, turned(self._literals)).pairs(tails), self._width)
        offers = self._absent(
            np.append(self._clause.pairs(heads), from_tails[1] * self._width + from_tails[0])
        )
        # A node with many facts is offered another anyway, so that offer replaces nothing.
        most, kinds = self._counts.support / max(1, self._counts.absent) / 2, self._kinds(offers)
        fans, beside = np.array([_occurrences(like * self._width + end) for end in known.T]).T, {}
        for i, kind in zip(odd.tolist(), self._kinds(known[odd]).tolist(), strict=True):
            is_beside = ((offers == known[i]) & (fans[i] <= most)).any(axis=1) & (kinds == kind)
            beside[i] = np.flatnonzero(is_beside)[:_LEAST_SUPPORT]
        odds, used = np.zeros(len(offers)), np.unique(np.concatenate(list(beside.values())))
        odds[used] = self._engine.predictor(self._target).log_odds(*offers[used].T) if len(used) else 0
        for i, own in beside.items():
            if len(own):
                evidence = Evidence(LEARNED, int(cases[like[i]]), int(failed[like[i]]))
                remark = " Like facts follow from it, and this one does not."
                yield _Case(evidence, remark, [self._fact(known[i])], offers[own[odds[own].argmax()]])

    def _rivals(self, pair: Ints) -> list[Triple]:
        """The stored facts that leave no room for this one, and that the rule does not hold for."""
        if isinstance(self._head, ValueHead):
            own = self._known[slice(*np.searchsorted(self._known[:, 0], [pair[0], pair[0] + 1]))]
            return list(map(self._fact, own[~self._clause.holds(pairs_in_view(*own.T))]))
        against = (claims.against(self._head, pair) or () for claims in self._engine.claims_on(self._target))
        return list(min(filter(None, against), key=len, default=()))

    def _absent(self, keys: Ints) -> Ints:
        keys = sorted_set(keys)
        return np.column_stack(np.divmod(keys[~is_among(keys, self._known_keys)], self._width))

    @cached_property
    def _known_keys(self) -> Ints:
        return self._known[:, 0].astype(np.int64) * self._width + self._known[:, 1]

    def _kinds(self, pairs: Ints) -> Ints:
        return np.asarray(self._groups[pairs] @ [2**16, 1])

    def _fact(self, pair: Ints) -> Triple:
        return self._head.fact(*(self._graph.node(i, self._target) for i in pair.tolist()))
