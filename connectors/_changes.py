"""The changes that a run makes to a database, as plain data for a store to carry out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kg_lnn._graph.names import Triple
from kg_lnn._inference.results import Fact

Decision: TypeAlias = tuple[str, str, str, str, str]  # as a row of a review file
Missed: TypeAlias = Counter[
    tuple[str, str]
]  # by change and relation, the facts that were not there to be changed
DIGITS = 6  # of a stored confidence or score
_FEWEST_IN_A_MASS = 10


@dataclass(frozen=True, slots=True)
class Written:
    """A fact that the job wrote earlier."""

    fact: Fact
    run: str
    misplaced: bool = False  # stored in another way than this run would store it
    handle: object = None  # what the store needs to find it again
    edited: bool = False  # by a person, so that it is no longer the job's to change
    outdated: bool = False  # it lacks a mark that this release writes


class JobRecord(NamedTuple):
    """What a job remembers, as JSON."""

    decisions: tuple[str, ...] = ()  # sorted
    guards: str = ""


@dataclass
class Plan:
    added: list[Fact] = field(default_factory=list)
    updated: list[Written] = field(default_factory=list)  # each with its new values
    retracted: list[Written] = field(default_factory=list)
    unchanged: list[Written] = field(default_factory=list)
    edited: list[Written] = field(default_factory=list)
    intended: int = 0  # how many of the retracted the user now states, or has barred

    @property
    def is_empty(self) -> bool:
        return not (self.added or self.updated or self.retracted)

    @property
    def is_mass_retraction(self) -> bool:
        """Whether most of the job's facts are lost, as after a failed import or with the wrong model."""
        lost = len(self.retracted) - self.intended
        moved = {triple_of(old.fact) for old in self.retracted}.intersection(map(triple_of, self.added))
        lost -= len(moved)
        return lost >= _FEWEST_IN_A_MASS and lost > len(self.updated) + len(self.unchanged) + len(moved)


def triple_of(fact: Fact) -> Triple:
    return fact.head, fact.relation, fact.tail
