"""Carries out a plan in Neo4j, in batches that are each safe to repeat."""

import gc
import logging
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from neo4j import ManagedTransaction, Record
from neo4j.exceptions import Neo4jError

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._export.cypher import text as cypher
from kg_lnn._graph.builder import GraphBuilder
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.marks import (
    DECISIONS,
    FORMAT,
    GUARDS,
    JOB,
    JOB_LABEL,
    OWNER,
    RECORD_VERSION,
    RUN,
    TYPE_PREFIX,
)
from kg_lnn._graph.names import Node
from kg_lnn._graph.origin import Key
from kg_lnn._graph.values import ValueName
from kg_lnn._inference.results import Fact
from kg_lnn.connectors._changes import DIGITS, JobRecord, Missed, Plan, Written
from kg_lnn.connectors._stores import StoreOptions, check_version
from . import edges, slots
from .claim import Neo4jClaim
from .connection import Connection, is_forbidden
from .keys import Identities, Schema, choose_keys, is_indexed, names_of, read_schema
from .reading import Snapshot, choose_origin, fill, needed_types, take_snapshot

_log = logging.getLogger("kg_lnn")
BATCH = 5000
_MOST_NODES_SCANNED = 100_000_000
_RECORD = f"(job:{JOB_LABEL} {{{JOB}: $owner}})"
# A relation, the queries of one transaction, and their rows.
_Step: TypeAlias = tuple[str, Sequence[str], list[object]]


class _Marked(NamedTuple):
    edges: list[Record]  # of one job
    slots: list[Record]  # of all, and the user's own


