"""Explains one fact: what the rules say for it, what the constraints say against it, and what it rests on."""

from typing import NamedTuple

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.names import Triple
from kg_lnn._grounding.bodies import known_pairs
from kg_lnn._rules.model import CutOffs
from kg_lnn._rules.tree import Head, RelationHead, head_of
from .bounds import objections
from .engine import Engine
from .gauge import Gauge
from .given import pairs_by_head
from .passes import Passes
from .proposing import Proposer
from .results import Explanation, Fact
from .scoring import of_learned_relations


class _Located(NamedTuple):
    head: Head
    pair: Ints
    is_known: bool


class Explainer:
    """Keeps the first pass of a run on defaults, whose facts are the rivals, for any number of questions."""

    def __init__(self, engine: Engine, threads: int) -> None:
        self.engine, self._threads = engine, threads
        self._first = self._run(engine)

    def bounds(self, fact: Triple | Fact) -> tuple[float, float]:
        """A relation that has constraints but was not learned has bounds too."""
        engine, triple = self.engine, self._matched(fact)
        if (head := head_of(triple)).name in engine.learned.relations:
            return self.explain(triple, 1, 1).bounds
        engine.graph.relation_directory.require(head.name)
        at = _locate(engine, triple)
        return float(at.is_known), float(not objections(engine, self._first.contest, *at))

    def explain(self, fact: Triple | Fact, most_paths: int, passes: int) -> Explanation:
        (triple,) = of_learned_relations(self.engine, [self._matched(fact)])
        engine = self.engine.knowing([triple])
        run = self._first if engine is self.engine and passes == 1 else self._run(engine)
        head, pair, is_known = _locate(engine, triple)
        for _ in run.run(passes) if passes > 1 and not is_known else ():
            if triple in run.inferred:
                break
        engine, predictor = run.engine, run.engine.predictor(head.name)
        heads, tails = pair[:, None]
        (scored,) = engine.facts(head.name, heads, tails, predictor.answers(heads, tails))
        bias, rules, unmet = predictor.breakdown(int(pair[0]), int(pair[1]), most_paths)
        confidence = run.inferred.get(triple, scored).confidence
        probability = run.inferred.get(triple, scored).probability
        if probability is None and not is_known:
            probability = float(
                run.proposer.gauge.probabilities(head.name, heads, tails, np.array([scored.score]))[0]
            )
        against = objections(engine, run.contest, head, pair, is_known)
        paths = [step for rule in rules for path in rule.paths for step in path]
        chain = run.chain(paths)
        shown = [
            triple,
            *paths,
            *(step for one in chain for step in one.path or ()),
            *(step for one in against for step in one.facts),
        ]
        is_ranked = bool(predictor.is_ranked(np.array(scored.score)))
        is_supported = not is_ranked and any(rule.contribution > 0 and rule.paths for rule in rules)
        return Explanation(
            *triple,
            confidence=confidence,
            score=scored.score,
            known=is_known,
            bias=bias,
            rules=tuple(rules),
            unmet=tuple(unmet),
            _labels={
                name: self.engine.labels[name]
                for step in shown
                for name in step
                if name in self.engine.labels
            },
            bounds=(
                1.0 if is_known else confidence * is_supported,
                min((one.upper for one in against), default=1.0),
            ),
            objections=tuple(against),
            chain=tuple(chain),
            probability=probability,
            ranked=is_ranked,
        )

    def _matched(self, fact: Triple | Fact) -> Triple:
        matched = self.engine.matched([fact], entities=False, relations=False)
        if not matched:
            raise KgLnnError("the model was not learned for that class or property")
        (triple,) = matched
        for node in triple[::2] if isinstance(head_of(triple), RelationHead) else triple[:1]:
            self.engine.source.entity_directory.require(node)
        return triple

    def _run(self, engine: Engine) -> Passes:
        proposer = Proposer(engine, Gauge(engine, self._threads), CutOffs.given(), self._threads)
        return Passes(proposer, list(engine.learned.relations))


def _locate(engine: Engine, triple: Triple) -> _Located:
    ((head, (_, (pair,))),) = pairs_by_head(engine.graph, [triple]).items()
    return _Located(head, pair, bool((known_pairs(engine.graph, head) == pair).all(axis=1).any()))
