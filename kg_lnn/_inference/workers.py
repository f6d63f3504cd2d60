"""Takes censuses and scores pairs on a Ray cluster. Rivals may be of several relations, so the driver settles them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from kg_lnn._base.cluster import map_on_cluster
from kg_lnn._base.device_names import means_gpu
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._rules.model import Learned
from .census import Census, take_census
from .engine import Engine
from .proposing import Proposer
from .terms import Scored


class Workers:
    def __init__(self, address: str, device: str) -> None:
        self._address, self._device = address, device

    def censuses(self, engine: Engine, targets: list[str]) -> list[Census]:
        return [census for _, census in self._map(engine, take_census, targets)]

    def scored(self, proposer: Proposer, targets: list[str]) -> Callable[[str], list[Scored]]:
        arrived = dict[str, list[Scored]]()

        @cache
        def results() -> Iterator[tuple[str, list[Scored]]]:
            cutoffs = {name: proposer.cutoff(name) for name in targets}
            return self._map(proposer.engine, partial(_scored, cutoffs), targets)

        def scored(target: str) -> list[Scored]:
            while target not in arrived:
                arrived.update([next(results())])
            return arrived.pop(target)

        return scored

    def _map(self, engine: Engine, work: Callable[[Engine, str], Any], targets: list[str]) -> Iterator[Any]:
        engine.graph.build_indexes()
        prepare = partial(_engine_on, self._device, engine.learned, engine.source, engine.graph)
        return map_on_cluster(
            self._address, prepare, work, targets, ordered=True, gpu=means_gpu(self._device)
        )


def _engine_on(device: str, learned: Learned, source: IndexedGraph, graph: IndexedGraph) -> Engine:
    return Engine(learned, source, graph).on(device)


def _scored(cutoffs: dict[str, float], engine: Engine, target: str) -> list[Scored]:
    return list(engine.new_pairs(target, cutoffs[target], 1))
