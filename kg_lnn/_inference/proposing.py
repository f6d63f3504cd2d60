"""The new facts that a model's rules propose, as a person's review allows."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._graph.names import Triple
from .contest import ACCEPTED, Contest, Proposals
from .engine import Engine
from .given import pairs_by_head

Scored: TypeAlias = tuple[Ints, Ints, Floats]  # heads, tails and scores


class Proposer:
    def __init__(
        self,
        engine: Engine,
        min_confidence: float,
        threads: int,
        accepted: Iterable[Triple] = (),
        rejected: Iterable[Triple] = (),
    ) -> None:
        self.engine, self.min_confidence, self.threads = engine, min_confidence, threads
        self._accepted, self._rejected = self._keys(accepted), self._keys(rejected)

    def first_pass(
        self, targets: list[str], scored: Callable[[str], Iterable[Scored]] | None = None
    ) -> Contest:
        """`scored` gives a target's new pairs, if they are worked out elsewhere."""

        def propose(target: str) -> Iterator[Proposals]:
            """Accepted facts that the rules no longer give come last."""
            width, wanted = self.engine.graph.width, self._accepted.get(target, np.arange(0))
            for batch in (
                scored(target) if scored else self.engine.new_pairs(target, self.min_confidence, self.threads)
            ):
                proposed = self.reviewed(target, *batch)
                wanted = np.setdiff1d(wanted, proposed.keys(width)) if len(wanted) else wanted
                yield proposed
            if len(wanted):
                heads, tails = np.divmod(
                    np.setdiff1d(wanted, self.engine.known_pairs(target) @ np.array([width, 1])), width
                )
                if len(heads):
                    scores = self.engine.predictor(target).scores(heads, tails)
                    yield self.reviewed(target, heads, tails, scores, least=0.0)

        return Contest(self.engine, set(targets), propose)

    def reviewed(
        self, target: str, heads: Ints, tails: Ints, scores: Floats, least: float | None = None
    ) -> Proposals:
        """Without the rejected pairs. Rounding takes no confidence below `least`, by default the run's."""
        confidences = np.maximum(
            self.engine.confidences(target, scores), self.min_confidence if least is None else least
        )
        proposed = Proposals(heads, tails, scores, confidences, scores)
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
