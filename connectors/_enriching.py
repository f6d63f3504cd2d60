"""Keeps a database's inferred facts in step with its own, and takes them out again."""

from __future__ import annotations

import logging
import secrets
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from .._builder import GraphBuilder
from .._errors import KgLnnError
from .._files import PathLike
from .._graph import Graph
from .._marks import DEFAULT_OWNER
from .._model import DEFAULT_MIN_CONFIDENCE, Model
from .._names import as_names
from .._origin import DEFAULT_TIMEOUT
from .._plan import Plan, make_plan
from ._job import CHANGES, Job
from ._stores import Keys, Names, StoreOptions, open_store, store_options

if TYPE_CHECKING:
    from neo4j import Driver

_log = logging.getLogger("kg_lnn")
_LONGEST_OWNER = 200


@dataclass(frozen=True)
class Consent:
    """What the user lets a run do to a database."""

    owner: str
    write: bool
    skip_unkeyed: bool
    allow_mass_retraction: bool

    def objections(self, plan: Plan, skipped: Counter[str]) -> list[str]:
        objections = []
        flawed = [
            f"a {flaw} key ({skipped[f'{flaw}_key']:,})"
            for flaw in ("missing", "duplicate")
            if skipped[f"{flaw}_key"]
        ]
        if flawed and not self.skip_unkeyed:
            objections.append(
                f"some inferred facts are about nodes with {' or '.join(flawed)}: mend the keys, or give --skip-unkeyed"
            )
        if plan.is_mass_retraction and not self.allow_mass_retraction:
            held = len(plan.retracted) + len(plan.updated) + len(plan.unchanged)
            objections.append(
                f"this would retract {len(plan.retracted):,} of the job's {held:,} facts, "
                "which needs --allow-mass-retraction"
            )
        return objections


def enrich(
    store: str | Driver,
    model: Model | None = None,
    *,
    write: bool = False,
    owner: str = DEFAULT_OWNER,
    targets: Names | None = None,
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    review: PathLike | None = None,
    min_mrr: float | None = None,
    max_per_node: int | None = None,
    max_total: int | None = None,
    same_type: bool = False,
    skip_unkeyed: bool = False,
    allow_mass_retraction: bool = False,
    show: int = 10,
    threads: int | None = None,
    database: str | None = None,
    keys: Keys = (),
    types: Names = (),
    labels: Names = (),
    truth_property: str | None = None,
    graphs: Names = (),
    lenient: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    update_url: str | None = None,
) -> dict[str, Any]:
    """Makes a job's facts in a database equal to what follows from the database's own.

    Returns a summary with the counts `added`, `updated` and `retracted`. The arguments from `database` to
    `timeout` are those of `read`, and by default as they were when the model was learned.

    Args:
        store: A Neo4j URI or driver, or the URL of a SPARQL endpoint.
        model: By default, one is learned now.
        write: Without it nothing changes, and the summary says what would.
        owner: The job's name. Jobs leave each other's facts alone.
        targets: Only these relations. The job's facts of other relations stay.
        min_confidence: Facts below this are left out.
        review: A review file. Its rejected facts are left out, and its accepted ones always written.
        min_mrr: Fail if the model ranked hidden facts worse than this.
        max_per_node: The most inferred facts that a node may be an end of. The best stay.
        max_total: The most inferred facts in all.
        same_type: In Neo4j, write KNOWS and not INFERRED_KNOWS.
        skip_unkeyed: In Neo4j, leave out facts about nodes whose key is missing or duplicate, rather than fail.
        allow_mass_retraction: Go ahead even if most of the job's facts no longer follow.
        show: How many changes of each kind the summary lists under `examples`.
        threads: By default, one for each core.
        update_url: Where the endpoint takes updates. By default its own URL, with /update for a final /query.

    Raises:
        KgLnnError: The database fails, or a check does before anything is written.
    """
    listed = None if targets is None else as_names(targets)
    job = Job(listed, min_confidence, review, min_mrr, max_per_node, max_total, threads, show)
    options = store_options(
        keys,
        types,
        labels,
        graphs,
        database=database,
        truth_property=truth_property,
        same_type=same_type,
        lenient=lenient,
        timeout=timeout,
        update_url=update_url,
    )
    return enrich_store(
        store, model, job, options, Consent(owner, write, skip_unkeyed, allow_mass_retraction)
    )


def enrich_store(
    store: object, model: Model | None, job: Job, options: StoreOptions, consent: Consent
) -> dict[str, Any]:
    owner, write = consent.owner, consent.write
    _check_owner(owner)
    options.check_use([store])
    with open_store(
        store, options.or_as_learned(model._learned.origin, store) if model else options
    ) as opened:
        builder = GraphBuilder()
        written = opened.read(builder, owner)
        graph = Graph(builder.build(opened.name))
        model = job.checked_model(graph, model)
        wanted, skipped = job.facts(graph, model, opened.obstacle)
        targets = job.targets and model._targets(job.targets)
        plan = make_plan(wanted, written, graph._indexed, targets, job.rejected(graph, model))
        for objection in consent.objections(plan, skipped):
            if write:
                raise KgLnnError(f"{objection}; nothing was written")
            _log.warning("%s", objection)
        opened.check(plan)
        run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
        missed = opened.apply(plan, owner, run) if write else Counter()
    skipped += Counter(vanished=missed["added"] + missed["updated"])
    summary = job.summary(graph, model, plan, skipped)
    for change in CHANGES:
        summary[change] -= missed[change]
    return {"written": write, "owner": owner, "run": run if write and not plan.is_empty else None, **summary}


def undo(
    store: str | Driver,
    *,
    write: bool = False,
    owner: str = DEFAULT_OWNER,
    run: str | None = None,
    database: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    update_url: str | None = None,
) -> dict[str, Any]:
    """Removes the facts that a job wrote, or those that one of its runs created.

    Returns a summary with the count `retracted`, and under `runs` what each owner's runs held before.
    Without `write` nothing changes. The other arguments are those of `enrich`.

    Raises:
        KgLnnError: The database fails, or the job has no fact from that run.
    """
    _check_owner(owner)
    options = StoreOptions(database=database, timeout=timeout, update_url=update_url)
    options.check_use([store])
    with open_store(store, options) as opened:
        runs = opened.runs()
        own = runs.get(owner, {})
        if run is not None and run not in own:
            raise KgLnnError(f"the job {owner!r} has no fact from run {run!r}; `kg-lnn undo` lists the runs")
        if write:
            opened.remove(owner, run)
    retracted = sum(own.values()) if run is None else own[run]
    return {"written": write, "owner": owner, "run": run, "retracted": retracted, "runs": runs}


def _check_owner(owner: str) -> None:
    if not (0 < len(owner) <= _LONGEST_OWNER and owner.isprintable()):
        raise KgLnnError(f"an owner's name must have 1 to {_LONGEST_OWNER} printable characters")
