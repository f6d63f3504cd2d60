"""`kg-lnn resolve`"""

from dataclasses import replace
from typing import Any

import click

import kg_lnn
from kg_lnn._api.resolve import check_request, identities_of
from kg_lnn._base.progress import hidden_if_printing
from kg_lnn._review.decisions import read_review
from kg_lnn._rules.model import DEFAULT_MIN_PROBABILITY
from ._changes import print_changes
from ._options import (
    check_output,
    consent_options,
    exclude_option,
    if_given,
    job_options,
    json_option,
    model_option,
    precision_option,
    refuse,
    review_option,
    threads_option,
)
from ._output import counted, print_json, print_line
from ._source import Source, source_arguments

_OWNER = "resolve"
_FOR_JOBS = ("write", "owner", "wait", "update_url", "skip_unkeyed", "allow_mass_retraction", "as_json")


@click.command()
@source_arguments
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A .tsv, .csv, RDF or .html file. Default: TSV on standard output, or for a database a dry run.",
)
@click.option("--relations", is_flag=True, help="Find relations that are synonyms or inverses instead.")
@click.option(
    "--across", metavar="PROPERTY", help="It names each node's source, and no source has a thing twice."
)
@model_option
@click.option(
    "--save-model",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Keep the rules, for rules, explain and sample.",
)
@click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    metavar="P",
    help=f"Leave out less likely pairs. Default: {DEFAULT_MIN_PROBABILITY}.",
)
@exclude_option
@review_option
@precision_option
@job_options
@consent_options
@threads_option
@json_option
def resolve(
    source: Source, output: str | None, model_path: str | None, save_model: str | None, **given: Any
) -> None:
    """Find the nodes that are one thing. It needs no labels, and never merges or deletes a node in a database.

    There, --write adds SAME_AS edges or owl:sameAs triples, as the job "resolve".

    \b
    Examples:
      kg-lnn resolve family.tsv -o same.tsv
      kg-lnn resolve bolt://localhost:7687 --write
    """
    from kg_lnn.connectors._stores import is_store

    model = kg_lnn.load(model_path) if model_path else None
    if any(map(is_store, source.paths)) and not (output or save_model or given["relations"]):
        _run_job(source, model, given)
        return
    refuse(_FOR_JOBS, "a database, without -o, --save-model or --relations")
    if given["relations"] and (save_model or str(output).lower().endswith(".html")):
        raise click.UsageError("--relations has no model and no page; write a .tsv or .csv file")
    for path in {output, save_model} - {None, "-"}:
        check_output(str(path), [model_path or "", given["review"] or "", *source.paths])
    _write_file(source.graph(model), model, output or "-", save_model, given)


def _write_file(
    graph: "kg_lnn.Graph",
    model: kg_lnn.Model | None,
    output: str,
    save_model: str | None,
    given: dict[str, Any],
) -> None:
    from kg_lnn.connectors._write import output_syntax, write

    if not (is_page := output.lower().endswith(".html")):
        output_syntax(output, None, None, False)
    shared = {name: given[name] for name in ("min_probability", "review", "threads")}
    found = kg_lnn.resolve(
        graph,
        model,
        **shared,
        **{name: given[name] for name in ("relations", "across", "exclude", "precision")},
    )
    if found.model and save_model:
        found.model.save(save_model)
    if found.model and is_page:
        found.model.report(graph, output, targets=identities_of(found.model), **shared)
    else:
        with hidden_if_printing(output == "-"):
            write(
                found,
                output,
                prefixes=graph.prefixes,
                labels=found.model._engine(graph).labels if found.model else None,
            )
    clusters, noun = found.clusters, "node" if found.model else "relation"
    members = f"{counted(len(clusters), 'cluster')} of {counted(sum(map(len, clusters)), noun)}"
    print_line(
        f"Found {counted(len(found), 'pair')}"
        + f", in {members}." * bool(found)
        + ". --min-probability 0.3 lists doubtful ones." * (not found and given["min_probability"] is None),
        err=True,
    )
    for name in identities_of(found.model) if found.model and found else ():
        assert found.model
        print_line(f"The main rule is {found.model.rules(name)[0].text}", err=True)
        if found.model._learned.relations[name].matches == "one":
            print_line(
                "A node is taken to have one match at most, since nearly all that have any do.", err=True
            )


def _run_job(source: Source, model: kg_lnn.Model | None, given: dict[str, Any]) -> None:
    from kg_lnn.connectors._enrich.job import EnrichJob
    from kg_lnn.connectors._enrich.run import Consent, enrich_store
    from kg_lnn.connectors._stores import is_neo4j

    check_request(model, given["across"], (), given["precision"])
    store = source.database()
    job = EnrichJob(
        identities_of(model) if model else None,
        review=read_review(given["review"]),
        resolves=True,
        **{name: given[name] for name in ("min_probability", "precision", "exclude", "across", "threads")},
    )
    owner = if_given("owner") or _OWNER
    options = replace(source.store, same_type=is_neo4j(store), update_url=given["update_url"])
    consent = Consent(
        owner, given["write"], given["skip_unkeyed"], given["allow_mass_retraction"], wait=given["wait"]
    )
    summary = enrich_store(store, model, job, options, consent)
    if given["as_json"]:
        print_json(summary)
        return
    print_changes(summary, job)
    if summary["run"]:
        print_line(f"`kg-lnn undo --owner {owner} --write` removes them again.")
