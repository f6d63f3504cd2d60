"""SQL that withholds the facts which are stored already or break a constraint."""

from collections.abc import Sequence

from kg_lnn._export.layout import double
from kg_lnn._export.restrictions import Limit, Restrictions
from kg_lnn._rules.clauses import ENDS
from kg_lnn._rules.model import TIE, Learned
from kg_lnn._rules.tree import HEAD, TAIL, ClassHead, Head
from .graph import SqlGraph
from .text import constants, join, nested, select

_PAIR = "least(X, Y), greatest(X, Y)"
COLUMNS = "head, relation, tail, score, confidence"


def entrants(graph: SqlGraph, head: Head, scored: str, asked: Restrictions) -> str:
    """The rows that the stored facts neither hold nor rule out, and whether each `wins` against its target's others.

    An undirected fact has a row for each direction, and one of them is `turned`.
    """
    joins, tests, wins = _absences(graph, head, asked), ["X <> Y"] * asked.irreflexive, []
    for i, (end, classes) in enumerate(asked.end_classes):
        joins.append(_flag(graph, classes, end, f"fits{i}"))
        # A graph without any classes says nothing about them.
        tests.append(f"(fits{i} OR (SELECT count(*) FROM {graph.classes()}) = 0)")
    for i, (end, most, classes) in enumerate([*(Limit(end, 1, ()) for end in asked.single), *asked.limits]):
        other, claim, exempt = TAIL if end == HEAD else HEAD, end, ""
        counted = [join("SEMI", graph.members(classes, other), [other])] if classes else []
        stored = nested(graph.links([head.name], *ENDS))
        joins.append(
            join("LEFT", select(f"{end}, count(*) AS taken{i}", stored, *counted, group_by=end), [end])
        )
        if classes:
            joins.append(_flag(graph, classes, other, f"counts{i}"))
            claim, exempt = f"{end}, counts{i}", f"counts{i} IS NULL OR "
        room = f"{most} - coalesce(taken{i}, 0)"
        tests.append(f"({exempt}{room} > 0)")
        wins.append(f"({exempt}{_as_good(claim, 'score')} <= {room})")
    wins += [f"{_as_good(_PAIR, 'score')} = 1"] * asked.asymmetric
    columns = f"X, Y, score, {'' if asked.undirected else 'false AS '}turned, "
    columns += ("\n  AND ".join(wins) or "true") + " AS wins"
    return select(columns, nested(_both_ways(scored) if asked.undirected else scored), *joins, where=tests)


def winners(learned: Learned, heads: Sequence[Head], rows: str) -> str:
    """The facts that win, also against those of the other `heads`. Each row's `target` is a position among these."""
    groups = ([i for i, head in enumerate(heads) if head in one.heads] for one in learned.constraints)
    contests = [(i, number) for number, group in enumerate(groups) if group[1:] for i in group]
    if not contests:
        return select(COLUMNS, nested(rows), where=["wins", "NOT turned"])
    wins = f"wins AND (contest IS NULL OR {_as_good('contest, X, Y', 'confidence')} = 1)"
    listed = join("LEFT", constants("target, contest", contests), ["target"])
    judged = select(f"{COLUMNS},\n  {wins} AS wins_all", nested(rows), listed)
    return select(COLUMNS, nested(judged), group_by=f"{COLUMNS} HAVING bool_and(wins_all)")


def _absences(graph: SqlGraph, head: Head, asked: Restrictions) -> list[str]:
    if isinstance(head, ClassHead):
        return [join("ANTI", graph.members([head.name, *asked.absent_classes], HEAD), [HEAD])]
    relations: dict[tuple[str, str], list[str]] = {ENDS: [head.name]}
    for start, name, end in asked.absent_links:
        relations.setdefault((start, end), []).append(name)
    return [join("ANTI", graph.links(names, *ends), ENDS) for ends, names in relations.items()]


def _flag(graph: SqlGraph, classes: Sequence[str], end: str, name: str) -> str:
    """A join for a column that is true where the end has one of the classes, and else null."""
    return join("LEFT", select(f"{end}, true AS {name}", nested(graph.members(classes, end))), [end])


def _as_good(claim: str, strength: str) -> str:
    """How many rows with the same claim are at least as good as this one, itself included."""
    frame = f"RANGE BETWEEN UNBOUNDED PRECEDING AND {double(TIE)} FOLLOWING"
    return f"count(*) OVER (PARTITION BY {claim} ORDER BY {strength} DESC {frame})"


def _both_ways(scored: str) -> str:
    """Each pair by its higher score, or else in the order of its names, and again `turned`."""
    order = f"score + CASE WHEN X < Y THEN {double(TIE)} ELSE 0e0 END DESC"
    placed = select(f"*, row_number() OVER (PARTITION BY {_PAIR} ORDER BY {order}) AS place", nested(scored))
    return select(
        f"{turning(HEAD, TAIL)} AS X, {turning(TAIL, HEAD)} AS Y, score, turned",
        f"{nested(placed)} AS pairs",
        "CROSS JOIN (VALUES (false), (true)) AS directions(turned)",
        where=["place = 1", "NOT (turned AND pairs.X = pairs.Y)"],
    )


def turning(end: str, other: str) -> str:
    return f"CASE WHEN turned THEN {other} ELSE {end} END"
