"""Forked worker processes, for work in which threads would mostly wait for Python's lock.

A fork copies whatever the program around us holds, such as locks and GPU state. So only the command line, which owns
its process, allows it.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from .errors import KgLnnError

_Result = TypeVar("_Result")
_LONGEST_WAIT = 3600  # seconds: the system refuses a wait of weeks
_is_allowed = False


class Bystander(threading.Thread):
    """A thread that takes no lock which a worker could need."""


def allow_forking() -> None:
    """Other systems' libraries do not survive a fork."""
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def can_fork() -> bool:
    """Another thread might hold a lock, which the copy would wait for in vain."""
    return _is_allowed and sum(not isinstance(one, Bystander) for one in threading.enumerate()) == 1


@contextmanager
def in_processes(
    work: Callable[[str], _Result], names: Sequence[str], workers: int, deadline: float
) -> Iterator[Generator[tuple[str, _Result], None, None]]:
    """Gives each name's result as it is finished, until `deadline` on the clock of `time.monotonic`.

    The workers share this process's memory, and are killed when the block ends. Each has a pipe of its own, since one
    that died while it wrote to a common pipe would block that for good.
    """
    with ExitStack() as stack:
        pipes = []
        for _ in names[:workers]:
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                stack.enter_context(meanwhile(partial(_serve, work, theirs)))
            pipes.append(stack.enter_context(ours))
        yield _results(pipes, names, deadline)


@contextmanager
def meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Runs `work` in a fork, which is killed when the block or this process ends."""
    process = multiprocessing.get_context("fork").Process(target=_run, args=(work,))
    # The fork inherits the mask, so these are heard here alone.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    try:
        try:
            process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield
    finally:
        if process.pid:
            process.kill()
            process.join()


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


def _run(work: Callable[[], None]) -> None:
    # Collecting the parent's objects would copy their pages, and close its connections.
    gc.freeze()
    logging.getLogger("kg_lnn.progress").disabled = True
    threading.Thread(target=_end_with_parent, daemon=True).start()
    work()


def _serve(work: Callable[[str], Any], pipe: Connection) -> None:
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
