"""`kg-lnn index`"""

import click

from ._output import counted, print_credentials, print_line
from ._source import Source, source_arguments


@click.command()
@source_arguments
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False),
    help="A new or empty folder, or an index to replace.",
)
def index(source: Source, output: str) -> None:
    """Read a large graph once, and store it as a SOURCE that opens at once.

    \b
    Example:
      kg-lnn index family.tsv -o family.index
      kg-lnn learn family.index -o rules.json
    """
    graph = source.graph(index=output)
    print_line(
        f"Stored {counted(len(graph), 'fact')} of {counted(len(graph.relations), 'relation')} in {output}."
    )
    print_credentials(graph._indexed.values.credentials)
