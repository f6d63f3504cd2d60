"""Inferred relationships, whose marks are their properties."""

from neo4j import Record

from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.marks import FORMAT, OWNER, RUN, VERSION
from kg_lnn._graph.names import Node
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import Written
from .connection import locking

_MARKS = (OWNER, RUN, FORMAT, "confidence", "score", "rule", "probability")
_IS_EDITED = f"any(key IN keys(r) WHERE NOT key IN {list(_MARKS)})"
# The id only says where to look. It may have been reused since the read, so the marks decide.
_FIND = f"""UNWIND $rows AS row
    MATCH ()-[r]->() WHERE elementId(r) = row[0] AND type(r) = row[1] AND r.{OWNER} = $owner
      AND coalesce(r.{RUN}, '') = coalesce(row[2], '')"""

_OWN = f"MATCH (h)-[r]->(t) WHERE r.{OWNER} = $owner"
_COLUMNS = f"""elementId(h) AS head, type(r) AS type, elementId(t) AS tail, elementId(r) AS id, {_IS_EDITED} AS edited,
    {", ".join(f"r.{mark} AS {mark}" for mark in _MARKS[1:])}"""

MARKED = f"{_OWN} RETURN {_COLUMNS}"
# Also those of a later format, so that they are refused.
EDITED = f"{_OWN} AND ({_IS_EDITED} OR r.{FORMAT} <> {VERSION}) RETURN {_COLUMNS}"
# A list for each node: the driver spends far longer on a row than on an item.
HANDLES = f"""MATCH (h) CALL (h) {{
      {_OWN} AND ($run IS NULL OR coalesce(r.{RUN}, '') = $run)
      RETURN collect([elementId(r), type(r), r.{RUN}]) AS handles
    }} WITH handles WHERE handles <> [] RETURN handles"""
# These two are for such handles, which `as_written` gives too.
RETRACT = f"{_FIND} {locking('r')}", f"{_FIND} AND NOT {_IS_EDITED} DELETE r RETURN count(*)"
HAND_OVER = (f"{_FIND} REMOVE {', '.join(f'r.{mark}' for mark in _MARKS)} RETURN count(*)",)


def as_written(head: Node, relation: str, tail: Node, row: Record, *, misplaced: bool) -> Written:
    confidence, score = (row[key] if isinstance(row[key], float) else 0.0 for key in ("confidence", "score"))
    fact = Fact(head, relation, tail, confidence, score, row["rule"], None, row["probability"])
    return Written(fact, str(row[RUN] or ""), misplaced, [row["id"], row["type"], row[RUN]], row["edited"])


def merge_queries(kind: str, finding: str) -> tuple[str, ...]:
    """For rows of (head's key, tail's key, confidence, score, rule, probability). `finding` binds h and t."""
    return (
        f"""UNWIND $rows AS row {finding}
        MERGE (h)-[r:{cypher.name(kind)} {{{OWNER}: $owner}}]->(t)
        ON CREATE SET r.{RUN} = $run, r.{FORMAT} = {VERSION}
        SET r.confidence = row[2], r.score = row[3], r.rule = row[4], r.probability = row[5]
        RETURN count(*)""",
    )
