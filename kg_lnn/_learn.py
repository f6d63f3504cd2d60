"""The entry to learning: checks the request before anything slow starts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ._errors import KgLnnError
from ._learned import Learned, Settings, predicates_in
from ._model import Model
from ._names import as_names
from ._threads import thread_count

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

    from ._graph import Graph

LONGEST_PATH = 6


def learn(
    graph: Graph | HeteroData,
    *,
    targets: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] = (),
    max_length: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
) -> Model:
    """Learns weighted rules from the graph alone.

    Args:
        graph: The known facts.
        targets: The relations to learn rules for. By default, all.
        exclude: Relations to ignore altogether, now and whenever the model is applied.
        max_length: The most steps in a path, up to 6. By default paths are as long as the work allows.
        seed: On one machine's CPU, the same facts and seed give the same model.
        threads: By default, one for each core. The model does not depend on it.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.

    Raises:
        KgLnnError: A relation is unknown, an argument is out of range, or the device is missing.
    """
    from ._graph import indexed

    source = indexed(graph)
    max_length = LONGEST_PATH if max_length is None else max_length
    if not 1 <= max_length <= LONGEST_PATH:
        raise KgLnnError(f"max_length must be between 1 and {LONGEST_PATH}, not {max_length}")
    if not 0 <= seed < 2**32:
        raise KgLnnError(f"seed must be between 0 and {2**32 - 1}, not {seed}")
    workers = thread_count(threads)
    excluded = sorted({source.relation_directory.require(name) for name in as_names(exclude)})
    if targets is None:
        wanted = set(source.relations) - set(excluded)
    else:
        wanted = {source.relation_directory.require(name) for name in as_names(targets)}
    if clash := wanted.intersection(excluded):
        raise KgLnnError(f"relation {min(clash)!r} is both a target and excluded")
    if not wanted:
        raise KgLnnError("no relation is left to learn")

    from ._devices import choose_device
    from ._learning.learner import learn_path_rules

    relations = learn_path_rules(
        source.without_relations(excluded),
        sorted(wanted),
        max_length=max_length,
        seed=seed,
        threads=workers,
        device=choose_device(device),
    )
    vocabulary = source.vocabulary.restricted_to(predicates_in(relations))
    return Model(Learned(Settings(max_length, seed, tuple(excluded)), vocabulary, relations, source.origin))
