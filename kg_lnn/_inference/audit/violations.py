"""One place where a graph breaks a constraint, a shape or a rule, and how likely that is to be an error."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from kg_lnn._graph.names import Node, Triple
from kg_lnn._rules.model import LEARNED, Evidence

# The only exception among this many cases is as likely to be an error as not.
_EVEN_CASES = 16
_STATED_ODDS = 20.0


class Law(NamedTuple):
    """A constraint, shape or rule, as a finding quotes it."""

    kind: str  # of the finding
    text: str
    words: str
    evidence: Evidence

    @property
    def odds(self) -> float:
        """That a violation is an error, before its own facts are looked at. Exceptions that are many are ordinary."""
        if self.evidence.source != LEARNED:
            return _STATED_ODDS
        return math.sqrt(self.evidence.cases / _EVEN_CASES) / max(1, self.evidence.violations)


@dataclass
class Violation:
    law: Law
    node: Node  # at which it is broken
    facts: tuple[Triple, ...]  # the stored facts that break it
    # Other stored facts that bring the law to bear, such as the node's class, each with its share of the suspicion.
    premises: dict[Triple, float] = field(default_factory=dict)
    expected: tuple[Triple, ...] = ()
    lacks: str = ""  # the predicate that the node has no fact of
    oddness: float = 1.0  # a factor on the law's odds
    is_guess: bool = False  # whether it breaks no constraint or shape, and so is listed only if it is likely
