"""The command that writes new facts."""

import click

import kg_lnn

from .._model import DEFAULT_MIN_CONFIDENCE
from .._progress import hidden_if_printing
from ._options import Source, check_output, model_argument, output_option, source_arguments, threads_option
from ._output import counted


@click.command()
@model_argument
@source_arguments
@click.option(
    "--target", "targets", multiple=True, metavar="RELATION", help="Infer only this relation. Repeatable."
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=DEFAULT_MIN_CONFIDENCE,
    metavar="C",
    help=f"Leave out facts below this. Default: {DEFAULT_MIN_CONFIDENCE}.",
)
@output_option
@threads_option
def infer(
    model_path: str,
    source: Source,
    targets: tuple[str, ...],
    min_confidence: float,
    output: str,
    threads: int | None,
) -> None:
    """Write the new facts that the rules support.

    \b
    Example:
      kg-lnn infer rules.json family.tsv --min-confidence 0.7 -o new.tsv
    """
    from ..connectors import write

    if output != "-":
        check_output(output, [model_path, *source.paths])
    model = kg_lnn.load(model_path)
    facts = model.infer(
        source.graph(), targets=targets or None, min_confidence=min_confidence, threads=threads
    )
    with hidden_if_printing(output == "-"):
        count = write(facts, output)
    click.echo(
        f"Inferred {counted(count, 'new fact')} with a confidence of at least {min_confidence}.", err=True
    )
