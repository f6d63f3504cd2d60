"""Arguments and options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from kg_lnn._base.device_names import DEVICES
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.marks import DEFAULT_OWNER
from kg_lnn._graph.names import Triple
from kg_lnn._graph.origin import DEFAULT_TIMEOUT, DEFAULT_WAIT
from kg_lnn._rules.model import DEFAULT_MIN_PROBABILITY, count_passes
from kg_lnn._tables.options import TableOptions

if TYPE_CHECKING:
    from kg_lnn._api.graph import Graph
    from kg_lnn._api.model import Model
    from kg_lnn._review.decisions import Review
    from kg_lnn.connectors._stores import StoreOptions

Command = Callable[..., None]

model_argument = click.argument("model_path", metavar="MODEL", type=click.Path())
model_option = click.option(
    "--model", "model_path", metavar="MODEL", type=click.Path(), help="Default: learn one now."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Default: one for each core."
)
device_option = click.option(
    "--device",
    type=click.Choice(DEVICES),
    default="auto",
    help="auto is the CPU. cuda is unmeasured on a GPU.",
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


def _passes(text: str) -> int | str:
    passes = int(text) if text.isdecimal() and len(text) < 10 else text.lower()
    try:
        count_passes(passes)
    except KgLnnError as error:
        raise click.BadParameter(str(error)) from None
    return passes


target_option = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME",
    help="Only this relation, property or class. Repeatable.",
)


def _shares(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    shares = {}
    for text in texts:
        name, _equals, share = (part.strip() for part in text.rpartition("="))
        try:
            shares[name] = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name:
            raise click.BadParameter(
                f"write a relation and a share, as in parent=0.1 or parent=10%, not {text!r}"
            )
    return shares


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Which new facts are wanted."""
    share = click.FloatRange(0, 1)
    for option in (
        click.option(
            "--missing",
            multiple=True,
            metavar="RELATION=SHARE",
            callback=_shares,
            help="The share of its true facts that the graph lacks, if you know it. Repeatable.",
        ),
        click.option(
            "--min-confidence",
            type=share,
            metavar="C",
            help="Select by confidence. Alone, it ignores the probability.",
        ),
        click.option(
            "--min-probability",
            type=share,
            metavar="P",
            help=f"Leave out facts that are less likely to be true. Default: {DEFAULT_MIN_PROBABILITY}.",
        ),
    ):
        command = option(command)
    return command


exclude_option = click.option(
    "--exclude",
    multiple=True,
    metavar="NAME",
    help="Ignore this relation or property altogether. Repeatable.",
)
review_option = click.option(
    "--review",
    metavar="FILE",
    type=click.Path(),
    help="Decisions on facts and rules, as the report saves them.",
)
precision_option = click.option(
    "--precision",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="P",
    help="Write only what the judged sample in --review shows to be this precise.",
)
explain_option = click.option(
    "--explain", is_flag=True, help="Add the simplest strong rule and one path to each row."
)
ray_option = click.option("--ray", metavar="ADDRESS", help="Spread the relations over this Ray cluster.")
no_constraints_option = click.option(
    "--no-constraints", is_flag=True, help="Give also the facts that break a constraint."
)
passes_option = click.option(
    "--passes",
    default="1",
    metavar="N|all",
    callback=lambda _context, _option, text: _passes(text),
    help="Let inferred facts feed the rules, this often or until nothing is new. Default: 1.",
)
job_options = options(
    click.option(
        "--write", is_flag=True, help="Change the database. Without it, only show what would change."
    ),
    click.option(
        "--owner", default=DEFAULT_OWNER, metavar="NAME", help="The job's name. Jobs leave each other alone."
    ),
    click.option(
        "--wait",
        type=click.FloatRange(min=0),
        default=DEFAULT_WAIT,
        metavar="SECONDS",
        help=f"The wait for another run of the job to end. Default: {DEFAULT_WAIT:.0f}.",
    ),
    click.option("--update-url", metavar="URL", help="Endpoint: where it takes updates."),
)
consent_options = options(
    click.option("--skip-unkeyed", is_flag=True, help="Neo4j: skip nodes whose key is missing or duplicate."),
    click.option(
        "--allow-mass-retraction", is_flag=True, help="Go ahead even if most earlier facts no longer follow."
    ),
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


def if_given(name: str) -> Any:
    """The value of an option, or None if it is only the default."""
    context = click.get_current_context()
    return None if context.get_parameter_source(name) == ParameterSource.DEFAULT else context.params[name]


def refuse(names: Iterable[str], purpose: str) -> None:
    """Fails if one of these options was given."""
    for option in click.get_current_context().command.params:
        if option.name in names and if_given(option.name) is not None:
            raise click.UsageError(f"{option.opts[-1]} is for {purpose}")


def check_output(output: str, inputs: Iterable[str]) -> None:
    """Fails before the work, not after it, and never lets a result replace what it was made from."""
    from kg_lnn.connectors._index.folder import files_behind, is_index

    path = Path(output)
    files = (file for one in inputs for file in (files_behind(one) if is_index(one) else [Path(one)]))
    if path.is_file() and any(file.exists() and path.samefile(file) for file in files):
        raise click.UsageError(f"{output} is an input too, and would be overwritten")
    if not path.exists() and not path.resolve().parent.is_dir():
        raise KgLnnError(f"cannot write {output}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise KgLnnError(f"cannot write {output}: permission denied")
