"""Opens a database for one run of a job, which has the job to itself if it writes."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

from kg_lnn._base.errors import KgLnnError
from kg_lnn.connectors._databases import open_store
from kg_lnn.connectors._lease import holding
from kg_lnn.connectors._stores import Store, StoreOptions

_LONGEST_OWNER = 200


@contextmanager
def turn(
    store: object, options: StoreOptions, owner: str, write: bool, wait: float
) -> Iterator[tuple[Store, str]]:
    """The store, and the run's id."""
    if not (0 < len(owner) <= _LONGEST_OWNER and owner.isprintable()):
        raise KgLnnError(f"an owner's name must have 1 to {_LONGEST_OWNER} printable characters")
    if not (isinstance(wait, int | float) and wait >= 0):
        raise KgLnnError(f"wait must be a number of seconds, not {wait!r}")
    options.check_use([store])
    run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
    with (
        open_store(store, options) as opened,
        holding(opened.claim(owner, run), owner, run, wait) if write else nullcontext(),
    ):
        yield opened, run
