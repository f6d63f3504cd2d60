"""`kg-lnn check`"""

import dataclasses
from collections import Counter

import click

import kg_lnn
from ._options import check_output, json_option, model_argument, review_option, threads_option
from ._output import counted, print_json, print_line
from ._source import Source, source_arguments


@click.command()
@model_argument
@source_arguments
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="List only the first N.")
@click.option(
    "--fail-on",
    type=click.IntRange(min=1),
    metavar="N",
    help="Exit with 1 if N findings or more have no decision.",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="Write all findings as a .csv or .tsv review file, to confirm or dismiss them in.",
)
@review_option
@threads_option
@json_option
def check(
    model_path: str,
    source: Source,
    top: int | None,
    fail_on: int | None,
    output: str | None,
    review: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """List what is likely to be wrong in the graph, the likeliest errors first. It changes nothing.

    \b
    Examples:
      kg-lnn check rules.json family.tsv -o findings.csv
      kg-lnn check rules.json family.tsv --review findings.csv --fail-on 1
    """
    from kg_lnn._review.finding_text import describe

    if output:
        check_output(output, [model_path, *source.paths, review or ""])
    graph = source.graph(model := kg_lnn.load(model_path))
    findings = model.check(graph, review=review, output=output, threads=threads)
    if as_json:
        print_json([dataclasses.asdict(finding) for finding in findings[:top]])
    elif not output:
        for finding, text in zip(findings, describe(model._engine(graph), findings[:top]), strict=False):
            print_line(text.title + " (confirmed)" * bool(finding.decision))
            reasons = (
                line for words, rule in text.reasons for line in (words, f"  {rule}" * bool(rule)) if line
            )
            for line in [*text.facts, *reasons, f"nodes: {'; '.join(text.nodes)}", f"finding: {finding.id}"]:
                print_line(f"    {line}")
            print_line()
    new = Counter(finding.kind for finding in findings if not finding.decision)
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in new.most_common())
    confirmed = f", and {len(findings) - new.total():,} confirmed" * (len(findings) > new.total())
    laws = f"{counted(len(model.constraints()), 'constraint')}, {counted(len(model.shapes()), 'shape')} and the rules"
    print_line(
        f"{counted(new.total(), 'new finding')}{kinds and f' ({kinds})'}{confirmed}, by {laws}.", err=True
    )
    if output and new:
        print_line(f"Write confirm or dismiss beside them in {output}, and give it to --review.", err=True)
    if fail_on and new.total() >= fail_on:
        raise click.exceptions.Exit(1)
