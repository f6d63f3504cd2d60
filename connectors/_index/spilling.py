"""A builder that sends links to a table on disk, once it holds enough of them for the readers' checks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._graph.builder import Coded, GraphBuilder, gives_types
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.names import Node, Triple
from kg_lnn._graph.stored_names import encoded

ROWS_AT_ONCE = 250_000
# It begins what stands for a keyed node while names are sorted. That comes after all text.
AFTER_TEXT = b"\xfe"


class SpillingBuilder(GraphBuilder):
    """Types, values and keyed nodes stay in memory. So does everything if nodes are to be merged."""

    def __init__(self, database: Any, **options: Any) -> None:
        super().__init__(**options)
        self._database, self._spilled = database, 0
        self._rows: list[tuple[int, bytes, bytes, float]] = []
        self._former: dict[Node, Node] = {}
        database.execute("CREATE TABLE links (relation INTEGER, head BLOB, tail BLOB, truth DOUBLE)")

    @property
    def size(self) -> int:
        return super().size + self._spilled + len(self._rows)

    @property
    def _is_full(self) -> bool:
        return len(self._edges) >= 3 * ROWS_AT_ONCE and not self._merge

    def add_fact(self, head: Node, relation: str, tail: Node, truth: float = 1.0) -> None:
        if not self._is_full:
            super().add_fact(head, relation, tail, truth)
            return
        for node in (head, tail):
            if not isinstance(node, str):
                self.add_entity(node)
        self._rows.append((self._relations[relation], encoded(head), encoded(tail), truth))
        if len(self._rows) >= ROWS_AT_ONCE:
            self._flush()

    def add_block(self, heads: Coded, relations: Coded, tails: Coded, truths: Floats, kept: Bools) -> None:
        links = kept & ~gives_types(relations, tails) & self._is_full
        if links.any():
            for end in (heads, tails):
                if not isinstance(end.names[0], str):
                    end.numbered(self._entities, links)
            ends = (_blobs(end.names).take(end.codes[links]) for end in (heads, tails))
            self._send(relations.numbered(self._relations, links), *ends, truths[links])
        super().add_block(heads, relations, tails, truths, kept & ~links)

    def withdraw(self, facts: Iterable[Triple]) -> None:
        """Their statements come back into memory first."""
        listed = list(facts)
        links = [fact for fact in listed if fact[1] in self._relations]
        heads, tails = (_blobs([fact[end] for fact in links]) for end in (0, 2))
        ids = np.array([self._relations[fact[1]] for fact in links], np.int32)
        self._offer(relation=ids, head=heads, tail=tails)
        taken = """DELETE FROM links WHERE (relation, head, tail) IN (SELECT (relation, head, tail) FROM offered)
            RETURNING relation, decode(head), decode(tail), truth"""
        names = list(self._relations)
        for relation, head, tail, truth in self._database.execute(taken).fetchall():
            super().add_fact(head, names[relation], tail, truth)
        super().withdraw(listed)

    def drop_needless_id_spaces(self) -> None:
        self._recall(str(node[1]) for node in self.entities() if not isinstance(node, str))
        former = self.entities()
        super().drop_needless_id_spaces()
        self._former = dict(zip(self.entities(), former, strict=True))

    def build(self, origin: str) -> IndexedGraph:
        """The graph of what is in memory."""
        unread = (node for nodes in self._unread.values() for node in nodes)
        self._recall([*(one[0] for one in self._waiting), *self.labels, *self.display_names.nodes, *unread])
        return super().build(origin)

    def spill_rest(self, graph: IndexedGraph) -> None:
        """Adds the links of the graph that was built, and the tables `relations` and `held`, of its entities."""
        aliases = _blobs([self._former.get(node, node) for node in graph.entities])
        ids = np.array([self._relations[name] for name in graph.relations], np.int32)
        rows, truths = graph.graded_edges()
        for part in (slice(first, first + ROWS_AT_ONCE) for first in range(0, len(rows), ROWS_AT_ONCE)):
            relation, head, tail = rows[part].T
            self._send(ids[relation], aliases.take(head), aliases.take(tail), truths[part])
        names = [
            encoded(node) if isinstance(node, str) else AFTER_TEXT + i.to_bytes(4)
            for i, node in enumerate(graph.entities)
        ]
        self._offer(place=np.arange(len(names)), alias=aliases, name=pa.array(names, pa.large_binary()))
        self._database.execute("CREATE TABLE held AS FROM offered")
        self._offer(relation=ids, place=np.arange(len(ids), dtype=np.int32))
        self._database.execute("CREATE TABLE relations AS FROM offered")

    def _recall(self, nodes: Iterable[Node]) -> None:
        """Makes entities of those that are an end of a link on disk."""
        wanted = [node for node in dict.fromkeys(nodes) if node not in self._entities]
        self._offer(place=np.arange(len(wanted)), name=_blobs(wanted))
        query = (
            "SELECT place FROM offered WHERE name IN (SELECT unnest([head, tail]) FROM links) ORDER BY place"
        )
        for (place,) in self._database.execute(query).fetchall() if wanted else ():
            self.add_entity(wanted[place])

    def _offer(self, **columns: Any) -> None:
        self._flush()
        self._database.register("offered", pa.table(columns))

    def _flush(self) -> None:
        if rows := self._rows:
            self._rows = []
            self._send(*zip(*rows, strict=True))

    def _send(self, relations: Ints | Sequence[int], *columns: Any) -> None:
        self._database.from_arrow(pa.table([relations, *columns], list("rhtw"))).insert_into("links")
        self._spilled += len(relations)


def _blobs(nodes: Sequence[Node]) -> Any:
    return pa.array(map(encoded, nodes), pa.large_binary())
