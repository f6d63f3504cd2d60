"""Streams a model's new facts."""

from collections.abc import Callable, Container, Generator, Iterator
from functools import partial

from kg_lnn._base.device_names import means_gpu
from kg_lnn._base.progress import track
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Triple
from kg_lnn._rules.model import Learned
from .engine import Engine
from .passes import Passes
from .proposing import Proposer, Scored
from .results import Fact, Support

_FACTS_AT_ONCE = 50_000


class FactStream(Iterator[Fact]):
    """New facts. Once all are read, `withheld` is the number of others that the constraints kept out.

    If a precision was asked for, `support` is what the sample showed.
    """

    def __init__(
        self,
        proposer: Proposer,
        targets: list[str],
        passes: int,
        explain: bool,
        ray: str | None,
        ray_device: str = "auto",
    ) -> None:
        self.withheld, self._targets = 0, targets
        self.support: Support | None = None
        self._facts = self._stream(
            Passes(proposer, targets, _on_cluster(proposer, targets, ray, ray_device) if ray else None),
            passes,
            explain,
        )

    def __next__(self) -> Fact:
        return next(self._facts)

    def _restrict(self, facts: Container[Triple], support: Support) -> None:
        self._facts = (fact for fact in self._facts if (fact.head, fact.relation, fact.tail) in facts)
        self.support = support

    def close(self) -> None:
        self._facts.close()

    def _stream(self, run: Passes, passes: int, explain: bool) -> Generator[Fact, None, None]:
        yield from self._one_pass(run, explain) if passes == 1 else run.facts(passes, explain=explain)
        self.withheld = run.withheld()

    def _one_pass(self, run: Passes, explain: bool) -> Iterator[Fact]:
        with track("Inferring", len(run.targets)) as advance:
            for target in run.targets:
                for batch in run.contest.allowed(target):
                    for first in range(0, len(batch.heads), _FACTS_AT_ONCE):
                        part = batch.take(slice(first, first + _FACTS_AT_ONCE))
                        yield from run.engine.facts(
                            target, *part[:3], confidences=part.confidences, explain=explain
                        )
                advance(1)


def _on_cluster(
    proposer: Proposer, targets: list[str], address: str, device: str
) -> Callable[[str], list[Scored]]:
    """The workers score the pairs. Rivals may be of several relations, so the driver settles them."""
    from kg_lnn._base.cluster import map_on_cluster

    engine, arrived = proposer.engine, dict[str, list[Scored]]()
    engine.graph.build_indexes()
    prepare = partial(_engine_on, device, engine.learned, engine.source, engine.graph)
    results = map_on_cluster(
        address,
        prepare,
        partial(_scored, proposer.min_confidence),
        targets,
        ordered=True,
        gpu=means_gpu(device),
    )

    def scored(target: str) -> list[Scored]:
        while target not in arrived:
            arrived.update([next(results)])
        return arrived.pop(target)

    return scored


def _engine_on(device: str, learned: Learned, source: IndexedGraph, graph: IndexedGraph) -> Engine:
    return Engine(learned, source, graph).on(device)


def _scored(min_confidence: float, engine: Engine, target: str) -> list[Scored]:
    return list(engine.new_pairs(target, min_confidence, 1))
