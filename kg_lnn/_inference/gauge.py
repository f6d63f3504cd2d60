"""Measures, on the graph that a model is applied to, the probability that each new fact is true."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import TypeAlias

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.progress import track
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.names import Triple
from .census import Cells, Census, take_census
from .engine import Engine
from .given import pairs_by_head
from .missing import ODDS, Evidence, on_its_own, prior_among, stated_belief

# The largest targets tell what the graph lacks in general, whichever are asked for.
_PANEL = 32
# The weight of a belief that fewer facts are missing than have gone since the model was learned.
_DRIFT = 0.02
_VERDICTS_TO_MATCH_CENSUS = 10

Counting: TypeAlias = Callable[[list[str]], Iterable[Census]]


class Gauge:
    def __init__(
        self,
        engine: Engine,
        threads: int,
        missing: Mapping[str, float] | None = None,
        verdicts: tuple[Sequence[Triple], Sequence[Triple]] = ((), ()),
        count: Counting | None = None,
    ) -> None:
        """`missing` has the shares that the user states, and `verdicts` a random sample's right and wrong facts.

        `count` takes the census of some targets, if that is done elsewhere.
        """
        self._engine, self._threads, self._stated = engine, threads, missing or {}
        self._count = count or self._count_here
        self._censuses: dict[str, Census] = engine.censuses
        self._verdicts = [
            {
                head.name: pairs
                for head, (_, pairs) in pairs_by_head(
                    engine.graph, engine.matched(own, entities=False, relations=False)
                ).items()
            }
            for own in verdicts
        ]
        relations = engine.learned.relations
        ruled = (name for name, rules in relations.items() if not rules.no_rule)
        self._panel = sorted(ruled, key=lambda name: -relations[name].facts)[:_PANEL]
        self._evidence = cache(lambda target: Evidence(self.census(target), self.census(target).known))
        self._table = cache(self._measure)
        self._cells = lru_cache(maxsize=2)(Cells)  # They are as long as the graph, and serve each batch.

    def prepare(self, targets: Iterable[str]) -> None:
        """Takes the censuses that these targets need, side by side."""
        if needed := [name for name in dict.fromkeys([*self._panel, *targets]) if name not in self._censuses]:
            with track("Measuring", len(needed)) as advance:
                for name, census in zip(needed, self._count(needed), strict=True):
                    self._censuses[name] = census
                    advance(1)

    def census(self, target: str) -> Census:
        self.prepare([target])
        return self._censuses[target]

    def probabilities(
        self, target: str, heads: Ints, tails: Ints, scores: Floats, later: Engine | None = None
    ) -> Floats:
        """[absent pair], to two digits. The pairs may be those of a `later` pass, if its premises are true."""
        if not len(heads):
            return np.zeros(0)
        if self._engine.learned.relations[target].states_probabilities:
            return self._engine.confidences(target, scores).round(2)
        census, table = self.census(target), self._table(target)
        if later:
            # No such pair was absent before, so nothing speaks against the rule.
            table = np.where(census.absent > 0, table, census.known / (census.known + census.displaced + 1))
        levels = census.levels(heads, scores)
        cells = self._cells(later or self._engine, target).of(heads, tails)[0]
        return np.asarray((table[levels, cells] * (levels > 0)).round(2).clip(max=0.99))

    def least_score(self, target: str, probability: float, *, later: bool = False) -> float:
        """No pair with a lower score has that probability."""
        if not probability:
            return -np.inf
        if (rules := self._engine.learned.relations[target]).states_probabilities:
            return rules.confidence.cutoff(probability - 0.005)
        census = self.census(target)
        may_pass = np.where(
            census.absent > 0, self._table(target).round(2) >= probability, later * census.known
        )
        return float(census.edges[may_pass[1:].any(axis=1)].min(initial=np.inf))

    def reached(self, target: str, confidence: float) -> tuple[float, int, float]:
        """How many known and absent pairs have this confidence, and how many of the absent ones should be true.

        The confidence must be a level's.
        """
        census, curve = self.census(target), self._engine.learned.relations[target].confidence
        levels = np.append(False, census.edges >= curve.cutoff(confidence))
        absent = census.absent[levels]
        return (
            float(census.known[levels].sum()),
            int(absent.sum()),
            float((absent * self._table(target)[levels]).sum()),
        )

    def _count_here(self, targets: list[str]) -> Iterable[Census]:
        inner = max(1, self._threads // len(targets))
        return map_in_threads(
            partial(take_census, self._engine, threads=inner), targets, self._threads // inner
        )

    def _measure(self, target: str) -> Floats:
        """[level, cell]"""
        census, evidence = self.census(target), self._evidence(target)
        right, wrong = (self._tally(target, own.get(target)) for own in self._verdicts)
        if target in self._stated:
            belief = stated_belief(self._stated[target])
            table = evidence.probabilities(belief) * (self._stated[target] > 0)
        else:
            belief = prior_among(self._evidence(name).likelihood for name in self._panel if name != target)
            belief = belief * evidence.likelihood * np.where(_odds_of_surplus(census) > 1.2 * ODDS, _DRIFT, 1)
            belief = _after(belief, evidence.log_likelihood(right, wrong))
            table = census.surplus[:, None] * evidence.accuracy * census.is_free
            if not self._engine.learned.relations[target].is_labelled:
                table = np.maximum(table, evidence.probabilities(belief))
        if census.unmirrored.any() and self._stated.get(target) != 0:
            # A fact may go missing together with its mirror, and how often is a question of its own.
            together = Evidence(census, census.unmirrored)
            if target not in self._stated:
                belief = _after(
                    on_its_own(belief) * together.likelihood, together.log_likelihood(right, wrong)
                )
            table = np.maximum(table, together.probabilities(belief))
        return np.asarray(
            (_VERDICTS_TO_MATCH_CENSUS * table + right) / (_VERDICTS_TO_MATCH_CENSUS + right + wrong)
        )

    def _tally(self, target: str, pairs: Ints | None) -> Floats:
        """[level, cell]: those of the pairs that are still absent."""
        engine, census = self._engine, self.census(target)
        counts = np.zeros(census.known.shape)
        if pairs is not None and len(pairs := pairs[~engine.are_known(target, pairs)]):
            levels = census.levels(pairs[:, 0], engine.predictor(target).scores(*pairs.T))
            np.add.at(counts, (levels.clip(0), self._cells(engine, target).of(*pairs.T)[0]), 1)
        return counts


def _after(belief: Floats, log_likelihood: Floats) -> Floats:
    return np.asarray(belief / belief.max() * (np.exp(log_likelihood - log_likelihood.max()) + 1e-100))


def _odds_of_surplus(census: Census) -> float:
    """ω, by the facts that have gone since learning. Those of new nodes, which no known fact is like, are left out."""
    gone = census.surplus @ (census.absent * (census.known > 0)).sum(axis=1)
    return float(gone / (1 + (census.known + census.displaced)[census.surplus > 0].sum()))
