"""Forked worker processes, for work in which threads would mostly wait for Python's lock.

A fork copies whatever the program around us holds, such as locks and GPU state. So only the command line, which owns
its process, allows it.
"""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from .errors import KgLnnError

_Result = TypeVar("_Result")
_is_allowed = False
_work: Callable[[str], Any]


def allow_forking() -> None:
    """Other systems' libraries do not survive a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def can_fork() -> bool:
    """Another thread might hold a lock, which the copy would wait for in vain."""
    return _is_allowed and threading.active_count() == 1


@contextmanager
def in_processes(
    work: Callable[[str], _Result], names: Sequence[str], workers: int
) -> Iterator[dict[Future[_Result], str]]:
    """Starts on the names in order. The workers share this process's memory, and are killed when the block ends."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (work,))
    try:
        # The workers inherit the mask, so Ctrl-C is heard here alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            futures = {pool.submit(_run, name): name for name in names}
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield futures
    except BrokenProcessPool:
        raise KgLnnError("a worker process was killed, perhaps for lack of memory; fewer threads need less") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown()


def _begin(work: Callable[[str], Any]) -> None:
    global _work
    _work = work
    # Collecting the parent's objects would copy their pages, and close its connections.
    gc.freeze()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run(name: str) -> Any:
    return _work(name)
