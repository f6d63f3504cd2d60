"""Cypher patterns that see the graph as the model's source was read."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from kg_lnn._export.layout import block, joined
from kg_lnn._graph.origin import Origin
from kg_lnn._rules.tree import Step
from . import text as cypher

_LEAST_TRUTH = 0.5


def step_key(step: Step) -> str:
    return "><"[step[1]] + step[0]


@dataclass(frozen=True)
class CypherGraph:
    origin: Origin
    excluded: Collection[str]
    from_node: bool
    undirected: Collection[str] = ()

    def heads(self, variable: str = "x") -> list[str]:
        """Binds each node that a fact may start from."""
        conditions = cypher.node_conditions(variable, self.origin)
        if not self.from_node:
            return [f"MATCH ({variable}){cypher.where(conditions)}"]
        if not self.origin.keys:
            return [f"MATCH ({variable}){cypher.where([f'elementId({variable}) = $head', *conditions])}"]
        # Nodes without a label have no index, so they are scanned only if no labelled node has the key.
        labelled = [
            [f"MATCH (n:{cypher.name(label)} {{{cypher.name(key)}: $head}}) RETURN n"]
            for label, key in self.origin.keys
            if label
        ]
        bare = " OR ".join(f"n.{cypher.name(key)} = $head" for label, key in self.origin.keys if not label)
        found = (
            block("WITH COLLECT {", joined("UNION", labelled), "} AS found")
            if labelled
            else ["WITH [] AS found"]
        )
        fallback = f"CASE found WHEN [] THEN COLLECT {{ MATCH (n:!%) WHERE {bare} RETURN n }} ELSE found END"
        lookup = [*found, f"UNWIND {fallback if bare else 'found'} AS {variable}"]
        return block(
            "CALL () {", [*lookup, f"WITH {variable}{cypher.where(conditions)}", f"RETURN {variable}"]
        )

    def match(self, start: str, step: Step, end: str, *, edge: str = "r", any_truth: bool = False) -> str:
        """A MATCH of its own for each step, since one MATCH never uses a relationship twice."""
        return self.match_any(start, edge, [step[0]], step[1], end, any_truth)

    def link(
        self,
        start: str,
        edge: str,
        types: Collection[str],
        backwards: bool,
        spell: Callable[[str], str] = cypher.name,
    ) -> tuple[str, list[str]]:
        """What follows the node `start` in a pattern, and its tests. No `types` stands for all."""
        link = f"-[{edge}{':' * bool(types)}{'|'.join(map(spell, types))}]-"
        either = [name for name in self.undirected if name in types or not types]
        if not either:
            return f"<{link}" if backwards else f"{link}>", []
        is_along = f"{'end' if backwards else 'start'}Node({edge}) = {start}"
        return link, [f"({is_along} OR {edge}{cypher.any_of(either)})"] * (len(either) != len(types))

    def edge_tests(self, edge: str) -> list[str]:
        """What a relationship must meet to be walked."""
        is_true = f"{cypher.truth(edge, self.origin)} >= {_LEAST_TRUTH}"
        return [cypher.stated(edge), *[is_true] * bool(self.origin.truth_property)]

    def neighbours(self, node: str, steps: Iterable[Step] | None) -> list[str]:
        """Binds each distinct `step` and neighbour `b` of a node. None stands for every step."""
        branches = []
        for backwards in (False, True):
            types = (
                self.origin.types if steps is None else sorted({r for r, back in steps if back == backwards})
            )
            if types or steps is None:
                match = self.match_any(node, "r", types, backwards, "b", False)
                if steps is None and self.excluded:
                    match += f" AND NOT r{cypher.any_of(self.excluded)}"
                branches.append([match, f"RETURN DISTINCT '{'><'[backwards]}' + type(r) AS step, b"])
        return block(f"CALL ({node}) {{", joined("UNION ALL", branches))

    def match_any(
        self, start: str, edge: str, types: Collection[str], backwards: bool, end: str, any_truth: bool
    ) -> str:
        link, conditions = self.link(start, edge, types, backwards)
        conditions += cypher.edge_conditions(edge, end, self.origin)
        if self.origin.truth_property and not any_truth:
            conditions.append(f"{cypher.truth(edge, self.origin)} >= {_LEAST_TRUTH}")
        return f"MATCH ({start}){link}({end}){cypher.where(conditions)}"
