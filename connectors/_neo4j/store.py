"""Carries out a plan in Neo4j, in batches that are each safe to repeat."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from neo4j import ManagedTransaction, Record, Session

from ..._builder import GraphBuilder
from ..._errors import KgLnnError
from ..._export import cypher_text as cypher
from ..._marks import FORMAT, OWNER, RUN, TYPE_PREFIX, VERSION
from ..._names import TYPE_RELATION, Node
from ..._origin import Key
from ..._plan import DIGITS, Plan, Written
from ..._progress import track
from ..._results import Fact
from .._stores import StoreOptions, check_version
from .keys import Identities, read_schema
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
    def __init__(self, session: Session, name: str, options: StoreOptions) -> None:
        self._session, self.name, self._options = session, name, options
        self._identities = Identities([], {}, {})

    def read(self, builder: GraphBuilder, owner: str | None = None) -> list[Written]:
        self._schema = read_schema(self._session)
        origin = choose_origin(self._options, self._schema)
        snapshot = self._session.execute_read(take_snapshot, origin, owner)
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
                Fact(node(edge["head"]), relation, node(edge["tail"]), confidence, score, edge["rule"]),
                str(edge["run"]),
                misplaced=kind != self._type_for(relation),
                handle=[edge["id"], kind, edge["run"], edge["score"]],
            )

        return [written(edge) for edge in snapshot.marked]

    def obstacle(self, fact: Fact) -> str | None:
        if fact.relation == TYPE_RELATION and isinstance(fact.tail, str):
            return "label"
        flaws = self._identities.flaws
        return flaws.get(fact.head) or flaws.get(fact.tail)

    def check(self, plan: Plan) -> None:
        facts = [*plan.added, *(new.fact for new in plan.updated)]
        lookups = Counter(self._identities.key_of[node] for fact in facts for node in (fact.head, fact.tail))
        for label, key in sorted(lookups.keys() - self._schema.indexed):
            remedy = "give them a label"
            if label:
                remedy = f"run CREATE CONSTRAINT FOR (n:{cypher.name(label)}) REQUIRE n.{cypher.name(key)} IS UNIQUE"
            problem = f"the key {key!r} of {repr(label) if label else 'unlabelled'} nodes has no index"
            nodes = self._session.run(f"MATCH (n{cypher.any_of([label] if label else [])}) RETURN count(n)")
            if nodes.value()[0] * lookups[label, key] > _MOST_NODES_SCANNED:
                raise KgLnnError(f"{problem}, so writing would take too long; {remedy}")
            _log.warning("%s, so writing is slow; %s", problem, remedy)

    def apply(self, plan: Plan, owner: str, run: str) -> Counter[str]:
        """Retracts last, so that readers never see less than both runs agree on."""
        with track("Writing", len(plan.added) + len(plan.updated) + len(plan.retracted)) as advance:
            marks = {"owner": owner, "run": run}
            return Counter(
                added=self._merge(plan.added, marks, advance),
                updated=self._merge((new.fact for new in plan.updated), marks, advance),
                retracted=self._in_batches(_RETRACT, [old.handle for old in plan.retracted], marks, advance),
            )

    def runs(self) -> dict[str, dict[str, int]]:
        runs: dict[str, dict[str, int]] = {}
        for owner, run, count in self._session.run(
            f"""MATCH ()-[r]->() WHERE r.{OWNER} IS NOT NULL
            RETURN toString(r.{OWNER}) AS owner, coalesce(toString(r.{RUN}), '') AS run, count(*) ORDER BY owner, run"""
        ):
            runs.setdefault(owner, {})[run] = count
        return runs

    def remove(self, owner: str, run: str | None) -> None:
        for (version,) in self._session.run(
            f"MATCH ()-[r]->() WHERE r.{OWNER} = $owner RETURN DISTINCT r.{FORMAT}", owner=owner
        ):
            check_version(version, self.name)
        # One scan with the server's own batches. Asking for a batch at a time would scan once for each.
        self._session.run(
            f"""MATCH ()-[r]->() WHERE r.{OWNER} = $owner AND ($run IS NULL OR r.{RUN} = $run)
            CALL (r) {{ DELETE r }} IN TRANSACTIONS OF {BATCH} ROWS""",
            {"owner": owner, "run": run},
        ).consume()

    def _type_for(self, relation: str) -> str:
        return relation if self._options.same_type else TYPE_PREFIX + relation

    def _merge(self, facts: Iterable[Fact], marks: dict[str, str], advance: Callable[[int], None]) -> int:
        key_of = self._identities.key_of
        groups: dict[tuple[Key, str, Key], list[object]] = {}
        for fact in facts:
            row = [
                fact.head[1],
                fact.tail[1],
                round(fact.confidence, DIGITS),
                round(fact.score, DIGITS),
                fact.rule,
            ]
            groups.setdefault((key_of[fact.head], fact.relation, key_of[fact.tail]), []).append(row)
        missed = 0
        for (head, relation, tail), rows in groups.items():
            # With both ends bound, MERGE locks them before it creates, so overlapping runs make one edge.
            query = f"""UNWIND $rows AS row
                {self._find("h", head, "row[0]")}
                {self._find("t", tail, "row[1]")}
                MERGE (h)-[r:{cypher.name(self._type_for(relation))} {{{OWNER}: $owner}}]->(t)
                ON CREATE SET r.{RUN} = $run, r.{FORMAT} = {VERSION}
                SET r.confidence = row[2], r.score = row[3], r.rule = row[4]
                RETURN count(*)"""
            missed += self._in_batches(query, rows, marks, advance)
        return missed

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
            missed += max(
                0, len(batch) - self._session.execute_write(_count, query, {"rows": batch, **marks})
            )
            advance(len(batch))
        return missed


def _count(transaction: ManagedTransaction, query: str, parameters: dict[str, Any]) -> int:
    return int(transaction.run(query, parameters).value()[0])
