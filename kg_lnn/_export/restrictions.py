"""What the constraints ask of one target's new facts, in the terms that a query needs."""

from dataclasses import dataclass
from typing import NamedTuple

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.wording import option
from kg_lnn._rules.model import Learned
from kg_lnn._rules.tree import (
    ASYMMETRIC,
    DISJOINT,
    DOMAIN,
    EXCLUSIVE,
    HEAD,
    IRREFLEXIVE,
    ONE_HEAD,
    ONE_TAIL,
    RANGE,
    TAIL,
    UNDIRECTED,
    Head,
)


class Limit(NamedTuple):
    """A node at this `end` has at most so many facts. If there are `classes`, only other ends that have one count."""

    end: str
    most: int
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Restrictions:
    """Ends are `HEAD` and `TAIL`. What holds at one end of an undirected relation holds at both."""

    undirected: bool = False
    irreflexive: bool = False
    asymmetric: bool = False
    single: tuple[str, ...] = ()  # the ends at which a node has one fact
    limits: tuple[Limit, ...] = ()  # those that take counting
    absent_links: tuple[tuple[str, str, str], ...] = ()  # from one end, by a relation, to the other
    absent_classes: tuple[str, ...] = ()  # of the head
    end_classes: tuple[tuple[str, tuple[str, ...]], ...] = ()  # an end, and classes of which it needs one

    @property
    def has_other_heads(self) -> bool:
        """Whether a fact's rival may have another head."""
        return self.undirected or self.asymmetric or TAIL in (*self.single, *(one.end for one in self.limits))


def restrictions_on(learned: Learned, head: Head) -> Restrictions:
    own = [one for one in learned.constraints if head in one.heads]
    kinds, counting = (
        {one.kind for one in own if not one.is_counting},
        [one for one in own if one.is_counting],
    )
    undirected = UNDIRECTED in kinds

    if undirected and counting:
        raise KgLnnError(
            f"a query cannot count the facts of the undirected relation {head.name!r}; "
            f"export it with {option('constraints', False)}"
        )

    def ends(kind: str) -> tuple[str, ...]:
        return (HEAD, TAIL) if undirected else (HEAD,) if kind in (ONE_TAIL, DOMAIN) else (TAIL,)

    def others(kind: str) -> list[str]:
        return sorted({name for one in own if one.kind == kind for name in one.predicates} - {head.name})

    links = [(HEAD, name, TAIL) for name in others(EXCLUSIVE)]
    links += [link[::-1] for link in links if undirected] + [(TAIL, head.name, HEAD)] * (ASYMMETRIC in kinds)
    return Restrictions(
        undirected=undirected,
        irreflexive=IRREFLEXIVE in kinds,
        asymmetric=ASYMMETRIC in kinds,
        single=tuple(sorted({end for kind in kinds & {ONE_TAIL, ONE_HEAD} for end in ends(kind)})),
        limits=tuple(Limit(end, one.most, one.predicates[1:]) for one in counting for end in ends(one.kind)),
        absent_links=tuple(links),
        absent_classes=tuple(others(DISJOINT)),
        end_classes=tuple(
            (end, one.predicates[1:]) for one in own if one.kind in (DOMAIN, RANGE) for end in ends(one.kind)
        ),
    )
