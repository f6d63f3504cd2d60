"""Keeps a database's inferred facts in step with its own, and takes them out again."""

from __future__ import annotations

import logging
import secrets
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from kg_lnn._api.graph import Graph
from kg_lnn._api.model import Model
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import command, option
from kg_lnn._graph.marks import DEFAULT_OWNER
from kg_lnn._graph.names import TYPE_RELATION, as_names
from kg_lnn._graph.origin import DEFAULT_TIMEOUT
from kg_lnn._review.decisions import read_review
from kg_lnn._rules.model import TemplateRules
from kg_lnn._rules.tree import ClassHead
from kg_lnn.connectors._changes import Missed, Plan
from kg_lnn.connectors._databases import open_store
from kg_lnn.connectors._stores import Keys, Names, StoreOptions, is_neo4j, store_options
from . import memory
from .job import EnrichJob
from .plan import make_plan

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
    forget_decisions: bool = False

    def objections(self, plan: Plan, skipped: Counter[str]) -> list[str]:
        objections = []
        flawed = [
            f"a {flaw} key ({skipped[f'{flaw}_key']:,})"
            for flaw in ("missing", "duplicate")
            if skipped[f"{flaw}_key"]
        ]
        if flawed and not self.skip_unkeyed:
            objections.append(
                f"some inferred facts are about nodes with {' or '.join(flawed)}: "
                f"mend the keys, or give {option('skip_unkeyed', True)}"
            )
        if plan.is_mass_retraction and not self.allow_mass_retraction:
            held = len(plan.retracted) + len(plan.updated) + len(plan.unchanged)
            objections.append(
                f"this would retract {len(plan.retracted):,} of the job's {held:,} facts, "
                f"which needs {option('allow_mass_retraction', True)}"
            )
        return objections


def enrich(
    store: str | Driver,
    model: Model | None = None,
    *,
    write: bool = False,
    owner: str = DEFAULT_OWNER,
    targets: Names | None = None,
    min_probability: float | None = None,
    min_confidence: float | None = None,
    missing: Mapping[str, float] | None = None,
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
    values: bool = True,
    display: Names = (),
    constraints: bool = True,
    passes: int | str = 1,
    precision: float | None = None,
    forget_decisions: bool = False,
    device: str = "auto",
) -> dict[str, Any]:
    """Makes a job's facts in a database equal to what follows from the database's own.

    Returns a summary with the counts `added`, `updated` and `retracted`, and under `inference` what `Model.infer`
    tells of each target. The arguments that `read` has too mean the same,
    and are by default as they were when the model was learned.

    Args:
        store: A Neo4j URI or driver, or the URL of a SPARQL endpoint.
        model: By default, one is learned now.
        write: Without it nothing changes, and the summary says what would.
        owner: The job's name. Jobs leave each other's facts alone.
        targets: Only these relations, properties and classes. The job's other facts stay.
        min_probability: Facts that are less likely to be true are left out. If no cut-off is given, it is 0.6.
        min_confidence: Facts below this are left out. Given alone, it selects whatever the probability.
        missing: For some targets, the share of their true facts that the graph lacks, if you know it.
        review: A review file. Its rejected facts are left out, and its accepted ones always written. The job
            remembers its decisions for later runs.
        min_mrr: Fail if the model ranked hidden facts worse than this.
        max_per_node: The most inferred facts that a node may be an end of. The best stay.
        max_total: The most inferred facts in all.
        same_type: In Neo4j, write KNOWS and not INFERRED_KNOWS.
        skip_unkeyed: In Neo4j, leave out facts about nodes whose key is missing or duplicate, rather than fail.
        allow_mass_retraction: Go ahead even if most of the job's facts no longer follow.
        show: How many changes of each kind the summary lists under `examples`.
        threads: By default, one for each core.
        update_url: Where the endpoint takes updates. By default its own URL, with /update for a final /query.
        constraints: If False, no fact is withheld.
        passes: How often to apply the rules, each time also to the facts inferred so far, or "all".
        precision: Only the facts that the sample in `review` shows to be this precise, as in `Model.infer`.
        forget_decisions: Drop the decisions of earlier runs.
        device: Where rules are learned and applied: "cpu", "cuda" or "auto", which is the CPU.

    Raises:
        KgLnnError: The database fails, or a check does before anything is written.
    """
    listed = None if targets is None else as_names(targets)
    job = EnrichJob(
        listed,
        min_confidence,
        read_review(review),
        min_mrr,
        max_per_node,
        max_total,
        threads,
        show,
        constraints,
        passes,
        precision,
        device,
        min_probability,
        missing,
    )
    options = store_options(
        keys,
        types,
        labels,
        graphs,
        display,
        values=values,
        database=database,
        truth_property=truth_property,
        same_type=same_type,
        lenient=lenient,
        timeout=timeout,
        update_url=update_url,
    )
    return enrich_store(
        store,
        model,
        job,
        options,
        Consent(owner, write, skip_unkeyed, allow_mass_retraction, forget_decisions),
    )


