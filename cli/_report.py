"""`kg-lnn report`"""

from typing import Any

import click

import kg_lnn
from kg_lnn._api.model import FACTS_IN_REPORT
from ._options import (
    check_output,
    model_argument,
    review_option,
    selection_options,
    target_option,
    threads_option,
)
from ._source import Source, source_arguments


@click.command()
@model_argument
@source_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE.html",
    type=click.Path(dir_okay=False),
    help="The page to write.",
)
@target_option
@selection_options
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=FACTS_IN_REPORT,
    metavar="N",
    help=f"The most facts to show. Default: {FACTS_IN_REPORT}.",
)
@click.option(
    "--test",
    multiple=True,
    metavar="FILE",
    type=click.Path(),
    help="True facts that SOURCE lacks, for precision. Repeatable.",
)
@review_option
@threads_option
def report(
    model_path: str,
    source: Source,
    output: str,
    targets: tuple[str, ...],
    test: tuple[str, ...],
    review: str | None,
    **given: Any,
) -> None:
    """Write a page for reviewing rules and inferred facts.

    \b
    Example:
      kg-lnn report rules.json family.tsv -o review.html
    """
    check_output(output, [model_path, *source.paths, *test, review or ""])
    model = kg_lnn.load(model_path)
    model.report(
        source.graph(model),
        output,
        targets=targets or None,
        test=source.facts(test),
        review=review,
        **given,
    )
    click.echo(f"Open {output} in a browser. Give the decisions that it saves to --review.", err=True)
