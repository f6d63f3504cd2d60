"""Lists what is wrong in a graph: contradictions, and suspected duplicates."""

from contextlib import suppress

from kg_lnn._inference.checking import contradictions
from kg_lnn._inference.engine import Engine
from kg_lnn._inference.gauge import Gauge
from kg_lnn._inference.proposing import Proposer
from kg_lnn._inference.results import Duplicate, Finding
from kg_lnn._inference.stream import FactStream
from kg_lnn._learning.graded.identity import IncomparableError
from kg_lnn._learning.graded.matcher import matcher_for
from kg_lnn._rules.model import CutOffs
from .decisions import Review
from .duplicates import numbered

# Lower than for merging, since a person looks at each.
_SUSPECTED = CutOffs(probability=0.5)


def check(engine: Engine, threads: int, review: Review) -> list[Finding]:
    """The worst first."""
    clusters: dict[int, list[Duplicate]] = {}
    with suppress(IncomparableError):
        matcher = matcher_for(engine.source, engine.graph, engine.learned, review.accepted, review.rejected)
        proposer = Proposer(matcher, Gauge(matcher, threads), _SUSPECTED, threads, rejected=review.rejected)
        for one in numbered(FactStream(proposer, list(matcher.learned.relations), 1, True), matcher.labels):
            clusters.setdefault(one.cluster, []).append(one)
    return sorted(
        [*contradictions(engine, threads), *map(_finding, clusters.values())], key=lambda one: -one.severity
    )


def _finding(pairs: list[Duplicate]) -> Finding:
    best = max(pairs, key=lambda one: one.confidence)
    nodes = tuple(dict.fromkeys(node for one in pairs for node in (one.head, one.tail)))
    facts = tuple(dict.fromkeys(fact for one in pairs for fact in one.path or () if fact[0] in nodes))
    return Finding("duplicate", best.confidence, (best.rule or "").partition(" <- ")[2], facts, None, nodes)