def enrich_store(
    store: object, model: Model | None, job: EnrichJob, options: StoreOptions, consent: Consent
) -> dict[str, Any]:
    owner, write = consent.owner, consent.write
    _check_owner(owner)
    options.check_use([store])
    options = options.or_as_learned(model._learned.origin, store) if model else options
    with open_store(store, options) as opened:
        builder = options.new_builder()
        written = opened.read(builder, owner)
        graph = Graph(builder.build(opened.name))
        if write:
            opened.check_writable(
                owner, graph._indexed, job.targets or (list(model.summary()) if model else ())
            )
        remembered = None if consent.forget_decisions else opened.decisions(owner)
        decisions = memory.updated(remembered or (), job.review, graph._indexed)
        job = replace(job, review=memory.as_review(decisions, job.review))
        model = job.checked_model(graph, model)
        # A template's classes were not named as targets when they were learned, so they must be named here.
        unnamed = _template_classes(model) if is_neo4j(store) and not job.targets else set()
        wanted = job.facts(
            graph,
            model,
            lambda fact: (
                "label" if fact.relation == TYPE_RELATION and fact.tail in unnamed else opened.obstacle(fact)
            ),
        )
        targets = job.targets and model._targets(job.targets)
        plan = make_plan(wanted.facts, written, graph._indexed, targets, job.rejected(graph, model))
        for objection in consent.objections(plan, wanted.skipped):
            if write:
                raise KgLnnError(f"{objection}; nothing was written")
            _log.warning("%s", objection)
        opened.check(plan)
        run = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"
        # First, so that a run which fails half-way has forgotten nothing.
        if write and decisions != remembered:
            opened.remember(owner, decisions)
        missed = opened.apply(plan, owner, run) if write else Missed()
    vanished = sum(count for (change, _), count in missed.items() if change != "retracted")
    wanted.skipped.update(+Counter(vanished=vanished))
    summary = job.summary(graph, model, plan, wanted)
    summary["decisions"] = len(decisions)
    for (change, relation), count in missed.items():
        summary[change] -= count
        summary["by_relation"][relation][change] -= count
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
    """Removes the facts that a job wrote and its remembered decisions, or the facts that one of its runs created.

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
            raise KgLnnError(
                f"the job {owner!r} has no fact from run {run!r}; {command('undo')} lists the runs"
            )
        decisions = opened.decisions(owner) if run is None else []
        if write:
            opened.remove(owner, run)
        if write and decisions:
            opened.remember(owner, [])
    retracted = sum(own.values()) if run is None else own[run]
    return {
        "written": write,
        "owner": owner,
        "run": run,
        "retracted": retracted,
        "decisions": len(decisions),
        "runs": runs,
    }


def _template_classes(model: Model) -> set[str]:
    learned = model._learned
    return {
        name for name in learned.targets_of(ClassHead) if isinstance(learned.relations[name], TemplateRules)
    }


def _check_owner(owner: str) -> None:
    if not (0 < len(owner) <= _LONGEST_OWNER and owner.isprintable()):
        raise KgLnnError(f"an owner's name must have 1 to {_LONGEST_OWNER} printable characters")
