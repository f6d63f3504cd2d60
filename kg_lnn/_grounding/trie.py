"""Paths with their common prefixes shared."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._graph.steps import inverse

# Steps from X to Y. The empty path joins each node to itself.
Path: TypeAlias = tuple[int, ...]


class Trie(NamedTuple):
    """One entry for each distinct prefix, in depth-first order. Entry 0 is the empty prefix."""

    step: Ints
    depth: Ints
    parent: Ints
    after: Ints  # the first entry that does not extend this one
    path: Ints  # the path that ends here, or -1
    damped: bool = False  # whether walks are also weighed, as damping.py says


def reverse(path: Path) -> Path:
    return tuple(inverse(step) for step in reversed(path))


def build_trie(paths: Sequence[Path], *, damped: bool = False) -> Trie:
    """The paths must be distinct."""
    prefixes = sorted({(), *(path[: i + 1] for path in paths for i in range(len(path)))})
    entry = {prefix: i for i, prefix in enumerate(prefixes)}
    parent = [entry[prefix[:-1]] for prefix in prefixes]
    after = list(range(1, len(prefixes) + 1))
    for i in reversed(range(len(prefixes))):
        after[parent[i]] = max(after[parent[i]], after[i])
    ends_here = np.full(len(prefixes), -1, dtype=np.int32)
    ends_here[[entry[path] for path in paths]] = np.arange(len(paths))
    return Trie(
        step=np.array([prefix[-1] if prefix else -1 for prefix in prefixes], dtype=np.int32),
        depth=np.array([len(prefix) for prefix in prefixes], dtype=np.int32),
        parent=np.array(parent, dtype=np.int32),
        after=np.array(after, dtype=np.int32),
        path=ends_here,
        damped=damped,
    )


def path_entries(trie: Trie) -> Ints:
    """The entry at which each path ends."""
    entries = np.flatnonzero(trie.path >= 0)
    return entries[np.argsort(trie.path[entries])]
