"""Decides which of the facts that the rules propose in one pass the constraints allow.

A fact is withheld if it breaks a constraint with the stored facts, or if the room that they leave is taken by
*rivals*, other proposed facts that are at least as good. So of rivals the best win, and a tie gives neither.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Bools, Floats, Ints, first_of_runs
from kg_lnn._graph.name_orders import as_text, stored_order
from kg_lnn._grounding.claims import Claims
from kg_lnn._rules.model import TIE
from kg_lnn._rules.tree import Constraint
from .engine import Engine
from .predictor import winners

# The strength of a fact that a person accepted, which nothing withholds.
ACCEPTED = np.inf


class Proposals(NamedTuple):
    """New facts of one target. Rivals of one target are compared by strength, and of two by confidence."""

    heads: Ints
    tails: Ints
    scores: Floats
    confidences: Floats
    probabilities: Floats
    strengths: Floats

    def take(self, chosen: Ints | Bools | slice) -> "Proposals":
        return Proposals._make(column[chosen] for column in self)

    def keys(self, width: int) -> Ints:
        return self.heads.astype(np.int64) * width + self.tails


def concatenated(batches: Iterable[Proposals]) -> Proposals:
    empty = Proposals(*np.zeros((2, 0), np.int64), *np.zeros((4, 0)))
    return Proposals(*map(np.concatenate, zip(empty, *batches, strict=True)))


class Contest:
    def __init__(
        self,
        engine: Engine,
        targets: Collection[str],
        propose: Callable[[str], Iterable[Proposals]],
        min_probability: float,
    ) -> None:
        """Only the `targets` compete. Each one's facts are proposed when they are first needed.

        An improbable fact is a rival like any other, but it is neither given nor counted as withheld.
        """
        self._min_probability = min_probability
        self._engine, self._targets, self._propose = engine, targets, propose
        self._entrants: dict[str, Proposals] = {}
        self._losers: dict[Claims, dict[str, Bools]] = {}
        # By target, as keys: what the stored facts rule out, and what lost to a rival.
        self.barred: dict[str, Ints] = {}
        self.beaten: dict[str, Ints] = {}
        # The probable ones of those, by the constraints that they break.
        self.causes: dict[str, dict[Constraint, list[Ints]]] = {}

    def allowed(self, target: str) -> Iterator[Proposals]:
        """In batches, and in the order proposed."""
        contested = [claims for claims in self._engine.claims_on(target) if claims.has_rivals]
        if not contested and target not in self._engine.learned.undirected:
            yield from map(self._probable, self._unbarred(target, self._propose(target)))
            return
        entrants = self._entered(target)
        lost = np.zeros(len(entrants.heads), np.bool_)
        for claims in contested:
            lost |= (own := self._lost(claims)[target])
            self._blame(target, claims, entrants.take(own))
        lost &= entrants.strengths != ACCEPTED
        self.beaten[target] = entrants.take(lost).keys(self._engine.graph.width)
        yield self._probable(entrants.take(~lost))

    def best_rival(self, claims: Claims, target: str, pair: Ints) -> tuple[str, Proposals] | None:
        """The proposed fact that takes the last place for one of the pair's claims, if it is at least as good."""
        ends = self._engine.orientations(target, *pair[:, None])
        wanted, own = claims.of(*ends[1:])[claims.covers(*ends[1:])], -np.inf
        rivals: dict[int, list[tuple[float, str, Proposals]]] = {claim: [] for claim in wanted.tolist()}
        for name, (fact, keys, strengths) in self._claimed(claims).items():
            for i in np.flatnonzero(np.isin(keys, wanted)):
                one = self._entered(name).take(fact[i : i + 1])
                if name == target and np.any((ends[1] == one.heads) & (ends[2] == one.tails)):
                    own = strengths[i]
                else:
                    rivals[keys[i]].append((strengths[i], name, one))
        last = [
            sorted(rivals[claim], key=lambda rival: -rival[0])[room - 1]
            for claim, room in zip(wanted.tolist(), claims.room(wanted).tolist(), strict=True)
            if len(rivals[claim]) >= room
        ]
        best = max(last, key=lambda rival: rival[0], default=None)
        return best[1:] if best and best[0] >= own - TIE else None

    def _unbarred(self, target: str, batches: Iterable[Proposals]) -> Iterator[Proposals]:
        keys = [np.zeros(0, np.int64)]
        for batch in batches:
            is_barred = np.zeros(len(batch.heads), np.bool_)
            for claims in self._engine.claims_on(target):
                is_barred |= (own := self._engine.bars(claims, target, batch.heads, batch.tails))
                self._blame(target, claims, batch.take(own))
            is_barred &= batch.strengths != ACCEPTED
            keys.append(batch.take(is_barred).keys(self._engine.graph.width))
            yield batch.take(~is_barred)
        self.barred[target] = np.concatenate(keys)

    def _probable(self, facts: Proposals) -> Proposals:
        return facts.take((facts.probabilities >= self._min_probability) | (facts.strengths == ACCEPTED))

    def _blame(self, target: str, claims: Claims, kept_out: Proposals) -> None:
        if len((kept_out := self._probable(kept_out)).heads):
            own = self.causes.setdefault(target, {}).setdefault(claims.constraint, [])
            own.append(kept_out.keys(self._engine.graph.width))

    def _entered(self, target: str) -> Proposals:
        if target not in self._entrants:
            proposed = concatenated(self._propose(target))
            if target in self._engine.learned.undirected:
                proposed = _once_for_each_pair(self._engine, target, proposed)
            self._entrants[target] = concatenated(self._unbarred(target, [proposed]))
        return self._entrants[target]

    def _claimed(self, claims: Claims) -> dict[str, tuple[Ints, Ints, Floats]]:
        """By target, [claim]: the entrant that makes it, its key, and how good it is."""
        heads, claimed = claims.constraint.heads, {}
        for head in heads:
            if head.name in self._targets and self._engine.learned.heads[head.name] == head:
                own = self._entered(head.name)
                turned = np.array(self._engine.orientations(head.name, own.heads, own.tails))
                fact, *ends = turned[:, claims.covers(*turned[1:])]
                strengths = (
                    np.where(own.strengths == ACCEPTED, ACCEPTED, own.confidences)
                    if heads[1:]
                    else own.strengths
                )
                claimed[head.name] = fact, claims.of(*ends), strengths[fact]
        return claimed

    def _lost(self, claims: Claims) -> dict[str, Bools]:
        if claims not in self._losers:
            claimed = self._claimed(claims)
            _, keys, strengths = map(np.concatenate, zip(*claimed.values(), strict=True))
            wins = winners(keys, strengths, claims.room(keys))
            parts = np.split(wins, np.cumsum([len(fact) for fact, _, _ in claimed.values()])[:-1])
            self._losers[claims] = {
                name: np.bincount(fact[~won], minlength=len(self._entered(name).heads)) > 0
                for (name, (fact, _, _)), won in zip(claimed.items(), parts, strict=True)
            }
        return self._losers[claims]


def _once_for_each_pair(engine: Engine, target: str, proposed: Proposals) -> Proposals:
    """The stronger direction, or in a tie the one whose head comes first in the order that the stored facts keep."""
    source, width = engine.source.with_names((), [target]), engine.graph.width
    by_name = stored_order(source.entities, source.pairs(source.relation_ids[target])) or as_text
    is_rising = by_name(engine.graph.entities, proposed.heads, proposed.tails)
    low, high = np.sort([proposed.heads, proposed.tails], axis=0)
    order = np.lexsort((-TIE * is_rising - proposed.strengths, high, low))
    return proposed.take(np.sort(order[first_of_runs((low * width + high)[order])]))
