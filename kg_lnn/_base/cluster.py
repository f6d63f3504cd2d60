"""Spreads relations over a Ray cluster. Each task is one relation, and Ray runs it again if its worker dies."""

import logging
import math
import socket
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .errors import KgLnnError

_Result = TypeVar("_Result")
_State = TypeVar("_State")
_RETRIES = 5

_prepared: dict[str, Any] = {}


def map_on_cluster(
    address: str,
    prepare: Callable[[], _State],
    work: Callable[[_State, str], _Result],
    names: Sequence[str],
    *,
    ordered: bool,
    gpu: bool = False,
    deadline: float = math.inf,
) -> Generator[tuple[str, _Result], None, None]:
    """`prepare` goes through the object store, where the workers of one node share its arrays.

    Each worker calls it once. Results that must be `ordered` are worked out only a few ahead of the consumer.
    """
    with _connected(address) as ray:
        resources = ray.cluster_resources()
        if gpu and not resources.get("GPU"):
            raise KgLnnError("device 'cuda' was asked for, but the Ray cluster has no GPU")
        task = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=_RETRIES, max_calls=0)(_run)
        # Inside a list, Ray passes the reference itself, so a worker that is prepared fetches nothing.
        shared, waiting, running = [ray.put(prepare)], list(reversed(names)), dict[Any, str]()
        ahead = 2 * max(1, int(resources.get("CPU", 1))) if ordered else len(names)
        try:
            while waiting or running:
                while waiting and len(running) < ahead:
                    running[task.remote(shared, work, waiting[-1])] = waiting[-1]
                    waiting.pop()
                left = None if deadline == math.inf else max(0.0, deadline - time.monotonic())
                done, _ = ray.wait(list(running)[: 1 if ordered else None], timeout=left)
                if not done:
                    return
                yield running.pop(done[0]), ray.get(done[0])
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, KgLnnError):
                raise cause from None
            raise KgLnnError(f"the Ray cluster failed: {str(cause).strip().splitlines()[0]}") from error
        finally:
            for unfinished in running:
                ray.cancel(unfinished, force=True)


def _run(shared: list[Any], work: Callable[[Any, str], _Result], name: str) -> _Result:
    import ray

    key = shared[0].hex()
    if key not in _prepared:
        _prepared.clear()
        _prepared[key] = ray.get(shared[0])()
    return work(_prepared[key], name)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A connection that the caller already has is used, and left open."""
    try:
        import ray
    except ImportError as error:
        raise KgLnnError(
            "a Ray cluster needs the extra `ray`: run `pip install '.[ray]'` in kg-lnn's folder"
        ) from error
    if ray.is_initialized():
        yield ray
        return
    _check_reachable(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise KgLnnError(
            f"cannot connect to Ray at {address}: {str(error).strip().splitlines()[0]}"
        ) from error
    try:
        yield ray
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if address == "auto":
        return
    if not host or not port.isdecimal() or int(port) > 65535:
        raise KgLnnError(f"a Ray address is HOST:PORT, ray://HOST:PORT or 'auto', not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise KgLnnError(f"cannot connect to Ray at {address}: {error.strerror or error}") from error
