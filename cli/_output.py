"""Prints results for people, and as JSON."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from kg_lnn._rules.listing import Rule

RULE_COLUMNS = ("weight", "importance", "support", "confidence", "PCA", "coverage", "rule")
ESTIMATE_NOTE = "~ marks figures estimated from a sample."


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False).encode())


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """Figures come first, aligned right. The last `text_columns` hold names, which are never cut short."""
    lines = [[_printable(cell) for cell in row] for row in rows]
    figures = len(columns) - text_columns
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.table import Column, Table

        table = Table(
            *(
                Column(name, justify="right", no_wrap=True) if i < figures else Column(name, overflow="fold")
                for i, name in enumerate(columns)
            ),
            box=None,
        )
        for line in lines:
            table.add_row(*line)
        Console(markup=False, emoji=False, highlight=False).print(table)
        return
    # In a pipe or file a row stays on one line, for grep.
    widths = [max(map(len, column)) for column in zip(columns, *lines, strict=True)]
    for line in [list(columns), *lines]:
        cells = (
            cell.rjust(widths[i]) if i < figures else cell.ljust(widths[i]) for i, cell in enumerate(line)
        )
        click.echo(" " + "  ".join(cells).rstrip())


def print_line(text: str = "", *, err: bool = False) -> None:
    click.echo(_printable(text), err=err)


def print_credentials(names: Iterable[str], *, err: bool = False) -> None:
    from kg_lnn.connectors._doubts import credentials_note

    if note := credentials_note(names):
        print_line(note, err=err)


def rule_row(rule: Rule) -> list[str]:
    mark = "~" if rule.estimated else ""
    shares = (f"{mark}{share:.2f}" for share in (rule.confidence, rule.pca_confidence, rule.head_coverage))
    return [
        f"{-rule.weight if rule.negated else rule.weight:.2f}",
        "-" if rule.ranks else f"{rule.importance:.0%}",
        f"{mark}{rule.support:,}",
        *shares,
        rule.text,
    ]


def support_text(support: Mapping[str, float]) -> str:
    return (
        f"From a confidence of {support['min_confidence']:.4g}, {support['right']:,} of the {support['drawn']:,} drawn "
        "facts are right, which supports the precision with 95% confidence."
    )


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _printable(text: str) -> str:
    """A name must not be able to move the cursor or recolour the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
