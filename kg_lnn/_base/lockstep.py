"""Lets threads that each run one task pool their requests to a device.

A *member* works on the host until it calls `together`. Once every member has done so or has finished, the requests for
one service are carried out as one batch. So which requests share a batch depends on neither timing nor thread count.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

_Asked = TypeVar("_Asked")
_Result = TypeVar("_Result")
_of_thread = threading.local()


class Rank(IntEnum):
    """Lower ranks are served first, so members that need more rounds of those catch up with the others."""

    DRAWS = 0
    WALKS = 1
    CONSTANTS = 2
    FITS = 3
    MATCH_PAIRS = 4
    MATCH_COUNTS = 5


class _Request(NamedTuple):
    rank: Rank
    member: int
    service: Callable[[list[Any]], Sequence[Any]]
    asked: Any
    answer: Future[Any]


def together(service: Callable[[list[_Asked]], Sequence[_Result]], asked: _Asked, rank: Rank) -> _Result:
    """The answer to one request, of those that `service` gives for a batch. Outside a group, it is a batch by itself.

    The caller must hold no lock that another member needs.

    Raises:
        CancelledError: The group was closed.
    """
    if (place := getattr(_of_thread, "place", None)) is None:
        return service([asked])[0]
    group, member = place
    answer: Future[_Result] = Future()
    group._wait_for(_Request(rank, member, service, asked, answer))
    return answer.result()


class Group:
    """Each member needs a thread of its own, but at most `threads` of them work at once."""

    def __init__(self, members: int, threads: int) -> None:
        self._live, self._turns, self._is_closed = members, threading.Semaphore(threads), False
        self._changed, self._waiting = threading.Condition(), dict[int, _Request]()

    def run(self, member: int, task: Callable[[], _Result]) -> _Result:
        _of_thread.place = self, member
        try:
            with self._turns:
                self._check_open()
                return task()
        finally:
            _of_thread.place = None
            with self._changed:
                self._live -= 1
                self._changed.notify_all()

    def close(self) -> None:
        """Cancels every member that waits, for its turn or for the others, now or later."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _check_open(self) -> None:
        if self._is_closed:
            raise CancelledError

    def _wait_for(self, own: _Request) -> None:
        self._turns.release()
        try:
            if batch := self._batch_led_by(own):
                self._serve(batch)
        finally:
            self._turns.acquire()
        self._check_open()

    def _batch_led_by(self, own: _Request) -> list[_Request]:
        """Waits until it is this request's turn. The batch is empty if another member has carried it out."""
        with self._changed:
            self._waiting[own.member] = own
            if self._leader() is not None:
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_closed or own.answer.done() or self._leader() is own)
            if self._is_closed or own.answer.done():
                return []
            members = sorted(i for i, one in self._waiting.items() if one.service == own.service)
            return [self._waiting.pop(i) for i in members]

    def _leader(self) -> _Request | None:
        if len(self._waiting) < self._live:
            return None
        return min(self._waiting.values(), key=lambda one: (one.rank, one.member))

    def _serve(self, batch: list[_Request]) -> None:
        try:
            answers = list(zip(batch, batch[0].service([one.asked for one in batch]), strict=True))
        except BaseException as error:
            for one in batch:
                one.answer.set_exception(error)
        else:
            for one, answer in answers:
                one.answer.set_result(answer)
        with self._changed:
            self._changed.notify_all()
