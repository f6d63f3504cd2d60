"""`kg-lnn enrich`"""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import kg_lnn
from kg_lnn._base.progress import hidden_if_printing
from kg_lnn._graph.names import Vocabulary
from kg_lnn._review.decisions import read_review
from ._options import (
    Source,
    check_output,
    device_option,
    if_given,
    job_options,
    json_option,
    no_constraints_option,
    output_option,
    passes_option,
    precision_option,
    rdf_output_options,
    review_option,
    selection_options,
    source_arguments,
    target_option,
    threads_option,
)
from ._output import counted, print_json, print_line, print_table, support_text
from ._yields import Yields, total_text, yield_lines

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
)
_MOST_RELATIONS = 10
_SKIPPED = {
    "unfit": "the types or labels of their ends are not those seen for the relation",
    "over_cap": "they are over a cap",
    "missing_key": "a node has no key",
    "duplicate_key": "a node's key is not unique",
    "vanished": "a node was deleted, or its key changed, after it was read",
    "label": "they are labels from a template, which are written only if --target names them",
    "taken": "the node has such a label or property already, from you or from another job",
    "blank_node": "they are about blank nodes",
    "bad_iri": "a name is not a valid IRI",
}


@click.command()
@source_arguments
@click.option("--model", "model_path", metavar="MODEL", type=click.Path(), help="Default: learn one now.")
@job_options
@target_option
@selection_options
@review_option
@precision_option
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
    )
    if not any(map(is_store, source.paths)):
        _refuse(_FOR_DATABASES, "a database")
        if given["output"] != "-":
            check_output(given["output"], [model_path or "", given["review"] or "", *source.paths])
        _enrich_files(source, model_path, job, as_json, *(given[name] for name in _FOR_FILES))
        return
    _refuse(_FOR_FILES, "files; `kg-lnn infer` writes a database's new facts to a file")
    source.tables.check_use(has_tables=False)
    if len(source.paths) > 1:
        raise click.UsageError("a database must be the only source")
    summary = enrich_store(
        source.paths[0],
        kg_lnn.load(model_path) if model_path else None,
        job,
        replace(source.store, same_type=given["same_type"], update_url=given["update_url"]),
        Consent(
            given["owner"],
            write,
            given["skip_unkeyed"],
            given["allow_mass_retraction"],
            given["forget_decisions"],
        ),
    )
    (print_json if as_json else _print_changes)(summary)


def _refuse(names: tuple[str, ...], purpose: str) -> None:
    for name in names:
        if if_given(name) is not None:
            raise click.UsageError(f"--{name.replace('_', '-')} is for {purpose}")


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
    from kg_lnn.connectors._changes import Plan
    from kg_lnn.connectors._rdf.writing import obstacle_in_rdf
    from kg_lnn.connectors._write import output_syntax, write

    is_rdf = output_syntax(output, output_format, output_graph, provenance) is not None
    given = kg_lnn.load(model_path) if model_path else None
    graph = source.graph()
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
        **job.summary(graph, model, Plan(wanted.facts), wanted),
    }
    if as_json:
        click.echo(json.dumps(summary, indent=2, ensure_ascii=False).encode(), err=output == "-")
        return
    for line in _notes(summary):
        print_line(line, err=True)
    if summary["skipped"].keys() - {"constraint"}:
        print_line(f"Wrote {counted(len(wanted.facts), 'fact')}.", err=True)


def _notes(summary: dict[str, Any]) -> list[str]:
    shown = Vocabulary().short_names(summary["inference"])
    yields: Yields = {shown[name]: one for name, one in summary["inference"].items()}
    notes = [f"Inferred {total_text(yields)}.", *yield_lines(yields)]
    notes += [
        f"Skipped {counted(n, 'fact')}: {_SKIPPED[why]}."
        for why, n in summary["skipped"].items()
        if why != "constraint"
    ]
    if summary["support"]:
        notes.append(support_text(summary["support"]))
    if summary.get("decisions"):
        notes.append(
            f"The job follows {counted(summary['decisions'], 'decision')} from reviews, and remembers them."
        )
    return notes


def _print_changes(summary: dict[str, Any]) -> None:
    shown = Vocabulary().short_names(summary["by_relation"])
    changes = list(summary["examples"])
    if shown:
        most = sorted(summary["by_relation"].items(), key=lambda one: -sum(one[1].values()))[:_MOST_RELATIONS]
        print_table(
            [*changes, "relation"],
            ([*(f"{counts[change]:,}" for change in changes), shown[name]] for name, counts in most),
        )
        if len(shown) > len(most):
            print_line(f"--json has the other {counted(len(shown) - len(most), 'relation')}.")
        print_line()
    for change, facts in summary["examples"].items():
        if facts:
            print_line(f"The most probable {change if summary['written'] else f'to be {change}'}:")
            print_table(
                ["probability", "confidence", "head", "relation", "tail", "rule"],
                (
                    [
                        f"{f['probability']:.2f}" if isinstance(f["probability"], float) else "-",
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
        print_line("There is nothing to add.")
