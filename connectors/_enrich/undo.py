"""Takes a job's facts out of a database again."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import command
from kg_lnn._graph.marks import DEFAULT_OWNER
from kg_lnn._graph.origin import DEFAULT_TIMEOUT, DEFAULT_WAIT
from kg_lnn.connectors._changes import JobRecord
from kg_lnn.connectors._stores import StoreOptions
from . import guards
from .summary import described
from .turns import turn

if TYPE_CHECKING:
    from neo4j import Driver


def undo(
    store: str | Driver,
    *,
    write: bool = False,
    owner: str = DEFAULT_OWNER,
    run: str | None = None,
    database: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    update_url: str | None = None,
    wait: float = DEFAULT_WAIT,
) -> dict[str, Any]:
    """Removes the facts that a job wrote, its decisions and its guards, or the facts that one of its runs created.

    A fact that a person has edited loses only its marks. Returns a summary with the count `retracted`, the `edited`
    facts, and under `runs` what each owner's runs held before. Without `write` nothing changes. The other arguments
    are those of `enrich`.

    Raises:
        KgLnnError: The database fails, another run holds the job, or the job has no fact from that run.
    """
    options, kept = StoreOptions(database=database, timeout=timeout, update_url=update_url), guards.Guards()
    with turn(store, options, owner, write, wait) as (opened, _):
        runs, record = opened.runs(), opened.record(owner)
        if run is not None and run not in runs.get(owner, {}):
            raise KgLnnError(
                f"the job {owner!r} has no fact from run {run!r}; {command('undo')} lists the runs"
            )
        with suppress(KgLnnError):  # They only help to name the edited facts.
            kept = guards.parsed(record.guards, set(), opened.name)
        own = {name: count for name, count in runs.get(owner, {}).items() if run in (None, name)}
        edited = opened.edited(owner, guards.guarded_options(options, kept, store))
        edited = [old for old in edited if run in (None, old.run)]
        if write:
            opened.remove(owner, run)
        # Last, so that a job whose undoing fails half-way still has its guards.
        if write and run is None and record != JobRecord():
            opened.remember(owner, JobRecord())
    return {
        "written": write,
        "owner": owner,
        "run": run,
        "retracted": sum(own.values()) - sum(old.run in own for old in edited),
        "edited": described(old.fact for old in edited),
        "decisions": len(record.decisions) if run is None else 0,
        "guards": guards.options_in(kept) if run is None else {},
        "runs": runs,
    }
