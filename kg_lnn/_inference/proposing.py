"""The new facts that a model's rules propose, as a person's review allows."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.names import Triple
from kg_lnn._rules.model import CutOffs
from .clusters import Clusters
from .contest import ACCEPTED, Contest, Proposals
from .engine import Engine
from .gauge import Gauge
from .given import pairs_by_head
from .terms import Scored

# Facts of other targets compete with a probable one from this probability on.
_LEAST_RIVAL = 0.01


class Proposer:
    def __init__(
        self,
        engine: Engine,
        gauge: Gauge,
        least: CutOffs,
        threads: int,
        accepted: Iterable[Triple] = (),
        rejected: Iterable[Triple] = (),
    ) -> None:
        self.engine, self.gauge, self.least, self.threads = engine, gauge, least, threads
        self._accepted, self._rejected = self._keys(accepted), self._keys(rejected)

    def cutoff(self, target: str, *, later: bool = False) -> float:
        """No pair with a lower score is proposed in the first pass, or in a `later` one."""
        by_confidence = self.engine.learned.relations[target].confidence.cutoff(self.least.confidence)
        probability = self.least.probability
        if any(claims.constraint.heads[1:] for claims in self.engine.claims_on(target)):
            probability = min(probability, _LEAST_RIVAL)
        return max(by_confidence, self.gauge.least_score(target, probability, later=later))

    def first_pass(
        self, targets: list[str], scored: Callable[[str], Iterable[Scored]] | None = None
    ) -> Contest:
        """`scored` gives a target's new pairs, if they are worked out elsewhere."""

        def propose(target: str) -> Iterator[Proposals]:
            """Accepted facts that the rules no longer give come last."""
            if self.engine.learned.relations[target].matches:
                yield self._clustered(target)
                return
            width, wanted = self.engine.graph.width, self._accepted.get(target, np.arange(0))
            for batch in (
                scored(target) if scored else self.engine.new_pairs(target, self.cutoff(target), self.threads)
            ):
                proposed = self.reviewed(target, *batch)
                wanted = np.setdiff1d(wanted, proposed.keys(width)) if len(wanted) else wanted
                yield proposed
            if len(wanted):
                wanted = wanted[~np.isin(wanted // width, self.engine.predictor(target).settled)]
                heads, tails = np.divmod(
                    np.setdiff1d(wanted, self.engine.known_pairs(target) @ np.array([width, 1])), width
                )
                if len(heads):
                    scores = self.engine.predictor(target).scores(heads, tails)
                    yield self.reviewed(target, heads, tails, scores, least=0.0)

        return Contest(self.engine, set(targets), propose, self.least.probability)

    def _clustered(self, target: str) -> Proposals:
        decided = (own.get(target, np.arange(0)) for own in (self._accepted, self._rejected))
        accepted, rejected = (np.column_stack(np.divmod(keys, self.engine.graph.width)) for keys in decided)
        clusters = Clusters(self.engine, target, accepted, rejected)
        return clusters.proposals(max(self.least), self.threads)

    def reviewed(
        self,
        target: str,
        heads: Ints,
        tails: Ints,
        scores: Floats,
        least: float | None = None,
        later: Engine | None = None,
    ) -> Proposals:
        """Without the rejected pairs. Rounding takes no confidence below `least`, by default the run's."""
        confidences = np.maximum(
            self.engine.confidences(target, scores), self.least.confidence if least is None else least
        )
        probabilities = self.gauge.probabilities(target, heads, tails, scores, later)
        proposed = Proposals(heads, tails, scores, confidences, probabilities, scores)
        if target not in self._accepted and target not in self._rejected:
            return proposed
        keys = proposed.keys(self.engine.graph.width)
        is_accepted, is_rejected = (
            np.isin(keys, own.get(target, keys[:0])) for own in (self._accepted, self._rejected)
        )
        if target in self.engine.learned.undirected:
            turned = proposed._replace(heads=tails, tails=heads).keys(self.engine.graph.width)
            is_rejected |= np.isin(turned, self._rejected.get(target, keys[:0]))
        return proposed._replace(strengths=np.where(is_accepted, ACCEPTED, scores)).take(~is_rejected)

    def _keys(self, facts: Iterable[Triple]) -> dict[str, Ints]:
        """For each target, its facts as head × width + tail."""
        groups = pairs_by_head(self.engine.graph, self.engine.matched(facts))
        return {
            head.name: pairs @ np.array([self.engine.graph.width, 1]) for head, (_, pairs) in groups.items()
        }
