"""Arguments and options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._errors import KgLnnError
from .._names import Triple

if TYPE_CHECKING:
    from .._graph import Graph

Command = Callable[..., None]

model_argument = click.argument("model_path", metavar="MODEL", type=click.Path())
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Default: one for each core."
)
output_option = click.option(
    "-o",
    "--output",
    default="-",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="A .tsv, .csv or RDF file. Default: TSV on standard output.",
)


@dataclass(frozen=True)
class Source:
    """The SOURCE arguments, and how to read them and any other file of facts."""

    paths: tuple[str, ...]
    format: str | None
    columns: list[str] | None
    delimiter: str | None
    encoding: str | None

    def graph(self) -> "Graph":
        from ..connectors import read

        return read(
            *self.paths,
            format=self.format,
            columns=self.columns,
            delimiter=self.delimiter,
            encoding=self.encoding,
        )

    def facts(self, paths: Iterable[str]) -> list[Triple]:
        from ..connectors._reading import read_facts
        from ..connectors._tables import TableOptions

        options = TableOptions(self.columns, self.delimiter, self.encoding)
        return [fact for path in paths for fact in read_facts(path, options)]


def source_arguments(command: Command) -> Command:
    """Adds SOURCE and the options for reading it, which the command receives as one `source`."""

    @click.argument("paths", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(allow_dash=True))
    @click.option(
        "--input-format", metavar="SUFFIX", help="Read SOURCE as tsv, csv, ttl, nt, nq, trig, rdf or jsonld."
    )
    @click.option(
        "--columns", metavar="H,R,T", help="A table's head, relation and tail: names, or numbers from 1."
    )
    @click.option("--delimiter", metavar="CHAR", help="What separates a table's columns; 'tab' for a tab.")
    @click.option("--encoding", metavar="NAME", help="A table's encoding. Default: UTF-8.")
    @functools.wraps(command)
    def with_source(
        paths: tuple[str, ...],
        input_format: str | None,
        columns: str | None,
        delimiter: str | None,
        encoding: str | None,
        **others: Any,
    ) -> None:
        listed = None if columns is None else [column.strip() for column in columns.split(",")]
        delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        command(source=Source(paths, input_format, listed, delimiter, encoding), **others)

    return with_source


def check_output(output: str, inputs: Iterable[str]) -> None:
    """Fails before the work, not after it, and never lets a result replace what it was made from."""
    path = Path(output)
    if path.is_file() and any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise click.UsageError(f"{output} is an input too, and would be overwritten")
    if not path.exists() and not path.resolve().parent.is_dir():
        raise KgLnnError(f"cannot write {output}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise KgLnnError(f"cannot write {output}: permission denied")
