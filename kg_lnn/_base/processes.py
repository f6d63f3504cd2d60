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
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from .errors import KgLnnError

_Result = TypeVar("_Result")
_LONGEST_WAIT = 3600  # seconds: the system refuses a wait of weeks
_is_allowed = False


def allow_forking() -> None:
    """Other systems' libraries do not survive a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def can_fork() -> bool:
    """Another thread might hold a lock, which the copy would wait for in vain."""
    return _is_allowed and threading.active_count() == 1


@contextmanager
def in_processes(
    work: Callable[[str], _Result], names: Sequence[str], workers: int, deadline: float
) -> Iterator[Generator[tuple[str, _Result], None, None]]:
    """Gives each name's result as it is finished, until `deadline` on the clock of `time.monotonic`.

    The workers share this process's memory, and are killed when the block ends. Each has a pipe of its own, since one
    that died while it wrote to a common pipe would block that for good.
    """
    context, processes = multiprocessing.get_context("fork"), dict[Connection, BaseProcess]()
    try:
        # The workers inherit the mask, so these are heard here alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        try:
            for _ in names[:workers]:
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(work, theirs))
                process.start()
                processes[ours] = process
                theirs.close()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield _results(list(processes), names, deadline)
    finally:
        for pipe, worker in processes.items():
            worker.kill()
            worker.join()
            pipe.close()


def _results(
    idle: list[Connection], names: Sequence[str], deadline: float
) -> Generator[tuple[str, Any], None, None]:
    waiting, running = list(reversed(names)), dict[Any, str]()
    while (waiting or running) and time.monotonic() < deadline:
        try:
            while waiting and idle:
                idle[-1].send(waiting[-1])
                running[idle.pop()] = waiting.pop()
            done: list[Any] = wait(list(running), min(deadline - time.monotonic(), _LONGEST_WAIT))
            if not done:
                continue
            result = done[0].recv()
        except (EOFError, OSError):
            raise KgLnnError(
                "a worker process was killed, perhaps for lack of memory; fewer threads need less"
            ) from None
        if isinstance(result, Exception):
            raise result
        idle.append(done[0])
        yield running.pop(done[0]), result


def _serve(work: Callable[[str], Any], pipe: Connection) -> None:
    # Collecting the parent's objects would copy their pages, and close its connections.
    gc.freeze()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        name = pipe.recv()
        try:
            result = work(name)
        except Exception as error:
            error.add_note(traceback.format_exc())
            result = error
        pipe.send(result)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
