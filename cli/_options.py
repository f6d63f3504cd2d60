"""Arguments and options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._errors import KgLnnError
from .._model import DEFAULT_MIN_CONFIDENCE
from .._model_file import load_model
from .._names import Triple
from .._origin import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from .._graph import Graph
    from ..connectors._stores import StoreOptions
    from ..connectors._tables import TableOptions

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


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


target_option = click.option(
    "--target", "targets", multiple=True, metavar="RELATION", help="Only this relation. Repeatable."
)
min_confidence_option = click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    default=DEFAULT_MIN_CONFIDENCE,
    metavar="C",
    help=f"Leave out facts below this. Default: {DEFAULT_MIN_CONFIDENCE}.",
)
rdf_output_options = options(
    click.option(
        "--output-format", metavar="SUFFIX", help="Write tsv, csv, ttl, nt, nq, trig, rdf or jsonld."
    ),
    click.option("--output-graph", metavar="IRI", help="RDF output: put everything in this named graph."),
    click.option(
        "--provenance", is_flag=True, help="RDF output: add confidence, rule and PROV-O provenance."
    ),
)
connection_options = options(
    click.option("--database", metavar="NAME", help="Neo4j: default NEO4J_DATABASE, or the home database."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help=f"Endpoint: the wait for each answer. Default: {DEFAULT_TIMEOUT:.0f}.",
    ),
)
_reading_options = options(
    click.argument("paths", metavar="SOURCE...", nargs=-1, required=True, envvar="NEO4J_URI"),
    click.option(
        "--input-format",
        metavar="SUFFIX",
        help="Read SOURCE as tsv, csv, parquet, ttl, nt, nq, trig, rdf or jsonld.",
    ),
    click.option(
        "--columns",
        metavar="H,R,T[,TRUTH]",
        help="A table's head, relation and tail: names, or numbers from 1.",
    ),
    click.option("--delimiter", metavar="CHAR", help="What separates a table's columns; 'tab' for a tab."),
    click.option("--encoding", metavar="NAME", help="A table's encoding. Default: UTF-8."),
    click.option(
        "--graph",
        "graphs",
        multiple=True,
        metavar="IRI",
        help="RDF: read this graph, or 'default'. Repeatable.",
    ),
    click.option("--base", metavar="IRI", help="RDF: what relative IRIs are relative to."),
    click.option("--lenient", is_flag=True, help="RDF: skip and count bad statements."),
    click.option(
        "--key",
        "keys",
        multiple=True,
        metavar="[LABEL=]NAME",
        help="Neo4j: the property that identifies nodes. Repeatable.",
    ),
    click.option(
        "--type",
        "types",
        multiple=True,
        metavar="TYPE",
        help="Neo4j: read this relationship type. Repeatable.",
    ),
    click.option(
        "--label",
        "labels",
        multiple=True,
        metavar="LABEL",
        help="Neo4j: read nodes with this label. Repeatable.",
    ),
    click.option(
        "--truth-property", metavar="NAME", help="Neo4j: the relationship property with a truth from 0 to 1."
    ),
    connection_options,
)


@dataclass(frozen=True)
class Source:
    """The SOURCE arguments, and how to read them and any other file of facts."""

    paths: tuple[str, ...]  # a database's address may hold a password
    format: str | None
    tables: "TableOptions"
    store: "StoreOptions"
    base: str | None

    def graph(self) -> "Graph":
        from ..connectors._reading import read_sources

        return read_sources(self.paths, self.format, self.tables, self.store, self.base)

    def facts(self, paths: Iterable[str]) -> list[Triple]:
        from ..connectors._reading import read_facts

        return [fact for path in paths for fact in read_facts(path, self.tables, base=self.base)]


def source_arguments(command: Command) -> Command:
    """Adds SOURCE and the options for reading it, which the command receives as one `source`."""

    @_reading_options
    @functools.wraps(command)
    def with_source(paths: tuple[str, ...], **given: Any) -> None:
        from ..connectors._stores import is_store, store_options
        from ..connectors._tables import TableOptions

        columns, delimiter = given.pop("columns"), given.pop("delimiter")
        tables = TableOptions(
            None if columns is None else [column.strip() for column in columns.split(",")],
            "\t" if delimiter in ("tab", "\\t") else delimiter,
            given.pop("encoding"),
        )
        for_stores = ("keys", "types", "labels", "graphs", "database", "truth_property", "lenient", "timeout")
        store = store_options(**{name: given.pop(name) for name in for_stores})
        if given.get("model_path") and is_store(paths[0]):
            store = store.or_as_learned(load_model(given["model_path"]).origin, paths[0])
        source = Source(paths, given.pop("input_format"), tables, store, given.pop("base"))
        command(source=source, **given)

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
