"""Keeps a database's inferred facts in step with its own."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from kg_lnn._api.graph import Graph
from kg_lnn._api.model import Model
from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.files import PathLike
from kg_lnn._base.wording import option
from kg_lnn._graph.marks import DEFAULT_OWNER
from kg_lnn._graph.names import TYPE_RELATION, as_names
from kg_lnn._graph.origin import DEFAULT_TIMEOUT, DEFAULT_WAIT
from kg_lnn._inference.given import decided_facts
from kg_lnn._inference.results import Fact
from kg_lnn._review.approval import write_list
from kg_lnn._review.decisions import read_review
from kg_lnn.connectors._changes import Missed, Plan, Written, triple_of
from kg_lnn.connectors._stores import Keys, Names, Store, StoreOptions, is_neo4j, store_options
from . import guards
from .job import EnrichJob, Wanted, template_classes
from .memory import Memory
from .plan import make_plan, split_off_kept
from .summary import summarise
from .turns import turn

if TYPE_CHECKING:
    from neo4j import Driver

_log = logging.getLogger("kg_lnn")


@dataclass(frozen=True)
class Consent:
    """What the user lets a run do to a database."""

    owner: str
    write: bool
    skip_unkeyed: bool
    allow_mass_retraction: bool
    forget_decisions: bool = False
    forget: Sequence[str] = ()  # guards
    wait: float = DEFAULT_WAIT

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
    exclude: Names = (),
    include: Names = (),
    approved_only: bool = False,
    to_review: PathLike | None = None,
    forget: Names = (),
    wait: float = DEFAULT_WAIT,
) -> dict[str, Any]:
    """Makes a job's facts in a database equal to what follows from the database's own.

    Returns a summary with the counts `added`, `updated` and `retracted`, and under `inference` what `Model.infer`
    tells of each target. The arguments that `read` has too mean the same,
    and are by default as they were when the model was learned.

    Later runs keep the guards: the targets, exclusions, cut-offs, caps, `approved_only`, and what it reads.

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
        exclude: Relations and properties to ignore altogether.
        approved_only: Only the facts of rules that a review has accepted. The summary lists the others `to_review`.
        to_review: A .csv or .tsv file to write that list to, as a review file.
        forget: The guards to drop, by their keywords, or "all". "model" is how the job's last model was learned.
            No other argument drops one, not even as None or False.
        wait: The seconds to wait for another run of the job to end.

    Raises:
        KgLnnError: The database fails, another run holds the job, or a check fails before anything is written.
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
        as_names(exclude),
        bool(approved_only),
        to_review,
    )
    options = store_options(
        keys,
        types,
        labels,
        graphs,
        display,
        include,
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
        Consent(owner, write, skip_unkeyed, allow_mass_retraction, forget_decisions, as_names(forget), wait),
    )


def enrich_store(
    store: object, model: Model | None, job: EnrichJob, options: StoreOptions, consent: Consent
) -> dict[str, Any]:
    owner, write, forget = consent.owner, consent.write, guards.names_to_forget(consent.forget)
    forget |= {"decisions", "samples"} if consent.forget_decisions else set()
    with turn(store, options, owner, write, consent.wait) as (opened, run):
        memory = Memory(opened, owner, guards.given_in(job, options), model, forget)
        with guards.telling_of(memory.inherited):
            options = memory.reading(options, store, job, model)
            graph, written = _read(opened, options, owner)
            job = memory.guarded(job, graph._indexed)
            if write:
                targets = job.targets or (list(model.summary()) if model else ())
                opened.check_writable(owner, graph._indexed, targets)
            given, model = model, job.checked_model(graph, model)
            job = job if given else replace(job, review=job.review.quiet())
            plan, wanted = _planned(job, graph, model, opened, written, is_neo4j(store))
        for objection in consent.objections(plan, wanted.skipped):
            if write:
                raise KgLnnError(f"{objection}; nothing was written")
            _log.warning("%s", objection)
        opened.check(plan)
        # First, so that a run which fails half-way has forgotten nothing.
        if write and memory.record != memory.stored:
            opened.remember(owner, memory.record)
        missed = opened.apply(plan, owner, run) if write else Missed()
    vanished = sum(count for (change, _), count in missed.items() if change != "retracted")
    wanted.skipped.update(+Counter(vanished=vanished))
    summary = summarise(job, graph, model, plan, wanted) | memory.summary()
    for (change, relation), count in missed.items():
        summary[change] -= count
        summary["by_relation"][relation][change] -= count
    if job.to_review:
        write_list(job.to_review, summary["to_review"])
    return {"written": write, "owner": owner, "run": run if write and not plan.is_empty else None, **summary}


def _read(opened: Store, options: StoreOptions, owner: str) -> tuple[Graph, list[Written]]:
    builder = options.new_builder()
    written = opened.read(builder, options, owner)
    # To retract an earlier model's fact is no loss if the user now states it, which only its relation can tell.
    if options.needs and {old.fact.relation for old in written} - {*options.needs.names, TYPE_RELATION}:
        return _read(opened, replace(options, needs=None), owner)
    return Graph(builder.build(opened.name)), written


def _planned(
    job: EnrichJob, graph: Graph, model: Model, opened: Store, written: list[Written], has_labels: bool
) -> tuple[Plan, Wanted]:
    unnamed = template_classes(model) if has_labels and not job.targets else set()

    def obstacle(fact: Fact) -> str | None:
        return "label" if fact.relation == TYPE_RELATION and fact.tail in unnamed else opened.obstacle(fact)

    accepted = set(decided_facts(graph._indexed, job.review.accepted))
    rejected, is_barred_rule = job.rejected(graph, model), job.barred_rules(graph, model)

    def is_barred(fact: Fact) -> bool:
        triple = triple_of(fact)
        return triple in rejected or (triple not in accepted and is_barred_rule(str(fact.rule or "")))

    kept, others = split_off_kept(written, job.targets and model._targets(job.targets), is_barred)
    if stubborn := sum(triple_of(old.fact) in rejected for old in kept):
        _log.warning(
            "%d rejected facts stay, since a person has edited them; delete those yourself", stubborn
        )
    wanted = job.facts(graph, model, obstacle, kept)
    return make_plan(wanted.facts, kept, others, graph._indexed, is_barred), wanted
