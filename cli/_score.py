"""`kg-lnn score`"""

import click

import kg_lnn
from ._options import check_output, model_argument, output_option, threads_option
from ._source import Source, source_arguments


@click.command()
@model_argument
@source_arguments
@click.option(
    "--facts", "facts_path", metavar="FILE", type=click.Path(allow_dash=True), help="The facts to score."
)
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Write only the first N.")
@output_option
@threads_option
def score(
    model_path: str, source: Source, facts_path: str | None, top: int | None, output: str, threads: int | None
) -> None:
    """Score given facts, or list the graph's own from the least supported.

    Each fact is scored with itself hidden.

    \b
    Examples:
      kg-lnn score rules.json family.tsv --facts missing.tsv
      kg-lnn score rules.json family.tsv --top 20
    """
    from kg_lnn.connectors import write

    if output != "-":
        check_output(output, [model_path, facts_path or "", *source.paths])
    model, facts = (
        kg_lnn.load(model_path),
        None if facts_path is None else source.facts([facts_path], keep_false=True),
    )
    write(model.score(source.graph(model), facts, threads=threads)[:top], output)
