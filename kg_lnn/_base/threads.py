"""Ordered, lazy mapping over threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from .errors import KgLnnError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_of_thread = threading.local()


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise KgLnnError(f"threads must be at least 1, not {threads}")
    return threads


def scratch(make: Callable[..., _Result], *sizes: int) -> _Result:
    """The calling thread's `make(*sizes)`, which it keeps while it asks for the same sizes.

    A kernel's scratch arrays are as long as the graph. Making them for each call would cost more than a small job.
    """
    kept: dict[Callable[..., _Result], tuple[tuple[int, ...], _Result]] = vars(_of_thread).setdefault(
        "kept", {}
    )
    if make not in kept or kept[make][0] != sizes:
        kept[make] = sizes, make(*sizes)
    return kept[make][1]


def map_in_threads(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """Works only a few items ahead of the consumer, so that results do not pile up in memory."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[_Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) >= 8 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
