"""The argument SOURCE, the options for reading it, and the graph that they give."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kg_lnn._graph.names import Triple
from kg_lnn._tables.options import TableOptions
from ._options import Command, check_output, connection_options, options

if TYPE_CHECKING:
    from kg_lnn._api.graph import Graph
    from kg_lnn._api.model import Model
    from kg_lnn._review.decisions import Review
    from kg_lnn.connectors._stores import StoreOptions

_reading_options = options(
    click.option(
        "--input-format",
        metavar="SUFFIX",
        help="Read SOURCE as tsv, csv, parquet, json, graphml, sif, pl, ttl, nt, nq, trig, rdf or jsonld.",
    ),
    click.option(
        "--columns",
        multiple=True,
        metavar="[FILE=]H,R,T[,TRUTH]",
        help="A table's head, relation and tail, or the id of its nodes: names, or numbers from 1. Repeatable.",
    ),
    click.option("--as-relation", metavar="NAME", help="The relation of a table that has no column for it."),
    click.option(
        "--where",
        multiple=True,
        metavar="COLUMN[!]=VALUE",
        help="Keep only such rows of a table. Repeatable.",
    ),
    click.option(
        "--skip-rows",
        type=click.IntRange(0, 10**9),
        default=0,
        metavar="N",
        help="Pass over a table's first lines.",
    ),
    click.option("--no-quoting", is_flag=True, help="A quote in a table is a character like any other."),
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
    click.option(
        "--lenient", is_flag=True, help="Skip and count bad RDF statements, and rows with an empty end."
    ),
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
    click.option("--no-values", is_flag=True, help="Read no literals and no node properties."),
    click.option(
        "--display",
        multiple=True,
        metavar="[LABEL=]PROPERTY",
        help="The property that names nodes for people. Repeatable.",
    ),
    click.option(
        "--include",
        multiple=True,
        metavar="PROPERTY",
        help="Read this property although it is named like a credential. Repeatable.",
    ),
    click.option(
        "--merge",
        multiple=True,
        metavar="FILE",
        type=click.Path(),
        help="Read these pairs, from resolve, as one node or relation. Repeatable.",
    ),
    connection_options,
)


@dataclass(frozen=True)
class Source:
    """The SOURCE arguments, and how to read them and any other file of facts."""

    paths: tuple[str, ...]  # a database's address may hold a password
    format: str | None
    tables: TableOptions
    for_stores: dict[str, Any]
    base: str | None
    has_fact_files: bool  # such as those of --test

    @property
    def store(self) -> "StoreOptions":
        from kg_lnn.connectors._stores import store_options

        return store_options(**self.for_stores)

    def database(self) -> str:
        """The address for a job, which has no other source."""
        self.tables.check_use(has_tables=False)
        if len(self.paths) > 1:
            raise click.UsageError("a database must be the only source")
        return self.paths[0]

    def graph(
        self,
        model: "Model | None" = None,
        inference: "tuple[int | str, Review] | None" = None,
        index: str | None = None,
    ) -> "Graph":
        """What is not given is as it was when the `model` was learned.

        With the passes and the review of an `inference`, the graph is fit only for that.
        """
        from kg_lnn.connectors._index.folder import is_index
        from kg_lnn.connectors._read import read_sources

        store, tables, base = self.store, self.tables, self.base
        if self.has_fact_files and is_index(self.paths[0]):  # These options are then for those files.
            tables, base = TableOptions(), None
        if model:
            store = store.or_as_learned(model._learned.origin, self.paths[0])
            store = replace(store, exclude=(*store.exclude, *model._learned.settings.exclude))
            store = store.for_inference(model._learned, *inference) if inference else store
        return read_sources(self.paths, self.format, tables, store, base, index)

    def facts(self, paths: Iterable[str], *, keep_false: bool = False) -> list[Triple]:
        from kg_lnn.connectors._read import read_facts

        return [
            fact
            for path in paths
            for fact in read_facts(path, self.tables, base=self.base, keep_false=keep_false)
        ]


def _columns(text: str) -> tuple[str, list[str]]:
    """The file, if one is named, and its columns. A column's title may hold an equals sign too."""
    path, _, listed = text.rpartition("=")
    path, listed = (path, listed) if Path(path).suffix or Path(path).is_file() else ("", text)
    return path, [column.strip() for column in listed.split(",")]


def source_arguments(command: Command, *, required: bool = True) -> Command:
    """Adds SOURCE and the options for reading it, which the command receives as one `source`."""

    @click.argument(
        "paths",
        metavar="SOURCE..." if required else "[SOURCE...]",
        nargs=-1,
        required=required,
        envvar="NEO4J_URI",
    )
    @_reading_options
    @functools.wraps(command)
    def with_source(paths: tuple[str, ...], **given: Any) -> None:
        by_file, delimiter = dict(map(_columns, given.pop("columns"))), given.pop("delimiter")
        tables = TableOptions(
            by_file.pop("", None),
            "\t" if delimiter in ("tab", "\\t") else delimiter,
            given.pop("encoding"),
            given.pop("as_relation"),
            given.pop("skip_rows"),
            not given.pop("no_quoting"),
            given.pop("where"),
            given["lenient"],
            by_file,
        )
        for_stores = ("keys", "types", "labels", "graphs", "database", "truth_property", "lenient", "timeout")
        store = {name: given.pop(name) for name in (*for_stores, "display", "include")}
        store |= {"values": not given.pop("no_values"), "exclude": given.get("exclude", ())}
        if merge := given.pop("merge"):
            from kg_lnn.connectors._read import pairs_to_merge

            if given.get("output") not in (None, "-"):
                check_output(given["output"], merge)
            store["merge"] = tuple(pair for path in merge for pair in pairs_to_merge(path))
        has_fact_files = any(map(given.get, ("test", "known", "negatives", "facts_path")))
        source = Source(paths, given.pop("input_format"), tables, store, given.pop("base"), has_fact_files)
        command(source=source, **given)

    return with_source
