"""What the constraints ask of one target's new facts, in the terms that a query needs."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Restrictions:
    """Ends are `HEAD` and `TAIL`. What holds at one end of an undirected relation holds at both."""

    undirected: bool = False
    irreflexive: bool = False
    asymmetric: bool = False
    single: tuple[str, ...] = ()  # the ends at which a node has one fact
    absent_links: tuple[tuple[str, str, str], ...] = ()  # from one end, by a relation, to the other
    absent_classes: tuple[str, ...] = ()  # of the head
    end_classes: tuple[tuple[str, tuple[str, ...]], ...] = ()  # an end, and classes of which it needs one

    @property
    def has_other_heads(self) -> bool:
        """Whether a fact's rival may have another head."""
        return self.undirected or self.asymmetric or TAIL in self.single


def restrictions_on(learned: Learned, head: Head) -> Restrictions:
    own = [one for one in learned.constraints if head in one.heads]
    kinds = {one.kind for one in own}
    undirected = UNDIRECTED in kinds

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
        absent_links=tuple(links),
        absent_classes=tuple(others(DISJOINT)),
        end_classes=tuple(
            (end, one.predicates[1:]) for one in own if one.kind in (DOMAIN, RANGE) for end in ends(one.kind)
        ),
    )
