"""`kg-lnn sample`"""

from typing import Any

import click

import kg_lnn
from kg_lnn._api.model import SAMPLE_PRECISION, SAMPLE_SIZE
from ._options import (
    check_output,
    model_argument,
    no_constraints_option,
    passes_option,
    review_option,
    selection_options,
    target_option,
    threads_option,
)
from ._output import counted
from ._source import Source, source_arguments


@click.command()
@model_argument
@source_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False),
    help="A .csv or .tsv review file, or an .html review page.",
)
@click.option(
    "--size",
    type=click.IntRange(min=1),
    default=SAMPLE_SIZE,
    metavar="N",
    help=f"How many facts to draw. Default: {SAMPLE_SIZE}.",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    help="With the same seed, a larger sample begins with the smaller one. Default: that of --review, or 0.",
)
@click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=SAMPLE_PRECISION,
    metavar="P",
    help=f"The target that the page starts with. Default: {SAMPLE_PRECISION}.",
)
@target_option
@selection_options
@review_option
@passes_option
@no_constraints_option
@threads_option
def sample(
    model_path: str, source: Source, output: str, targets: tuple[str, ...], no_constraints: bool, **given: Any
) -> None:
    """Draw new facts at random, for a person to judge.

    \b
    Example:
      kg-lnn sample rules.json family.tsv --size 100 -o sample.csv
    """
    check_output(output, [model_path, *source.paths, given["review"] or ""])
    model = kg_lnn.load(model_path)
    facts = model.sample(
        source.graph(model), output, targets=targets or None, constraints=not no_constraints, **given
    )
    drawn = counted(len(facts), "new fact") + (", which is all of them" if len(facts) < given["size"] else "")
    click.echo(
        f"Drew {drawn}. Accept or reject each in {output}, from the top, "
        f"and give the decisions to `infer` or `enrich` with --review FILE --precision {given['precision']:g}.",
        err=True,
    )
