"""Lets inferred facts feed the rules.

A fact is scored once, on the graph as it was before its pass, so it never supports itself.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kg_lnn._base.arrays import Bools, Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._graph.names import Triple, node_order
from kg_lnn._rules.clauses import MOST_CLAUSES
from kg_lnn._rules.model import ALL_PASSES
from kg_lnn._rules.tree import Constraint
from .contest import Contest, Proposals, concatenated
from .feeding import Feed
from .proposing import Proposer
from .results import Fact
from .terms import Scored

# Later passes may infer this many facts for each stored one, and some to spare.
_MOST_FOR_STORED, _FACTS_TO_SPARE = 10, 100_000


class Passes:
    """`engine` and `contest` are those of the current pass, and `inferred` has the facts of those that are done."""

    def __init__(
        self, proposer: Proposer, targets: list[str], scored: Callable[[str], Iterable[Scored]] | None = None
    ) -> None:
        self.proposer, self.targets = proposer, targets
        self.engine, self.contest = proposer.engine, proposer.first_pass(targets, scored)
        self.inferred: dict[Triple, Fact] = {}
        self._withheld: dict[str, Ints] = {}
        self._causes: list[dict[str, dict[Constraint, list[Ints]]]] = []  # of the earlier passes

    def facts(self, passes: int, *, explain: bool) -> list[Fact]:
        """By target, then head, then falling score."""
        by_target: dict[str, list[Fact]] = {target: [] for target in self.targets}
        for found in self.run(passes):
            for target, facts in found.items():
                by_target[target] += facts
        return [
            replace(fact, path=self._chained(fact)) if explain else replace(fact, rule=None, path=None)
            for facts in by_target.values()
            for fact in sorted(facts, key=lambda fact: (node_order(fact.head), -fact.score))
        ]

    def run(self, passes: int) -> Iterator[dict[str, list[Fact]]]:
        """Yields each pass's facts by target, while `engine` is still the one that gave them."""
        stored, later = len(self.engine.graph.edges), 0
        for number in range(1, passes + 1):
            with track(f"Inferring, pass {number}", len(self.targets)) as advance:
                added = {}
                for target in self.targets:
                    added[target] = concatenated(self.contest.allowed(target))
                    advance(1)
            count = sum(len(own.heads) for own in added.values())
            later += count * (number > 1)
            if count and (number == ALL_PASSES or later > _MOST_FOR_STORED * stored + _FACTS_TO_SPARE):
                raise KgLnnError(
                    f"the rules still add facts in pass {number}, after {later:,} from inferred ones, which is "
                    "past the limit; give fewer passes or a higher cut-off, or switch off the rule that runs away"
                )
            found = {
                target: self.engine.facts(
                    target,
                    *own[:3],
                    confidences=own.confidences,
                    probabilities=own.probabilities,
                    explain=True,
                )
                for target, own in added.items()
            }
            self._remember(fact for facts in found.values() for fact in facts)
            yield found
            if not count or number == passes:
                return
            self._begin_pass(added)

    def withheld(self) -> dict[str, dict[Constraint, int]]:
        """By target, how many facts each constraint kept out. A fact counts under the first that it broke."""
        counts: dict[str, dict[Constraint, int]] = {}
        for target, left in self._all_withheld().items():
            for causes in [*self._causes, self.contest.causes]:
                for constraint, keys in causes.get(target, {}).items():
                    if (own := np.isin(left, np.concatenate(keys))).any():
                        of_target, left = counts.setdefault(target, {}), left[~own]
                        of_target[constraint] = of_target.get(constraint, 0) + int(own.sum())
        return counts

    def chain(self, path: Sequence[Triple]) -> list[Fact]:
        """The inferred facts in the path, then those in their paths, and so on."""
        chain, left = dict[Fact, None](), list(path)
        for triple in left:
            if (fact := self.inferred.get(triple)) and fact not in chain:
                chain[fact] = None
                left += fact.path or ()
        return list(chain)

    def _chained(self, fact: Fact) -> tuple[Triple, ...]:
        paths = (one.path or () for one in (fact, *self.chain(fact.path or ())))
        return tuple(dict.fromkeys(triple for path in paths for triple in path))

    def _remember(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self.inferred[fact.head, fact.relation, fact.tail] = fact
            if fact.relation in self.engine.learned.undirected:
                self.inferred[fact.tail, fact.relation, fact.head] = fact

    def _all_withheld(self) -> dict[str, Ints]:
        nothing = np.zeros(0, np.int64)
        sources = self._withheld, self.contest.barred, self.contest.beaten
        return {
            name: np.unique(np.concatenate([own.get(name, nothing) for own in sources]))
            for name in self.targets
        }

    def _begin_pass(self, added: dict[str, Proposals]) -> None:
        """What lost to a rival enters again, so that of two facts which tied neither wins by coming back alone."""
        feed, proposer, beaten, width = (
            Feed(self.engine, added),
            self.proposer,
            self.contest.beaten,
            self.engine.graph.width,
        )

        def propose(target: str) -> Iterator[Proposals]:
            again = beaten.get(target, np.zeros(0, np.int64))
            cutoff = proposer.cutoff(target, later=True)
            batches = [
                feed.scored(target, *np.divmod(again, width), cutoff),
                *feed.new_pairs(target, cutoff, proposer.threads),
            ]
            proposed = concatenated(proposer.reviewed(target, *batch, later=feed.engine) for batch in batches)
            keys, first = np.unique(proposed.keys(width), return_index=True)
            yield self._capped(target, proposed.take(first), np.isin(keys, again))

        withheld = self._all_withheld()
        self._causes.append(self.contest.causes)
        self._withheld = {
            name: np.setdiff1d(withheld[name], np.append(beaten.get(name, ()), own.keys(width))).astype(
                np.int64
            )
            for name, own in added.items()
        }
        self.engine, self.contest = (
            feed.engine,
            Contest(feed.engine, set(self.targets), propose, proposer.least.probability),
        )

    def _capped(self, target: str, proposed: Proposals, is_old: Bools) -> Proposals:
        """Each is no more confident than its weakest inferred premise, and is true only if its least probable one is.

        A new one must have such a premise.
        """
        inferred = [
            [self.inferred[one] for one in premises if one in self.inferred]
            for premises in self._premises(target, proposed.heads, proposed.tails)
        ]
        weakest = np.array([min((one.confidence for one in own), default=np.inf) for own in inferred])
        probabilities = proposed.probabilities * [
            min((one.probability or 0 for one in own), default=1) for own in inferred
        ]
        curve, is_capped = self.engine.learned.relations[target].confidence, weakest < proposed.confidences
        strengths = proposed.strengths.copy()
        strengths[is_capped] = [
            max(curve.cutoff(one), curve.scores[0]) for one in weakest[is_capped].tolist()
        ]
        capped = proposed._replace(
            confidences=np.minimum(weakest, proposed.confidences),
            probabilities=probabilities.round(2),
            strengths=strengths,
        )
        return capped.take(((weakest < np.inf) | is_old) & (weakest >= self.proposer.least.confidence))

    def _premises(self, target: str, heads: Ints, tails: Ints) -> list[list[Triple]]:
        """Those of all the rules that hold. Among many, some weak one always does, so the reason's are tried first."""
        predictor = self.engine.predictor(target)
        if len(self.engine.learned.relations[target].outputs["fact"].operands) <= MOST_CLAUSES:
            return predictor.premises(heads, tails)
        premises = [list(reason[1]) if reason else [] for reason in predictor.reasons(heads, tails)]
        stored = np.flatnonzero([self.inferred.keys().isdisjoint(own) for own in premises])
        for pair, own in zip(stored.tolist(), predictor.premises(heads[stored], tails[stored]), strict=True):
            premises[pair] += own
        return premises
