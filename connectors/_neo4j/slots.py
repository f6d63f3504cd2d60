"""Inferred labels and properties. Each takes a *slot* of its node, beside the user's own, and has marks there."""

from collections.abc import Iterable

from neo4j import ManagedTransaction, Record

from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.marks import (
    CONFIDENCE,
    FORMAT,
    OWNER,
    PROBABILITY,
    PROPERTY_PREFIX,
    RULE,
    RUN,
    SCORE,
    TYPE_PREFIX,
    VALUE,
    VERSION,
)
from kg_lnn._graph.names import TYPE_RELATION, Node
from kg_lnn._graph.values import TEXT, Value, ValueName
from kg_lnn._inference.results import Fact
from kg_lnn._rules.tree import ClassHead, RelationHead, head_of
from kg_lnn.connectors._changes import Written, triple_of
from .connection import locking
from .keys import Schema
from .properties import property_value

_MARKS = (OWNER, RUN, FORMAT, CONFIDENCE, SCORE, RULE, PROBABILITY, VALUE)


def slot_of(fact: Fact) -> str | None:
    """None for a link."""
    head = head_of(triple_of(fact))
    return (
        None
        if isinstance(head, RelationHead)
        else (TYPE_PREFIX if isinstance(head, ClassHead) else PROPERTY_PREFIX) + head.name
    )


def marked_slots(properties: Iterable[str]) -> list[str]:
    """Those that some job has ever written."""
    return [key.removeprefix(f"{OWNER}_") for key in properties if key.startswith(f"{OWNER}_")]


def filled_slots(transaction: ManagedTransaction, schema: Schema) -> list[Record]:
    """With their marks. One without an owner is the user's own."""
    slots = [name for name in schema.labels if name.startswith(TYPE_PREFIX)]
    slots += [name for name in schema.properties if name.startswith(PROPERTY_PREFIX)]
    marks = ", ".join(f"n['{mark}_' + slot] AS {mark}" for mark in _MARKS)
    query = f"""MATCH (n) UNWIND $slots AS slot WITH n, slot
        WHERE slot IN labels(n) OR n[slot] IS NOT NULL OR n['{OWNER}_' + slot] IS NOT NULL
        RETURN elementId(n) AS id, slot, CASE WHEN n['{OWNER}_' + slot] IS NOT NULL THEN n[slot] END AS value,
          slot IN labels(n) OR n[slot] IS NOT NULL AS whole,
          coalesce(n[slot] <> n['{VALUE}_' + slot], false) AS edited, {marks}"""
    slots = sorted({*slots, *marked_slots(schema.properties)})
    return list(transaction.run(query, slots=slots)) if slots else []


def as_written(node: Node, row: Record) -> Written:
    """A slot that somebody has emptied counts as misplaced, so that it is cleared and written anew."""
    slot, thing = row["slot"], row["value"]
    if slot.startswith(TYPE_PREFIX):
        relation, tail = TYPE_RELATION, slot.removeprefix(TYPE_PREFIX)
    else:
        relation, tail = (
            slot.removeprefix(PROPERTY_PREFIX),
            ValueName(property_value(thing) or Value(TEXT, "")),
        )
    confidence, score = (row[key] if isinstance(row[key], float) else 0.0 for key in (CONFIDENCE, SCORE))
    fact = Fact(node, relation, tail, confidence, score, row[RULE], None, row[PROBABILITY])
    is_outdated = thing is not None and row[VALUE] is None
    return Written(fact, str(row[RUN]), not row["whole"], [row["id"], row[RUN]], row["edited"], is_outdated)


def fill_queries(slot: str, finding: str) -> tuple[str, ...]:
    """For rows of (key, value, confidence, score, rule, probability). `finding` binds h by the key."""
    name, mark = cypher.name(slot), {key: mark_of(key, slot) for key in _MARKS}
    is_label, found = slot.startswith(TYPE_PREFIX), f"UNWIND $rows AS row {finding} WITH h AS n, row"
    is_free = f"NOT n:{name}" if is_label else f"n.{name} IS NULL"
    return (
        f"{found} {locking('n')}",
        f"""{found} WHERE ({mark[OWNER]} = $owner AND NOT {_is_edited(slot)}) OR ({mark[OWNER]} IS NULL AND {is_free})
        SET {f"n:{name}" if is_label else f"n.{name} = row[1], {mark[VALUE]} = row[1]"}, {mark[OWNER]} = $owner,
          {mark[RUN]} = coalesce({mark[RUN]}, $run), {mark[FORMAT]} = {VERSION},
          {mark[CONFIDENCE]} = row[2], {mark[SCORE]} = row[3], {mark[RULE]} = row[4],
          {mark[PROBABILITY]} = row[5]
        RETURN count(*)""",
    )


def handles_query(slot: str) -> str:
    """For a job's, or one run's, as `as_written` gives them."""
    run = mark_of(RUN, slot)
    return f"""MATCH (n) WHERE {mark_of(OWNER, slot)} = $owner AND ($run IS NULL OR coalesce({run}, '') = $run)
        RETURN elementId(n), {run}"""


def retract_queries(slot: str) -> tuple[str, ...]:
    own = f"n{':' if slot.startswith(TYPE_PREFIX) else '.'}{cypher.name(slot)}"
    return (
        f"{_finding(slot)} {locking('n')}",
        f"{_finding(slot)} AND NOT {_is_edited(slot)} REMOVE {own}, {_all_marks(slot)} RETURN count(*)",
    )


def hand_over_queries(slot: str) -> tuple[str, ...]:
    return (f"{_finding(slot)} REMOVE {_all_marks(slot)} RETURN count(*)",)


def _finding(slot: str) -> str:
    """For the handles of `as_written`. The id may have been reused since the read, so the marks decide."""
    return f"""UNWIND $rows AS row MATCH (n) WHERE elementId(n) = row[0] AND {mark_of(OWNER, slot)} = $owner
          AND coalesce({mark_of(RUN, slot)}, '') = coalesce(row[1], '')"""


def _is_edited(slot: str) -> str:
    return f"coalesce(n.{cypher.name(slot)} <> {mark_of(VALUE, slot)}, false)"


def _all_marks(slot: str) -> str:
    return ", ".join(mark_of(key, slot) for key in _MARKS)


def mark_of(key: str, slot: str) -> str:
    return f"n.{cypher.name(f'{key}_{slot}')}"
