"""`kg-lnn undo`"""

from typing import Any

import click

from ._changes import print_edits
from ._options import connection_options, job_options, json_option
from ._output import counted, print_json, print_line, print_table


@click.command()
@click.argument("store", metavar="SOURCE", envvar="NEO4J_URI")
@job_options
@click.option("--run", metavar="ID", help="Only the facts that this run created. Default: all of the job's.")
@connection_options
@json_option
def undo(store: str, as_json: bool, **given: Any) -> None:
    """Remove from a database what enrich wrote.

    \b
    Example:
      kg-lnn undo bolt://localhost:7687 --write
    """
    from kg_lnn import connectors

    summary = connectors.undo(store, **given)
    if as_json:
        print_json(summary)
        return
    rows = [
        [f"{n:,}", owner, run or "-"] for owner, runs in summary["runs"].items() for run, n in runs.items()
    ]
    if rows:
        print_table(["facts", "owner", "run"], rows, text_columns=2)
        print_line()
    print_edits(summary["edited"], "stayed, as yours" if summary["written"] else "would stay, as yours")
    parts = [counted(summary["retracted"], "fact")]
    parts += [counted(summary["decisions"], "remembered decision")] * bool(summary["decisions"])
    parts += [counted(len(summary["guards"]), "guard")] * bool(summary["guards"])
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    facts = f"{listed} of the job {summary['owner']!r}"
    print_line(f"Removed {facts}." if summary["written"] else f"Dry run: --write would remove {facts}.")
