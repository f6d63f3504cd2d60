"""Keeps as much of a model as its file can hold, so that one bad figure does not cost a long run."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .model import Learned, Rules, Statistics

_log = logging.getLogger("kg_lnn")
_MOST = 10**18


def salvaged(learned: Learned, fault: Callable[[Learned], str | None]) -> Learned:
    """`fault` says why a model could not be read back.

    Counts are brought into their range. A target whose rules are still faulty is left to be learned again.
    """
    blank = replace(learned, relations={}, constraints={}, shapes={}, axioms=())

    def is_sound(name: str, outcome: str = "it is left out", **part: Any) -> bool:
        if cause := fault(replace(blank, **part)):
            _log.warning("%s has a bad figure (%s), so %s; please report this", name, cause, outcome)
        return not cause

    relations, pending = dict(learned.relations), set(learned.pending)
    for name, rules in learned.relations.items():
        if not is_sound(repr(name), "its counts are saved within their range", relations={name: rules}):
            bodies = {body: _within_range(own) for body, own in rules.bodies.items()}
            relations[name] = replace(rules, bodies=bodies, quality=None)
            if not is_sound(repr(name), "its rules are left out", relations={name: relations[name]}):
                relations[name] = Rules(rules.facts, kind=rules.kind, no_rule="its rules had a bad figure")
                pending.add(name)
    return replace(
        learned,
        relations=relations,
        pending=tuple(sorted(pending)),
        constraints={
            one: its
            for one, its in learned.constraints.items()
            if is_sound("a constraint", constraints={one: its})
        },
        shapes={one: its for one, its in learned.shapes.items() if is_sound("a shape", shapes={one: its})},
        axioms=tuple(one for one in learned.axioms if is_sound("an axiom", axioms=(one,))),
    )


def _within_range(counts: Statistics) -> Statistics:
    least = {"support": 0, "absent": 0, "absent_pca": 0, "count": 1, "importance": 0.0}
    faulty: dict[str, Any] = {
        name: low for name, low in least.items() if not low <= getattr(counts, name) < _MOST
    }
    return replace(counts, estimated=counts.estimated or bool(faulty), **faulty)
