"""`kg-lnn check`"""

import dataclasses
import json
from collections.abc import Mapping

import click

import kg_lnn
from kg_lnn._graph.names import Node, node_text
from kg_lnn._inference.results import path_text
from ._options import Source, json_option, model_argument, review_option, source_arguments, threads_option
from ._output import counted, print_json, print_line

_FACTS_SHOWN = 6


@click.command()
@model_argument
@source_arguments
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="List only the N worst.")
@click.option(
    "--fail-on", type=click.IntRange(min=1), metavar="N", help="Exit with 1 if there are N findings or more."
)
@review_option
@threads_option
@json_option
def check(
    model_path: str,
    source: Source,
    top: int | None,
    fail_on: int | None,
    review: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """List the graph's contradictions and suspected duplicates, the worst first. It changes nothing.

    \b
    Example:
      kg-lnn check rules.json family.tsv --fail-on 1
    """
    graph = source.graph(model := kg_lnn.load(model_path))
    findings = model.check(graph, review=review, threads=threads)
    if as_json:
        print_json([dataclasses.asdict(finding) for finding in findings[:top]])
    else:
        indexed, labels = graph._indexed, dict[Node, str]()
        labels.update(indexed.vocabulary.short_names(indexed.types).items())
        labels.update(model._engine(graph).labels)
        for finding in findings[:top]:
            _print_finding(finding, labels)
    duplicates = sum(finding.kind == "duplicate" for finding in findings)
    contradictions, constraints = (
        counted(len(findings) - duplicates, "contradiction"),
        counted(len(model.constraints()), "constraint"),
    )
    click.echo(
        f"Found {contradictions} of {constraints}, and {counted(duplicates, 'suspected duplicate')}.",
        err=True,
    )
    if fail_on and len(findings) >= fail_on:
        raise click.exceptions.Exit(1)


def _print_finding(finding: kg_lnn.Finding, labels: Mapping[Node, str]) -> None:
    if finding.kind == "duplicate":
        print_line(f"Suspected duplicate, by {finding.rule}:")
        for node in finding.nodes:
            values = [value for own, _, value in finding.facts if own == node != value]
            print_line(
                "    "
                + "  ".join([node_text(node), *(json.dumps(one, ensure_ascii=False) for one in values)])
            )
    else:
        print_line(f"Contradiction of {finding.rule}:")
        for fact in sorted(finding.facts, key=lambda fact: fact != finding.doubt)[:_FACTS_SHOWN]:
            print_line(f"    {path_text((fact,), labels)}" + "  <- doubt this most" * (fact == finding.doubt))
        if len(finding.facts) > _FACTS_SHOWN:
            print_line(f"    and {counted(len(finding.facts) - _FACTS_SHOWN, 'more fact')}")
    print_line()
