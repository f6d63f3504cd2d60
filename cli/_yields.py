"""Sums up a run's new facts for people, on one screen however many relations there are."""

from collections.abc import Iterator, Mapping
from textwrap import shorten
from typing import Any

from ._output import counted

_MOST_ROWS, _MOST_NAMED, _MOST_LETTERS = 10, 3, 120

# By display name, a `Yield` as a dictionary.
Yields = Mapping[str, Mapping[str, Any]]


def total_text(yields: Yields) -> str:
    """As in "102 new facts, of which about 88 should be true"."""
    inferred, true = (sum(one[key] for one in yields.values()) for key in ("inferred", "expected_true"))
    return counted(inferred, "new fact") + f", of which about {true:,.0f} should be true" * bool(inferred)


def yield_lines(yields: Yields) -> Iterator[str]:
    """A table of the relations that get facts, and then the `notes`."""
    rows = sorted(
        ((one["inferred"], one["expected_true"], name) for name, one in yields.items() if one["inferred"]),
        reverse=True,
    )
    if rest := rows[_MOST_ROWS:]:
        rows[_MOST_ROWS:] = [
            (sum(row[0] for row in rest), sum(row[1] for row in rest), f"({counted(len(rest), 'other')})")
        ]
    if rows:
        yield f"{'new':>9}  should be true  relation"
    yield from (f"{inferred:9,}  {true:14,.0f}  {name}" for inferred, true, name in rows)
    yield from notes(yields)


def notes(yields: Yields) -> Iterator[str]:
    """On the relations that get no fact, and on what was withheld."""
    idle = {name: one for name, one in yields.items() if not one["inferred"]}
    if complete := {name: one["exceptions"] for name, one in idle.items() if one["looks_complete"]}:
        subject = counted(len(complete), "relation looks", "relations look")
        yield f"{subject} complete: {_listed(complete, 'exception')}."
    if unsure := {
        name: one["exceptions"] for name, one in idle.items() if one["exceptions"] and name not in complete
    }:
        yield (
            f"The graph cannot tell gaps from exceptions in {_listed(unsure, 'pair')}. "
            "State what it lacks by --missing, or judge a sample."
        )
    withheld = sorted(
        ((count, name, text) for name, one in yields.items() for text, count in one["withheld"].items()),
        reverse=True,
    )
    for count, name, text in withheld[:_MOST_NAMED]:
        yield f"Withheld {counted(count, 'fact')} of {name} that would break {shorten(text, _MOST_LETTERS)}"
    if others := withheld[_MOST_NAMED:]:
        yield f"Withheld {sum(row[0] for row in others):,} more under other constraints; `kg-lnn explain` says which."


def _listed(counts: Mapping[str, int], noun: str) -> str:
    names = sorted(counts, key=lambda name: -counts[name])
    named, others = (
        [f"{name} ({counted(counts[name], noun)})" for name in names[:_MOST_NAMED]],
        names[_MOST_NAMED:],
    )
    if others:
        return f"{', '.join(named)} and {len(others):,} more ({sum(counts[name] for name in others):,})"
    return ", ".join(named)
