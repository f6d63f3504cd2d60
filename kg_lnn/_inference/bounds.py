"""The bounds on a fact's truth. Rules raise the lower one, and constraints lower the upper one.

A constraint says that a classical AND of two facts is false. Its downward pass gives each U = 1 − L of the other.
"""

from collections.abc import Iterator

import numpy as np

from kg_lnn._base.arrays import Ints
from kg_lnn._rules.printer import constraint_text
from kg_lnn._rules.tree import Head
from .contest import Contest
from .engine import Engine
from .results import Objection


def objections(engine: Engine, contest: Contest, head: Head, pair: Ints, is_known: bool) -> list[Objection]:
    """Those of the stored facts, or else those of the fact's rivals in the `contest`."""
    stored = list(_of_stored_facts(engine, head, pair))
    if stored or is_known or engine.learned.heads.get(head.name) != head:
        return stored
    found = []
    for claims in engine.claims_on(head):
        if claims.has_rivals and (best := contest.best_rival(claims, head.name, pair)):
            name, rival = best
            fact = engine.learned.heads[name].fact(*(engine.graph.node(int(end[0])) for end in rival[:2]))
            text = constraint_text(claims.constraint, engine.learned.shown)
            found.append(Objection(text, (fact,), True, round(1 - float(rival.confidences[0]), 6)))
    return found


def _of_stored_facts(engine: Engine, head: Head, pair: Ints) -> Iterator[Objection]:
    pairs = np.column_stack(engine.orientations(head.name, *pair[:, None])[1:])
    for claims in engine.claims_on(head):
        against = [facts for one in pairs if (facts := claims.against(head, one)) is not None]
        if against:
            yield Objection(
                constraint_text(claims.constraint, engine.learned.shown), tuple(against[0]), False, 0.0
            )
