"""Carries out a plan in Neo4j, in batches that are each safe to repeat."""

import gc
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from neo4j import Record
from neo4j.exceptions import Neo4jError

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.marks import DECISIONS, FORMAT, JOB, JOB_LABEL, OWNER, RUN, TYPE_PREFIX, VERSION
from kg_lnn._graph.names import Node
from kg_lnn._graph.origin import Key
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import DIGITS, Decision, Missed, Plan, Written
from kg_lnn.connectors._stores import StoreOptions, check_version, parsed_decisions
from . import slots
from .connection import Connection, is_forbidden
from .keys import Identities, is_indexed, read_schema
from .reading import choose_origin, fill, take_snapshot

_log = logging.getLogger("kg_lnn")
BATCH = 5000
_MOST_NODES_SCANNED = 100_000_000

# The id only says where to look. It may have been reused since the read, so the marks decide.
_RETRACT = f"""UNWIND $rows AS row
MATCH ()-[r]->() WHERE elementId(r) = row[0] AND type(r) = row[1] AND r.{OWNER} = $owner
  AND coalesce(r.{RUN}, '') = coalesce(row[2], '') AND coalesce(r.score, '') = coalesce(row[3], '')
DELETE r RETURN count(*)"""


class Neo4jStore:
    def __init__(self, connection: Connection, options: StoreOptions) -> None:
        self._connection, self.name, self._options = connection, connection.name, options
        self._identities = Identities([], {}, {})
        self._taken: set[tuple[Node, str | None]] = set()  # the slots of the user and of other jobs

    def read(self, builder: GraphBuilder, owner: str | None = None) -> list[Written]:
        self._schema = read_schema(self._connection)
        origin = choose_origin(self._options, self._schema)
        wanted = (
            None
            if builder.reads_values
            else list(filter(builder.display_names.may_name, self._schema.properties))
        )
        with self._connection.session() as session, _without_collecting():
            snapshot = session.execute_read(take_snapshot, origin, self._schema, wanted, owner)
            self._identities, nodes = fill(builder, snapshot, origin)

        def node(element: str) -> Node:
            return nodes.get(snapshot.numbers.get(element, -1), "_:unread")

        def written(edge: Record) -> Written:
            check_version(edge["version"], self.name)
            kind = edge["type"]
            is_plain = self._options.same_type and kind in snapshot.types
            relation = kind if is_plain else kind.removeprefix(TYPE_PREFIX)
            confidence, score = (
                edge[key] if isinstance(edge[key], float) else 0.0 for key in ("confidence", "score")
            )
            return Written(
                Fact(
                    node(edge["head"]),
                    relation,
                    node(edge["tail"]),
                    confidence,
                    score,
                    edge["rule"],
                    None,
                    edge["probability"],
                ),
                str(edge["run"]),
                misplaced=kind != self._type_for(relation),
                handle=[edge["id"], kind, edge["run"], edge["score"]],
            )

        self._taken = {(node(row["id"]), row["slot"]) for row in snapshot.slots if row[OWNER] != owner}
        own_slots = [row for row in snapshot.slots if row[OWNER] == owner]
        for version in {row[FORMAT] for row in own_slots}:
            check_version(version, self.name)
        return [
            *map(written, snapshot.marked),
            *(slots.as_written(node(row["id"]), row) for row in own_slots),
        ]

    def decisions(self, owner: str) -> list[Decision]:
        query = f"MATCH (job:{JOB_LABEL} {{{JOB}: $owner}}) RETURN job.{FORMAT}, job.{DECISIONS}"
        if JOB_LABEL not in self._connection.column("CALL db.labels()"):
            return []
        jobs = self._connection.rows(query, owner=owner)
        for version, _ in jobs:
            check_version(version, self.name)
        return parsed_decisions((text for _, texts in jobs for text in texts or ()), self.name)

    def remember(self, owner: str, decisions: list[Decision]) -> None:
        job = f"(job:{JOB_LABEL} {{{JOB}: $owner}})"
        if decisions:
            query = f"MERGE {job} SET job.{FORMAT} = {VERSION}, job.{DECISIONS} = $rows RETURN count(*)"
        else:
            query = f"MATCH {job} DELETE job RETURN count(*)"
        self._connection.write(query, owner=owner, rows=list(map(json.dumps, decisions)))

    def check_writable(self, owner: str, graph: IndexedGraph, targets: Sequence[str]) -> None:
        """A role may be allowed only some types, so one target that can be written is enough."""
        labels, refusal = cypher.any_of(self._options.labels), None
        for target in targets or graph.relations:
            if target in graph.relation_ids:
                change = f"CREATE (n)-[:{cypher.name(self._type_for(target))} {{{OWNER}: ''}}]->(n)"
            else:
                change = f"SET n.{OWNER} = ''"
            try:
                return self._connection.rehearse(f"MATCH (n{labels}) WITH n LIMIT 1 {change}")
            except Neo4jError as error:
                if not is_forbidden(error):
                    return None  # The real write may not break the same constraint.
                refusal = refusal or error
        if refusal:
            raise KgLnnError(
                f"{self.name} would refuse the write, so nothing was learned: {' '.join(str(refusal.message).split())}"
            )
        return None

    def obstacle(self, fact: Fact) -> str | None:
        if self._taken and (fact.head, slots.slot_of(fact)) in self._taken:
            return "taken"
        return next(filter(None, map(self._identities.flaws.get, _nodes_of(fact))), None)

    def check(self, plan: Plan) -> None:
        facts = [*plan.added, *(new.fact for new in plan.updated)]
        lookups = Counter(self._identities.key_of[node] for fact in facts for node in _nodes_of(fact))
        for label, key in sorted(lookups):
            if is_indexed(self._connection, self._schema, (label, key)):
                continue
            remedy = "give them a label"
            if label:
                remedy = f"run CREATE CONSTRAINT FOR (n:{cypher.name(label)}) REQUIRE n.{cypher.name(key)} IS UNIQUE"
            problem = f"the key {key!r} of {repr(label) if label else 'unlabelled'} nodes has no index"
            nodes = self._connection.column(
                f"MATCH (n{cypher.any_of([label] if label else [])}) RETURN count(n)"
            )
            if nodes[0] * lookups[label, key] > _MOST_NODES_SCANNED:
                raise KgLnnError(f"{problem}, so writing would take too long; {remedy}")
            _log.warning("%s, so writing is slow; %s", problem, remedy)

    def apply(self, plan: Plan, owner: str, run: str) -> Missed:
        """Retracts links last, so that readers never see less than both runs agree on. Slots are cleared first, since
        a new value may need the same.
        """
        handles: dict[tuple[str | None, str], list[object]] = {}
        for old in plan.retracted:
            handles.setdefault((slots.slot_of(old.fact), old.fact.relation), []).append(old.handle)
        missed, marks = Missed(), {"owner": owner, "run": run}
        with track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance:
            for (slot, relation), rows in handles.items():
                if slot:
                    missed["retracted", relation] += self._in_batches(
                        slots.retract_query(slot), rows, marks, advance
                    )
            for change, facts in (("added", plan.added), ("updated", [new.fact for new in plan.updated])):
                for relation, query, rows in self._merges(facts):
                    missed[change, relation] += self._in_batches(query, rows, marks, advance)
            for (slot, relation), rows in handles.items():
                if not slot:
                    missed["retracted", relation] += self._in_batches(_RETRACT, rows, marks, advance)
        return missed

    def runs(self) -> dict[str, dict[str, int]]:
        counts = Counter[tuple[str, str]]()
        for pattern, mark, _ in self._places():
            for owner, run, count in self._connection.rows(
                f"""MATCH {pattern} WHERE {mark[OWNER]} IS NOT NULL
                RETURN toString({mark[OWNER]}), coalesce(toString({mark[RUN]}), ''), count(*)"""
            ):
                counts[owner, run] += count
        runs: dict[str, dict[str, int]] = {}
        for (owner, run), count in sorted(counts.items()):
            runs.setdefault(owner, {})[run] = count
        return runs

    def remove(self, owner: str, run: str | None) -> None:
        places = self._places()
        for pattern, mark, _ in places:
            query = f"MATCH {pattern} WHERE {mark[OWNER]} = $owner RETURN DISTINCT {mark[FORMAT]}"
            for (version,) in self._connection.rows(query, owner=owner):
                check_version(version, self.name)
        # One scan with the server's own batches. Asking for a batch at a time would scan once for each.
        for pattern, mark, removal in places:
            self._connection.write_in_batches(
                f"""MATCH {pattern} WHERE {mark[OWNER]} = $owner AND ($run IS NULL OR {mark[RUN]} = $run)
                CALL (n) {{ {removal} }} IN TRANSACTIONS OF {BATCH} ROWS""",
                owner=owner,
                run=run,
            )

    def _places(self) -> list[tuple[str, dict[str, str], str]]:
        """For relationships and for each slot: a pattern that binds n, its marks, and the clause that removes it."""
        keys, properties = (OWNER, RUN, FORMAT), self._connection.column("CALL db.propertyKeys()")
        return [
            ("()-[n]->()", {key: f"n.{key}" for key in keys}, "DELETE n"),
            *(
                ("(n)", {key: slots.mark_of(key, slot) for key in keys}, slots.clearing(slot))
                for slot in slots.marked_slots(properties)
            ),
        ]

    def _type_for(self, relation: str) -> str:
        return relation if self._options.same_type else TYPE_PREFIX + relation

    def _merges(self, facts: Iterable[Fact]) -> Iterator[tuple[str, str, list[object]]]:
        """Each is a relation, a query and its rows."""
        key_of = self._identities.key_of
        groups: dict[tuple[Key, str, Key], list[object]] = {}
        by_slot: dict[tuple[Key, str, str], list[object]] = {}
        for fact in facts:
            figures = round(fact.confidence, DIGITS), round(fact.score, DIGITS), fact.rule, fact.probability
            if slot := slots.slot_of(fact):
                value = fact.tail.value.native() if isinstance(fact.tail, ValueName) else None
                by_slot.setdefault((key_of[fact.head], fact.relation, slot), []).append(
                    [fact.head[1], value, *figures]
                )
            else:
                kind = key_of[fact.head], fact.relation, key_of[fact.tail]
                groups.setdefault(kind, []).append([fact.head[1], fact.tail[1], *figures])
        for (key, relation, slot), rows in by_slot.items():
            yield relation, slots.fill_query(slot, self._find("h", key, "row[0]")), rows
        for (head, relation, tail), rows in groups.items():
            # With both ends bound, MERGE locks them before it creates, so overlapping runs make one edge.
            query = f"""UNWIND $rows AS row
                {self._find("h", head, "row[0]")}
                {self._find("t", tail, "row[1]")}
                MERGE (h)-[r:{cypher.name(self._type_for(relation))} {{{OWNER}: $owner}}]->(t)
                ON CREATE SET r.{RUN} = $run, r.{FORMAT} = {VERSION}
                SET r.confidence = row[2], r.score = row[3], r.rule = row[4], r.probability = row[5]
                RETURN count(*)"""
            yield relation, query, rows

    def _find(self, variable: str, key: Key, value: str) -> str:
        """Drops the row unless exactly one node has the key."""
        label, name = cypher.any_of(key[:1] if key[0] else ()), cypher.name(key[1])
        if key in self._schema.unique:
            return f"MATCH ({variable}{label} {{{name}: {value}}})"
        match = f"MATCH (n{label or ':!%'} {{{name}: {value}}})"
        return f"CALL (row) {{ {match} WITH collect(n) AS found WHERE size(found) = 1 RETURN found[0] AS {variable} }}"

    def _in_batches(
        self, query: str, rows: list[object], marks: dict[str, str], advance: Callable[[int], None]
    ) -> int:
        """Returns how many rows matched nothing."""
        missed = 0
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            missed += max(0, len(batch) - self._connection.write(query, rows=batch, **marks))
            advance(len(batch))
        return missed


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would go through the growing rows again and again, for a sixth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _nodes_of(fact: Fact) -> tuple[Node, ...]:
    return (fact.head,) if slots.slot_of(fact) else (fact.head, fact.tail)
