"""The command group, and how a failure ends."""

import gc
import io
import logging
import os
import re
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

import click

from kg_lnn._base.errors import KgLnnError, underlying
from kg_lnn._base.wording import naming_flags
from ._check import check
from ._enrich import enrich
from ._evaluate import evaluate
from ._explain import explain
from ._export import export
from ._index import index
from ._infer import infer
from ._learn import learn
from ._predict import predict
from ._report import report
from ._resolve import resolve
from ._rules import rules
from ._sample import sample
from ._score import score
from ._stats import stats
from ._undo import undo


def _without_credentials(message: str) -> str:
    """A database's address may have been typed where a file belongs."""
    return re.sub(r"://\S*@", "://", message)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with naming_flags():
                return super().invoke(ctx)
        except SystemError as error:
            raise underlying(error) from None
        except KgLnnError as error:
            raise click.ClickException(_without_credentials(str(error))) from error
        except click.UsageError as error:
            message = error.format_message()
            if message == _without_credentials(message):
                raise
            raise click.UsageError(_without_credentials(message), error.ctx) from None
        except MemoryError as error:
            raise click.ClickException("out of memory") from error
        except BrokenPipeError:
            raise
        except OSError as error:
            # Otherwise Python would try the same write again on its way out, and print a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise click.ClickException(str(error)) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "kg-lnn",
    cls=_Commands,
    commands=[
        stats,
        index,
        learn,
        rules,
        predict,
        infer,
        score,
        explain,
        check,
        resolve,
        report,
        sample,
        evaluate,
        export,
        enrich,
        undo,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="kg-lnn")
def commands() -> None:
    """Learn readable, weighted rules from a knowledge graph and infer the links that it lacks.

    SOURCE is one or more triple tables or RDF files, compressed or not, or - for standard input; or
    else a Neo4j URI (by default NEO4J_URI), the URL of a SPARQL endpoint, or a folder from `index`.

    \b
    Example:
      kg-lnn learn family.tsv -o rules.json
      kg-lnn infer rules.json family.tsv -o new.tsv
    """


def main() -> None:
    logging.basicConfig(format="Warning: %(message)s")
    notes = logging.getLogger("kg_lnn.progress")
    notes.setLevel(logging.INFO)
    notes.addHandler(logging.StreamHandler())
    notes.propagate = False
    # They log each retry, and the last failure is reported anyway.
    for library in ("neo4j", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    # Unwinding, unlike dying on the spot, removes a half-written file.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output is read as UTF-8, like every file that kg-lnn writes.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    # A model is millions of small objects without cycles, which the collector would search over and over.
    gc.set_threshold(200_000, 50, 50)
    try:
        commands()
    except SystemExit as ending:
        # Python would wait for a thread that is still inside a kernel, though nobody wants its result.
        if ending.code and any(one.name.startswith("ThreadPool") for one in threading.enumerate()):
            with suppress(OSError):
                sys.stderr.flush()
                sys.stdout.flush()
            os._exit(int(ending.code))
        # Collecting torch's objects and the model's would only delay the exit. But torch's optimisers
        # load triton, which reports any object of its own that is left as a leak.
        if "triton" not in sys.modules:
            gc.freeze()
        raise
