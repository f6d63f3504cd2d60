"""Arguments and options that several commands share."""

import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from kg_lnn._base.device_names import DEVICES
from kg_lnn._base.errors import KgLnnError
from kg_lnn._graph.marks import DEFAULT_OWNER
from kg_lnn._graph.origin import DEFAULT_TIMEOUT, DEFAULT_WAIT
from kg_lnn._rules.model import DEFAULT_MIN_PROBABILITY, count_passes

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
    path, files = Path(output), (file for one in inputs for file in _files_of(one))
    if path.is_file() and any(file.exists() and path.samefile(file) for file in files):
        raise click.UsageError(f"{output} is an input too, and would be overwritten")
    if not path.exists() and not path.resolve().parent.is_dir():
        raise KgLnnError(f"cannot write {output}: the folder {path.parent} does not exist")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise KgLnnError(f"cannot write {output}: permission denied")


def _files_of(given: str) -> list[Path]:
    if not given or not Path(given).is_dir():
        return [Path(given)]
    from kg_lnn.connectors._index.folder import files_behind  # Not every command needs the connectors.

    return files_behind(given)
