"""Lists what is wrong in a graph, in the order in which a person should look, and under their earlier decisions."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kg_lnn._base.threads import map_in_threads
from kg_lnn._graph.names import Triple
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.audit.constraints import constraint_violations, shape_violations
from kg_lnn._inference.audit.merging import mark, merged
from kg_lnn._inference.audit.rules import rule_violations
from kg_lnn._inference.audit.suspicion import Suspicion
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.gauge import Gauge
from kg_lnn._inference.given import decided_facts
from kg_lnn._inference.proposing import Proposer
from kg_lnn._inference.results import Breach, Duplicate, Finding
from kg_lnn._inference.stream import FactStream
from kg_lnn._learning.graded.identity import IncomparableError
from kg_lnn._learning.graded.matcher import matcher_for
from kg_lnn._rules.model import LEARNED, CutOffs
from .decisions import CONFIRM, DISMISS, Review
from .duplicates import numbered

# Lower than for merging, since a person looks at each.
_SUSPECTED = CutOffs(probability=0.5)
# The odds of a pair are divided by this, since most look-alikes in a graph with few duplicates are different things.
_LOOK_ALIKES = 10
# After this many findings by one rule, a further one counts as half as likely. So does the second with one value.
_CROWD = 5


def check(engine: Engine, threads: int, review: Review) -> list[Finding]:
    """The new findings, the likeliest errors first, and then those that were confirmed or dismissed."""
    engine.graph.build_indexes()
    accepted, rejected = (
        set(decided_facts(engine.source, own)) for own in (review.accepted, review.rejected)
    )
    found = [*_violations(engine, threads), *_duplicates(engine, threads, accepted, rejected)]
    crowd, ranked = Counter[object](), []
    for one in sorted(found, key=lambda one: -one.severity):
        decision = _decision(one, review, accepted, rejected)
        values = [(decision, *fact[1:]) for fact in one.facts[:1] if isinstance(fact[2], ValueName)]
        odds = one.severity / (1 + crowd[decision, one.rule] / _CROWD + sum(crowd[value] for value in values))
        crowd.update([(decision, one.rule), *values])
        ranked.append(replace(one, severity=odds / (1 + odds), decision=decision))
    ranked.sort(key=lambda one: (one.decision, -one.severity))
    return [replace(one, severity=round(one.severity, 3)) for one in ranked]


def _decision(finding: Finding, review: Review, accepted: set[Triple], rejected: set[Triple]) -> str:
    """A decision on the finding itself comes before those on its facts. A further violation makes it new again."""
    if decision := min(review.findings.get(own, "") for own in finding.id.split()):
        return decision
    if finding.kind != "duplicate" and not (
        rejected.isdisjoint(finding.facts) and accepted.isdisjoint(finding.expected)
    ):
        return CONFIRM
    doubted = [finding.doubt] if finding.doubt else finding.facts if finding.kind != "missing" else ()
    is_true = (doubted and accepted.issuperset(doubted)) or (
        finding.expected and rejected.issuperset(finding.expected)
    )
    return DISMISS if is_true else ""


def _violations(engine: Engine, threads: int) -> Iterator[Finding]:
    suspicion, learned = Suspicion(engine, threads), engine.learned
    by_rules = map_in_threads(
        partial(rule_violations, engine, suspicion.classes.group), learned.relations, threads
    )
    found = [
        *constraint_violations(engine, suspicion),
        *shape_violations(engine),
        *suspicion.classes.violations(learned),
        *(one for own in by_rules for one in own),
    ]
    return map(_AsStored(engine), merged(found, suspicion))


class _AsStored:
    """Turns the undirected links of a finding the way that the source has them."""

    def __init__(self, engine: Engine) -> None:
        source, undirected = engine.source, engine.learned.undirected
        self._stored = set(
            source.without(set(source.relations).difference(undirected)).triples() if undirected else ()
        )

    def __call__(self, finding: Finding) -> Finding:
        facts = tuple(dict.fromkeys(map(self._turned, finding.facts)))
        return replace(finding, facts=facts, doubt=finding.doubt and self._turned(finding.doubt))

    def _turned(self, fact: Triple) -> Triple:
        return fact[::-1] if fact not in self._stored and fact[::-1] in self._stored else fact


def _duplicates(
    engine: Engine, threads: int, accepted: set[Triple], rejected: set[Triple]
) -> Iterator[Finding]:
    clusters: dict[int, list[Duplicate]] = {}
    with suppress(IncomparableError):
        matcher = matcher_for(engine.source, engine.graph, engine.learned, list(accepted), list(rejected))
        proposer = Proposer(matcher, Gauge(matcher, threads), _SUSPECTED, threads, rejected=list(rejected))
        for one in numbered(FactStream(proposer, list(matcher.learned.relations), 1, True), matcher.labels):
            clusters.setdefault(one.cluster, []).append(one)
    for pairs in clusters.values():
        best = max(pairs, key=lambda one: one.confidence)
        nodes = tuple(dict.fromkeys(node for one in pairs for node in (one.head, one.tail)))
        facts = tuple(dict.fromkeys(fact for one in pairs for fact in one.path or () if fact[0] in nodes))
        rule, odds = (
            (best.rule or "").partition(" <- ")[2],
            best.confidence / (1.01 - best.confidence) / _LOOK_ALIKES,
        )
        words = f"They are one thing with a probability of {best.confidence:.2f}: {best.reason}."
        reason = Breach(rule, words, LEARNED, 0, 0, nodes)
        yield Finding(
            "duplicate", odds, rule, facts, None, nodes, (), (reason,), mark([(node,) for node in nodes])
        )
