"""Lets the runs of one job take turns, on any store that shows each run what the others have committed.

A run stakes a claim and then looks for other claims. Of two that do so at once, at least one sees the other, and steps
back. A claim lapses unless it is renewed, by the server's clock, and the next run then removes it. Every write asks for
its own claim, so a run that was only slow cannot go on after that.
"""

import logging
import os
import random
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Protocol

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option

_log = logging.getLogger("kg_lnn")
SECONDS_TO_LAPSE = 30.0
_RENEWALS_IN_THAT_TIME, _LOOKS_IN_THAT_TIME = 6, 30


class Claim(Protocol):
    """One run's claim on one job."""

    def rivals(self, seconds: float) -> list[str]:
        """Who holds the job's other claims, once those that were not renewed for so long are removed."""

    def stake(self, holder: str) -> None: ...

    def renew(self) -> None:
        """It never brings back a claim that was removed."""

    def withdraw(self) -> None: ...


class LostLeaseError(KgLnnError):
    def __init__(self) -> None:
        super().__init__(
            "this run was silent for too long and lost the job's lease, so it writes no more; "
            "it is safe to run the command again"
        )


@contextmanager
def holding(claim: Claim, owner: str, run: str, wait: float) -> Iterator[None]:
    """Raises KgLnnError if another run still holds the job after `wait` seconds."""
    done = threading.Event()

    def keep() -> None:
        while not done.wait(SECONDS_TO_LAPSE / _RENEWALS_IN_THAT_TIME):
            with suppress(Exception):  # The run's own requests will tell of a server that stays away.
                claim.renew()

    _take(claim, owner, f"run {run} (process {os.getpid()} on {socket.gethostname()})", wait)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        with suppress(Exception):  # It will lapse.
            claim.withdraw()
        keeper.join(SECONDS_TO_LAPSE / _RENEWALS_IN_THAT_TIME)


def _take(claim: Claim, owner: str, holder: str, wait: float) -> None:
    deadline, told = monotonic() + wait, ""
    while True:
        if not (rivals := claim.rivals(SECONDS_TO_LAPSE)):
            claim.stake(holder)
            if not claim.rivals(SECONDS_TO_LAPSE):
                return
            claim.withdraw()
        elif monotonic() >= deadline:
            raise KgLnnError(
                f"the job {owner!r} is held by {rivals[0]}, so nothing was written. Give a longer {option('wait')}; "
                f"the lease of a run that was killed ends after {SECONDS_TO_LAPSE:g} s"
            )
        elif rivals[0] != told:
            _log.warning("waiting for the job %r, which is held by %s", owner, told := rivals[0])
        sleep(random.SystemRandom().uniform(0, 2 * SECONDS_TO_LAPSE / _LOOKS_IN_THAT_TIME))
