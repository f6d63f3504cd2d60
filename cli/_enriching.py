"""The commands that keep inferred facts in a database, and take them out again."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import kg_lnn

from .._marks import DEFAULT_OWNER
from .._names import Vocabulary
from .._progress import hidden_if_printing
from ._options import (
    Source,
    check_output,
    connection_options,
    json_option,
    min_confidence_option,
    options,
    output_option,
    rdf_output_options,
    source_arguments,
    target_option,
    threads_option,
)
from ._output import counted, print_json, print_line, print_table
from ._reviewing import review_option

if TYPE_CHECKING:
    from ..connectors._job import Job

_FOR_FILES = ("output", "output_format", "output_graph", "provenance")
_FOR_DATABASES = ("write", "owner", "update_url", "same_type", "skip_unkeyed", "allow_mass_retraction")
_SKIPPED = {
    "unfit": "the types or labels of their ends are not those seen for the relation",
    "over_cap": "they are over a cap",
    "missing_key": "a node has no key",
    "duplicate_key": "a node's key is not unique",
    "vanished": "a node was deleted, or its key changed, after it was read",
    "label": "they would be labels, which cannot be marked as inferred",
    "blank_node": "they are about blank nodes",
    "bad_iri": "a name is not a valid IRI",
}

_job_options = options(
    click.option(
        "--write", is_flag=True, help="Change the database. Without it, only show what would change."
    ),
    click.option(
        "--owner", default=DEFAULT_OWNER, metavar="NAME", help="The job's name. Jobs leave each other alone."
    ),
    click.option("--update-url", metavar="URL", help="Endpoint: where it takes updates."),
)


@click.command()
@source_arguments
@click.option("--model", "model_path", metavar="MODEL", type=click.Path(), help="Default: learn one now.")
@_job_options
@target_option
@min_confidence_option
@review_option
@click.option(
    "--min-mrr", type=click.FloatRange(0, 1), metavar="MRR", help="Fail if hidden facts are ranked worse."
)
@click.option(
    "--max-per-node", type=click.IntRange(min=1), metavar="N", help="The most inferred facts at a node."
)
@click.option("--max-total", type=click.IntRange(min=1), metavar="N", help="The most inferred facts in all.")
@click.option("--same-type", is_flag=True, help="Neo4j: write KNOWS, not INFERRED_KNOWS.")
@click.option("--skip-unkeyed", is_flag=True, help="Neo4j: skip nodes whose key is missing or duplicate.")
@click.option(
    "--allow-mass-retraction", is_flag=True, help="Go ahead even if most earlier facts no longer follow."
)
@click.option(
    "--show",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="Changes of each kind to list. Default: 10.",
)
@output_option
@rdf_output_options
@threads_option
@json_option
def enrich(source: Source, model_path: str | None, write: bool, as_json: bool, **given: Any) -> None:
    """Add the inferred facts to a database, or write those of files to another file.

    \b
    Examples:
      kg-lnn enrich bolt://localhost:7687 --model rules.json --write
      kg-lnn enrich http://localhost:3030/ds --write
      kg-lnn enrich family.tsv --target uncle --min-mrr 0.5 -o new.tsv
    """
    from ..connectors._enriching import Consent, enrich_store
    from ..connectors._job import Job
    from ..connectors._stores import is_store

    limits = ("min_confidence", "review", "min_mrr", "max_per_node", "max_total", "threads", "show")
    job = Job(targets=given["targets"] or None, **{name: given[name] for name in limits})
    if not any(map(is_store, source.paths)):
        _refuse(_FOR_DATABASES, "a database")
        _enrich_files(source, model_path, job, as_json, *(given[name] for name in _FOR_FILES))
        return
    _refuse(_FOR_FILES, "files; `kg-lnn infer` writes a database's new facts to a file")
    if len(source.paths) > 1:
        raise click.UsageError("a database must be the only source")
    summary = enrich_store(
        source.paths[0],
        kg_lnn.load(model_path) if model_path else None,
        job,
        replace(source.store, same_type=given["same_type"], update_url=given["update_url"]),
        Consent(given["owner"], write, given["skip_unkeyed"], given["allow_mass_retraction"]),
    )
    (print_json if as_json else _print_changes)(summary)


def _refuse(names: tuple[str, ...], purpose: str) -> None:
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} is for {purpose}")


def _enrich_files(
    source: Source,
    model_path: str | None,
    job: "Job",
    as_json: bool,
    output: str,
    output_format: str | None,
    output_graph: str | None,
    provenance: bool,
) -> None:
    from .._plan import Plan
    from ..connectors._rdf_writing import obstacle_in_rdf
    from ..connectors._writing import output_syntax, write

    if output != "-":
        check_output(output, [model_path or "", str(job.review or ""), *source.paths])
    is_rdf = output_syntax(output, output_format, output_graph, provenance) is not None
    given = kg_lnn.load(model_path) if model_path else None
    graph = source.graph()
    model = job.checked_model(graph, given)
    facts, skipped = job.facts(graph, model, obstacle_in_rdf if is_rdf else lambda fact: None)
    with hidden_if_printing(output == "-"):
        write(
            facts,
            output,
            format=output_format,
            prefixes=graph.prefixes,
            graph=output_graph,
            provenance=provenance,
        )
    summary = {"written": True, "owner": None, "run": None, **job.summary(graph, model, Plan(facts), skipped)}
    if as_json:
        click.echo(json.dumps(summary, indent=2, ensure_ascii=False).encode(), err=output == "-")
        return
    for line in [f"Inferred {counted(len(facts), 'new fact')}.", *_notes(summary)]:
        click.echo(line, err=True)


def _notes(summary: dict[str, Any]) -> list[str]:
    notes = [f"Skipped {counted(n, 'fact')}: {_SKIPPED[why]}." for why, n in summary["skipped"].items()]
    if summary["held_out_mrr"] is not None:
        notes.append(f"The model ranked hidden facts with an MRR of about {summary['held_out_mrr']:.2f}.")
    return notes


def _print_changes(summary: dict[str, Any]) -> None:
    shown = Vocabulary().short_names(summary["by_relation"])
    changes = list(summary["examples"])
    if shown:
        print_table(
            [*changes, "relation"],
            (
                [*(f"{counts[change]:,}" for change in changes), shown[name]]
                for name, counts in summary["by_relation"].items()
            ),
        )
        print_line()
    for change, facts in summary["examples"].items():
        if facts:
            print_line(f"The most confident {change if summary['written'] else f'to be {change}'}:")
            print_table(
                ["confidence", "head", "relation", "tail", "rule"],
                (
                    [
                        f"{f['confidence']:.2f}",
                        f["head_label"],
                        shown[f["relation"]],
                        f["tail_label"],
                        f["rule"] or "",
                    ]
                    for f in facts
                ),
                text_columns=4,
            )
            print_line()
    for note in _notes(summary):
        print_line(note)
    counts = ", ".join(f"{summary[change]:,} {change}" for change in [*changes, "unchanged"])
    if summary["run"]:
        print_line(f"Run {summary['run']}: {counts}.")
    elif summary["by_relation"]:
        print_line(f"Dry run: {counts}. Nothing has changed; give --write to apply this.")
    elif summary["unchanged"]:
        print_line(f"Up to date: {counts}.")
    else:
        print_line("There is nothing to add. A lower --min-confidence may find some facts.")


@click.command()
@click.argument("store", metavar="SOURCE", envvar="NEO4J_URI")
@_job_options
@click.option("--run", metavar="ID", help="Only the facts that this run created. Default: all of the job's.")
@connection_options
@json_option
def undo(store: str, as_json: bool, **given: Any) -> None:
    """Remove from a database what enrich wrote.

    \b
    Example:
      kg-lnn undo bolt://localhost:7687 --write
    """
    from .. import connectors

    summary = connectors.undo(store, **given)
    if as_json:
        print_json(summary)
        return
    rows = [
        [f"{n:,}", owner, run or "-"] for owner, runs in summary["runs"].items() for run, n in runs.items()
    ]
    if rows:
        print_table(["facts", "owner", "run"], rows, text_columns=2)
        print_line()
    facts = f"{counted(summary['retracted'], 'fact')} of the job {summary['owner']!r}"
    print_line(f"Removed {facts}." if summary["written"] else f"Dry run: --write would remove {facts}.")
