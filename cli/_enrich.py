"""`kg-lnn enrich`"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import kg_lnn
from kg_lnn._base.progress import hidden_if_printing
from kg_lnn._review.decisions import read_review
from ._changes import print_changes, print_notes
from ._options import (
    check_output,
    consent_options,
    device_option,
    exclude_option,
    job_options,
    json_option,
    model_option,
    no_constraints_option,
    output_option,
    passes_option,
    precision_option,
    rdf_output_options,
    refuse,
    review_option,
    selection_options,
    target_option,
    threads_option,
)
from ._output import counted, print_json, print_line
from ._source import Source, source_arguments

if TYPE_CHECKING:
    from kg_lnn.connectors._enrich.job import EnrichJob

_FOR_FILES = ("output", "output_format", "output_graph", "provenance")
_FOR_DATABASES = (
    "write",
    "owner",
    "update_url",
    "same_type",
    "skip_unkeyed",
    "allow_mass_retraction",
    "forget_decisions",
    "forget",
    "wait",
)


@click.command()
@source_arguments
@model_option
@job_options
@target_option
@exclude_option
@selection_options
@review_option
@precision_option
@click.option(
    "--approved-only", is_flag=True, help="Write only the facts of rules that a review has accepted."
)
@click.option(
    "--to-review",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="List the rules that --approved-only holds back, as a .csv or .tsv review file.",
)
@click.option(
    "--forget",
    multiple=True,
    metavar="GUARD",
    help="Drop what the job keeps from earlier runs, as in max-total, or all. Repeatable.",
)
@click.option(
    "--forget-decisions", is_flag=True, help="Drop the decisions that the job remembers from earlier runs."
)
@passes_option
@no_constraints_option
@click.option(
    "--min-mrr", type=click.FloatRange(0, 1), metavar="MRR", help="Fail if hidden facts are found worse."
)
@click.option(
    "--max-per-node", type=click.IntRange(min=1), metavar="N", help="The most inferred facts at a node."
)
@click.option("--max-total", type=click.IntRange(min=1), metavar="N", help="The most inferred facts in all.")
@click.option("--same-type", is_flag=True, help="Neo4j: write KNOWS, not INFERRED_KNOWS.")
@consent_options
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
@device_option
@json_option
def enrich(source: Source, model_path: str | None, write: bool, as_json: bool, **given: Any) -> None:
    """Add the inferred facts to a database, or write those of files to another file.

    \b
    Examples:
      kg-lnn enrich bolt://localhost:7687 --model rules.json --write
      kg-lnn enrich http://localhost:3030/ds --write
      kg-lnn enrich family.tsv --target uncle --min-mrr 0.5 -o new.tsv
    """
    from kg_lnn.connectors._enrich.job import EnrichJob
    from kg_lnn.connectors._enrich.run import Consent, enrich_store
    from kg_lnn.connectors._stores import is_store

    limits = ("precision", "min_mrr", "max_per_node", "max_total", "threads", "show", "passes", "device")
    job = EnrichJob(
        targets=given["targets"] or None,
        review=read_review(given["review"]),
        constraints=not given["no_constraints"],
        **{name: given[name] for name in (*limits, "min_probability", "min_confidence", "missing")},
        **{name: given[name] for name in ("exclude", "approved_only", "to_review")},
    )
    if not any(map(is_store, source.paths)):
        refuse(_FOR_DATABASES, "a database")
        if given["output"] != "-":
            check_output(given["output"], [model_path or "", given["review"] or "", *source.paths])
        _enrich_files(source, model_path, job, as_json, *(given[name] for name in _FOR_FILES))
        return
    refuse(_FOR_FILES, "files; `kg-lnn infer` writes a database's new facts to a file")
    store = source.database()
    summary = enrich_store(
        store,
        kg_lnn.load(model_path) if model_path else None,
        job,
        replace(source.store, same_type=given["same_type"], update_url=given["update_url"]),
        Consent(
            given["owner"],
            write,
            given["skip_unkeyed"],
            given["allow_mass_retraction"],
            given["forget_decisions"],
            given["forget"],
            given["wait"],
        ),
    )
    if as_json:
        print_json(summary)
    else:
        print_changes(summary, job)


def _enrich_files(
    source: Source,
    model_path: str | None,
    job: "EnrichJob",
    as_json: bool,
    output: str,
    output_format: str | None,
    output_graph: str | None,
    provenance: bool,
) -> None:
    from kg_lnn._learning.heads import excluded_names
    from kg_lnn._review.approval import write_list
    from kg_lnn.connectors._changes import Plan
    from kg_lnn.connectors._enrich.summary import summarise
    from kg_lnn.connectors._rdf.writing import obstacle_in_rdf
    from kg_lnn.connectors._write import output_syntax, write

    is_rdf = output_syntax(output, output_format, output_graph, provenance) is not None
    given = kg_lnn.load(model_path) if model_path else None
    graph = source.graph(given, (job.passes, job.review))
    job = replace(job, exclude=excluded_names(graph._indexed, job.exclude))
    model = job.checked_model(graph, given)
    wanted = job.facts(graph, model, obstacle_in_rdf if is_rdf else lambda fact: None)
    with hidden_if_printing(output == "-"):
        write(
            wanted.facts,
            output,
            format=output_format,
            prefixes=graph.prefixes,
            graph=output_graph,
            provenance=provenance,
        )
    summary = {
        "written": True,
        "owner": None,
        "run": None,
        **summarise(job, graph, model, Plan(wanted.facts), wanted),
    }
    if job.to_review:
        write_list(job.to_review, summary["to_review"])
    if as_json:
        click.echo(json.dumps(summary, indent=2, ensure_ascii=False).encode(), err=output == "-")
        return
    print_notes(summary, job, err=True)
    if summary["skipped"].keys() - {"constraint"}:
        print_line(f"Wrote {counted(len(wanted.facts), 'fact')}.", err=True)
