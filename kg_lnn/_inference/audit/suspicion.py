"""How much the rest of the graph speaks against each of some stored facts."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from kg_lnn._base.arrays import Floats, Ints
from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.names import TYPE_RELATION, Triple
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.queries import hiding
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.given import pairs_by_head
from kg_lnn._rules.model import DEFAULT_MIN_CONFIDENCE
from kg_lnn._rules.tree import Head, RelationHead
from .classes import ClassFit

_FACTS_COMPARED = 200
LEAST, MOST = 0.05, 1000.0


class Suspicion:
    def __init__(self, engine: Engine, threads: int) -> None:
        self._engine, self._threads = engine, threads

    @cached_property
    def classes(self) -> ClassFit:
        return ClassFit(self._engine.graph)

    def of(self, facts: Collection[Triple]) -> dict[Triple, float]:
        """A factor on the odds that each is wrong, which is 1 where nothing is known. A fact is hidden for this.

        The target's rules lower it by their confidence, and its rankings or the fit of a class move it either way.
        """
        factors = dict.fromkeys(facts, 1.0)
        for fact in (fact for fact in factors if fact[1] == TYPE_RELATION):
            factors[fact] = float(
                np.exp(np.clip(self.classes.against(fact[0], str(fact[2]))[0] / 2, -20, 20))
            )
        listed, groups = list(factors), self._by_target(list(factors))

        def judged(head: Head) -> Floats:
            return (1 + LEAST - self._confidences(head, groups[head][1])) * self._surprise(
                head, groups[head][1]
            )

        for head, own in zip(groups, map_in_threads(judged, groups, self._threads), strict=True):
            for i, factor in zip(groups[head][0].tolist(), own.tolist(), strict=True):
                factors[listed[i]] *= factor
        return {fact: min(max(factor, LEAST), MOST) for fact, factor in factors.items()}

    def vouched(self, violations: Sequence[Sequence[Triple]], *, without_rules: bool = True) -> list[bool]:
        """Whether the rules support all the facts of each. A link that is stored both ways does not support itself.

        `without_rules` is the answer for a fact that no rule can judge.
        """
        facts, engine, supported = [fact for own in violations for fact in own], self._engine, set[Triple]()
        supported.update(facts * without_rules)
        for head, (positions, pairs) in self._by_target(facts).items():
            supported.difference_update(facts[i] for i in positions)
            is_supported = self._confidences(head, pairs) >= DEFAULT_MIN_CONFIDENCE
            if isinstance(head, RelationHead) and head.name not in engine.learned.undirected:
                reverse = [step_of(engine.graph.relation_ids[head.name], True)]
                is_supported &= (
                    hiding(engine.graph.adjacency, pairs[:, 0], pairs[:, 1], reverse).hidden[:, 0] < 0
                )
            supported.update(facts[i] for i in positions[is_supported])
        return list(map(supported.issuperset, violations))

    def _by_target(self, facts: Sequence[Triple]) -> dict[Head, tuple[Ints, Ints]]:
        groups, learned = pairs_by_head(self._engine.graph, facts), self._engine.learned
        return {
            head: own
            for head, own in groups.items()
            if learned.heads.get(head.name) == head and not learned.relations[head.name].no_rule
        }

    def _confidences(self, head: Head, pairs: Ints) -> Floats:
        return self._engine.confidences(head.name, self._engine.predictor(head.name).scores(*pairs.T))

    def _surprise(self, head: Head, pairs: Ints) -> Floats:
        """The root of how much likelier the rankings' view of each pair is for a false fact than for a typical one."""
        predictor, known = self._engine.predictor(head.name), self._engine.known_pairs(head.name)
        sample, own = (
            np.exp(-predictor.log_odds(*its.T).clip(-40, 40) / 2)
            for its in (known[:: 1 + len(known) // _FACTS_COMPARED], pairs)
        )
        return np.asarray(own / sample.mean())
