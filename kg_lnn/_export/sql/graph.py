"""The user's tables as the graph that rules walk. Only the first common table, `facts`, differs between the forms."""

from collections.abc import Sequence

from kg_lnn._graph.names import TYPE_RELATION, TYPE_RELATIONS, identifiers, name_text
from kg_lnn._rules.model import Learned
from kg_lnn._rules.tree import RelationHead
from .text import among, comment, nested, select, string, union_all

_IS_CLASS = among("relation", sorted(TYPE_RELATIONS))
_IS_WHOLE = [f"{column} <> ''" for column in ("head", "relation", "tail")]
_AS_TEXT = "CAST(head AS STRING) AS head, {} AS relation, CAST(tail AS STRING) AS tail"
_TRIPLE = _AS_TEXT.format("CAST(relation AS STRING)")


class SqlGraph:
    """Writes the queries that read the graph, and remembers what they read. None gives a row twice."""

    def __init__(self, learned: Learned) -> None:
        self._learned, self._read, self._reads_all = learned, set[str](), False

    def links(self, relations: Sequence[str], head: str, tail: str) -> str:
        """The pairs that have one of the relations, under these column names. Equal names ask for loops."""
        self._read.update(relations)
        columns = f"head AS {head}" + f", tail AS {tail}" * (head != tail)
        tests = [among("relation", relations), *["head = tail"] * (head == tail)]
        return select("DISTINCT " * (len(relations) > 1) + columns, "edges", where=tests)

    def steps(self, relations: Sequence[str] | None) -> str:
        """Each edge of the relations, or of all, from both its ends: `here`, `relation`, `backwards`, `there`."""
        self._read.update(relations or ())
        self._reads_all |= relations is None
        tests = [among("relation", sorted(set(relations)))] if relations else []
        ways = "head AS here, relation, false AS backwards, tail AS there", "tail, relation, true, head"
        return union_all(select(columns, "edges", where=tests) for columns in ways)

    def members(self, classes: Sequence[str], node: str) -> str:
        return select(f"DISTINCT head AS {node}", self.classes(), where=[among("tail", classes)])

    def classes(self) -> str:
        """The name of the table of each node, `head`, and its class, `tail`."""
        self._read.add(TYPE_RELATION)
        return "classes"

    def nodes(self, node: str, named: str | None = None) -> str:
        """Every entity, or the one so named if the graph has it."""
        self._reads_all = True
        return select(f"DISTINCT node AS {node}", "ends", where=[among("node", [named])] if named else [])

    def tables(self, form: str) -> tuple[list[str], dict[str, str]]:
        """Comments that name the user's tables, and the common tables for all that has been read."""
        comments, stored = self._by_relation() if form == "tables" else self._triples()
        learned, is_edge = self._learned, [f"NOT {_IS_CLASS}"]
        if learned.settings.exclude:
            is_edge.append(f"NOT {among('relation', learned.settings.exclude)}")
        edges = select("DISTINCT head, relation, tail", "facts", where=is_edge)
        if learned.undirected:
            is_turned = among("relation", learned.undirected)
            edges += "\nUNION\n" + select("tail, relation, head", "facts", where=[*is_edge, is_turned])
        tables = {"facts": select("*", nested(stored), where=_IS_WHOLE), "edges": edges}
        if TYPE_RELATION in self._read:
            tables["classes"] = select("DISTINCT head, tail", "facts", where=[_IS_CLASS])
        if self._reads_all:
            tails = select("tail", "facts", where=is_edge[:1])
            tables["ends"] = union_all([select("head AS node", "facts"), tails])
        return list(map(comment, comments)), tables

    def _triples(self) -> tuple[list[str], str]:
        return ["It reads the table triples(head, relation, tail)."], select(_TRIPLE, "triples")

    def _by_relation(self) -> tuple[list[str], str]:
        # All of the model's names are numbered, so that a table's name is the same in each of its exports.
        shown = dict(sorted(self._learned.shown.items()))
        spelled = identifiers((f"rel {name.lower()}" for name in shown.values()), lambda _: False)
        table = {**dict(zip(shown, spelled, strict=True)), TYPE_RELATION: "rdf_type"}
        rest = [*self._learned.targets_of(RelationHead), TYPE_RELATION] * self._reads_all
        names = sorted(self._read.union(rest))
        comments = ["It reads a table with the columns head and tail for each of these relations."]
        comments += [f"  {table[name]}: {name_text(name)}" for name in names]
        parts = [select(_AS_TEXT.format(string(name)), table[name]) for name in names]
        if self._reads_all:
            comments.append(
                "It reads any other facts from other_triples(head, relation, tail), which may be empty."
            )
            parts.append(select(_TRIPLE, "other_triples"))
        return comments, union_all(parts)