class Neo4jStore:
    def __init__(self, connection: Connection) -> None:
        self._connection, self.name, self._options = connection, connection.name, StoreOptions()
        self._identities = Identities([], {}, {}, {}, {})
        # The slots and relationships of the user, and the slots of other jobs.
        self._taken: set[tuple[Node, ...]] = set()

    def claim(self, owner: str, run: str) -> Neo4jClaim:
        self._claim = Neo4jClaim(self._connection, owner, run)
        return self._claim

    def read(self, builder: GraphBuilder, options: StoreOptions, owner: str | None = None) -> list[Written]:
        self._options, self._schema = options, read_schema(self._connection)
        origin = choose_origin(options, self._schema)
        types, properties, needs = origin.types or self._schema.types, self._schema.properties, builder.needs
        asks = builder.asks_for if builder.reads_values else builder.display_names.may_name
        wanted = list(filter(asks, properties)) if needs or not builder.reads_values else None

        def work(transaction: ManagedTransaction) -> tuple[Snapshot, _Marked]:
            fetched = replace(origin, types=needed_types(transaction, types, needs)) if needs else origin
            snapshot = take_snapshot(transaction, fetched, self._schema, wanted)
            if owner is None:
                return snapshot, _Marked([], [])
            return snapshot, _marked(transaction, self._schema, owner, edges.MARKED)

        with self._connection.session() as session, _without_collecting():
            snapshot, marked = session.execute_read(work)
            self._identities, nodes = fill(builder, snapshot, origin, options.hides)
        if needs and nodes:
            builder.pass_over(
                (name for name in types if name not in needs.names and not name.startswith(TYPE_PREFIX)),
                (name for name in properties if builder.reads_values and not asks(name)),
            )

        def node(element: str) -> Node:
            return nodes.get(snapshot.numbers.get(element, -1), "_:unread")

        self._taken = {(node(row["id"]), row["slot"]) for row in marked.slots if row[OWNER] != owner}
        if alike := {i: kind for kind, i in snapshot.types.items() if kind.startswith(TYPE_PREFIX)}:
            stated = zip(snapshot.heads, snapshot.edge_types, snapshot.tails, strict=True)
            self._taken |= {(nodes[h], alike[i], nodes.get(t, "")) for h, i, t in stated if i in alike}
        return self._written(marked, owner, node, snapshot.types)

    def edited(self, owner: str, options: StoreOptions) -> list[Written]:
        schema = read_schema(self._connection)
        with self._connection.session() as session, _without_collecting():
            marked = session.execute_read(_marked, schema, owner, edges.EDITED)
        ends = [row["id"] for row in marked.slots if row["edited"]]
        ends += [row[end] for row in marked.edges for end in ("head", "tail")]
        keys = choose_keys(options.keys or options.learned_keys, schema, options.hides)
        names = names_of(self._connection, ends, keys, options.hides)
        found = self._written(marked, owner, lambda element: names.get(element, element), ())
        return [old for old in found if old.edited]

    def _written(
        self, marked: _Marked, owner: str | None, node: Callable[[str], Node], types: Container[str]
    ) -> list[Written]:
        """`types` are those of the user's own relationships."""

        def edge(row: Record) -> Written:
            kind = row["type"]
            relation = kind if self._options.same_type and kind in types else kind.removeprefix(TYPE_PREFIX)
            is_misplaced = kind != self._type_for(relation)
            return edges.as_written(
                node(row["head"]), relation, node(row["tail"]), row, misplaced=is_misplaced
            )

        own_slots = [row for row in marked.slots if row[OWNER] == owner]
        for version in {row[FORMAT] for row in (*marked.edges, *own_slots)}:
            check_version(version, self.name)
        return [*map(edge, marked.edges), *(slots.as_written(node(row["id"]), row) for row in own_slots)]

    def record(self, owner: str) -> JobRecord:
        query = f"MATCH {_RECORD} RETURN job.{FORMAT}, job.{DECISIONS}, job.{GUARDS}"
        jobs = self._connection.rows(query, owner=owner)
        for version, *_ in jobs:
            check_version(version, self.name, RECORD_VERSION)
        decisions = {str(text) for _, texts, _ in jobs for text in texts or ()}
        return JobRecord(tuple(sorted(decisions)), max((str(one or "") for *_, one in jobs), default=""))

    def remember(self, owner: str, record: JobRecord) -> None:
        values = f"job.{FORMAT} = {RECORD_VERSION}, job.{DECISIONS} = $decisions, job.{GUARDS} = $guards"
        change = f"MATCH {_RECORD} DELETE job" if record == JobRecord() else f"MERGE {_RECORD} SET {values}"
        parameters = {"owner": owner, **record._asdict()}
        self._connection.write([f"{change} RETURN count(*)"], parameters, self._claim.confirm)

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
            raise self._connection.refusal(refusal)
        return None

    def obstacle(self, fact: Fact) -> str | None:
        if self._taken:
            slot = slots.slot_of(fact)
            if (
                (fact.head, slot) if slot else (fact.head, self._type_for(fact.relation), fact.tail)
            ) in self._taken:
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
        """Retracts first, so that a cap also holds if the run dies half-way."""
        steps = {
            "retracted": _retractions(plan.retracted),
            "added": self._merges(plan.added),
            "updated": self._merges(new.fact for new in plan.updated),
        }
        missed = Missed()
        with track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance:
            for change, parts in steps.items():
                for relation, queries, rows in parts:
                    missed[change, relation] += self._in_batches(
                        queries, rows, {"owner": owner, "run": run}, advance
                    )
        return missed

    def runs(self) -> dict[str, dict[str, int]]:
        counts, properties = Counter[tuple[str, str]](), self._connection.column("CALL db.propertyKeys()")
        places = [
            ("(n)", slots.mark_of(OWNER, slot), slots.mark_of(RUN, slot))
            for slot in slots.marked_slots(properties)
        ]
        for pattern, owner_mark, run_mark in [("()-[n]->()", f"n.{OWNER}", f"n.{RUN}"), *places]:
            for owner, run, count in self._connection.rows(
                f"""MATCH {pattern} WHERE {owner_mark} IS NOT NULL
                RETURN toString({owner_mark}), coalesce(toString({run_mark}), ''), count(*)"""
            ):
                counts[owner, run] += count
        runs: dict[str, dict[str, int]] = {}
        for (owner, run), count in sorted(counts.items()):
            runs.setdefault(owner, {})[run] = count
        return runs

    def remove(self, owner: str, run: str | None) -> None:
        """What is left after the retraction is edited."""
        with _without_collecting():
            lists = self._connection.rows(edges.HANDLES, owner=owner, run=run)
        steps: list[tuple[Sequence[str], Sequence[str], list[object]]] = [
            (edges.RETRACT, edges.HAND_OVER, [handle for (handles,) in lists for handle in handles])
        ]
        for slot in slots.marked_slots(self._connection.column("CALL db.propertyKeys()")):
            handles = self._connection.rows(slots.handles_query(slot), owner=owner, run=run)
            steps.append((slots.retract_queries(slot), slots.hand_over_queries(slot), list(handles)))
        with track("Removing", sum(len(rows) for *_, rows in steps)) as advance:
            for retract, hand_over, rows in steps:
                if self._in_batches(retract, rows, {"owner": owner}, advance):
                    self._in_batches(hand_over, rows, {"owner": owner}, lambda _: None)

    def _type_for(self, relation: str) -> str:
        return relation if self._options.same_type else TYPE_PREFIX + relation

    def _merges(self, facts: Iterable[Fact]) -> Iterator[_Step]:
        key_of, value_of = self._identities.key_of, self._identities.value_of
        groups: dict[tuple[Key, str, Key], list[object]] = {}
        by_slot: dict[tuple[Key, str, str], list[object]] = {}
        for fact in facts:
            figures = round(fact.confidence, DIGITS), round(fact.score, DIGITS), fact.rule, fact.probability
            if slot := slots.slot_of(fact):
                value = fact.tail.value.native() if isinstance(fact.tail, ValueName) else None
                by_slot.setdefault((key_of[fact.head], fact.relation, slot), []).append(
                    [value_of(fact.head), value, *figures]
                )
            else:
                kind = key_of[fact.head], fact.relation, key_of[fact.tail]
                groups.setdefault(kind, []).append([value_of(fact.head), value_of(fact.tail), *figures])
        for (key, relation, slot), rows in by_slot.items():
            yield relation, slots.fill_queries(slot, self._find("h", key, "row[0]")), rows
        for (head, relation, tail), rows in groups.items():
            finding = f"{self._find('h', head, 'row[0]')} {self._find('t', tail, 'row[1]')}"
            yield relation, edges.merge_queries(self._type_for(relation), finding), rows

    def _find(self, variable: str, key: Key, value: str) -> str:
        """Drops the row unless exactly one node has the key."""
        label, name = cypher.any_of(key[:1] if key[0] else ()), cypher.name(key[1])
        if key in self._schema.unique:
            return f"MATCH ({variable}{label} {{{name}: {value}}})"
        match = f"MATCH (n{label or ':!%'} {{{name}: {value}}})"
        return f"CALL (row) {{ {match} WITH collect(n) AS found WHERE size(found) = 1 RETURN found[0] AS {variable} }}"

    def _in_batches(
        self,
        queries: Sequence[str],
        rows: list[object],
        marks: dict[str, str],
        advance: Callable[[int], None],
    ) -> int:
        """Returns how many rows matched nothing."""
        missed = 0
        for start in range(0, len(rows), BATCH):
            batch = rows[start : start + BATCH]
            matched = self._connection.write(queries, {"rows": batch, **marks}, self._claim.confirm)
            missed += max(0, len(batch) - matched)
            advance(len(batch))
        return missed


def _marked(transaction: ManagedTransaction, schema: Schema, owner: str, query: str) -> _Marked:
    return _Marked(list(transaction.run(query, owner=owner)), slots.filled_slots(transaction, schema))


def _retractions(facts: Iterable[Written]) -> Iterator[_Step]:
    handles: dict[tuple[str | None, str], list[object]] = {}
    for old in facts:
        handles.setdefault((slots.slot_of(old.fact), old.fact.relation), []).append(old.handle)
    for (slot, relation), rows in handles.items():
        yield relation, slots.retract_queries(slot) if slot else edges.RETRACT, rows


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
