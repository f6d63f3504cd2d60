"""Compiles an output to SPARQL. Each operator of a branch is a subquery over all the tuples that it generates."""

import itertools
from collections.abc import Iterable, Set
from typing import NamedTuple

from kg_lnn._export.formulas import Leaf, Names, as_leaf, join_steps
from kg_lnn._export.layout import block, joined
from kg_lnn._export.path_tables import PathTables
from kg_lnn._export.targets import ExportedRule
from kg_lnn._graph.values import TEXT, Value, ValueName
from kg_lnn._rules.formulas import floor, free_variables, unbound
from kg_lnn._rules.model import Rules
from kg_lnn._rules.printer import value_text
from kg_lnn._rules.tree import And, Atom, Branch, Clause, Compare, Exists, Formula, Not, Or, Slot, ValueHead
from . import text as sparql
from .clauses import ClausePattern
from .graph import SparqlGraph, deferred, distinct, select, union, values
from .path_sums import score_paths
from .values import ValueTests


class _Rows(NamedTuple):
    """A pattern, and the template's variables that it binds."""

    lines: list[str]
    variables: frozenset[str]


_ONE_ROW = _Rows([], frozenset())


def compile_rule(graph: SparqlGraph, rule: ExportedRule) -> list[str]:
    """A subquery for ?head, ?tail and ?score: the bias plus what each body adds."""
    rules, output = rule.rules, rule.rules.outputs["fact"]
    parts = [
        *(
            [f"# {rule.comments[one]}", *_clause(graph, rules, one, w)]
            for one, w in rules.weights(Clause).items()
        ),
        *(_branch(graph, one, w, rules.self_loops) for one, w in rules.weights(Branch).items()),
    ]
    if not parts:
        return select("?head ?tail ?score", score_paths(graph, PathTables(output, rules.self_loops)))
    bias = f"{sparql.number(output.intercept)} + " * bool(output.intercept)
    term = " (MIN(?given) AS ?term)" * (rules.kind is ValueHead)
    opening = f"{{ SELECT ?head ?tail ({bias}SUM(?weight) AS ?score){term} WHERE {{"
    # rdflib makes one empty group out of no rows, which HAVING takes away.
    return block(opening, joined("UNION", parts), "} GROUP BY ?head ?tail HAVING(COUNT(*) > 0) }")


def _clause(graph: SparqlGraph, rules: Rules, clause: Clause, weight: float) -> list[str]:
    def spell(value: Value) -> ValueName:
        return ValueName(value, rules.tags.get(value_text(value), rules.tag * (value.kind == TEXT)))

    pattern = ClausePattern(clause.literals, graph.term, graph, graph.undirected, spell).lines()
    columns = f"?head ?tail ({sparql.number(weight)} AS ?weight)"
    if rules.kind is ValueHead:
        opening = f"{{ SELECT {columns} (MIN(?literal) AS ?given) WHERE {{"
        return block(opening, pattern, "} GROUP BY ?head ?tail HAVING(COUNT(*) > 0) }")
    return block(f"{{ SELECT DISTINCT {columns} WHERE {{", pattern, "} }")


def _branch(graph: SparqlGraph, branch: Branch, weight: float, self_loops: bool) -> list[str]:
    variables = branch.head.variables
    writer = _Writer(graph, Names(dict(zip(variables, ("?head", "?tail"), strict=False)), "?"))
    lines, score = writer.table(branch.formula, _ONE_ROW)
    truth = f"({score} - {sparql.number(floor(branch.formula))})" if branch.is_whole else _clamped(score)
    ends = ["FILTER(?head != ?tail)"] * (not self_loops) if variables[1:] else ["BIND(?head AS ?tail)"]
    return select(f"?head ?tail ({sparql.number(weight)} * {truth} AS ?weight)", [*lines, *ends])


def _clamped(score: str) -> str:
    return f"IF({score} < 0, 0e0, IF({score} > 1, 1e0, {score}))"


class _Writer:
    def __init__(self, graph: SparqlGraph, names: Names) -> None:
        self._graph, self._name = graph, names

    def table(self, formula: Formula, around: _Rows) -> tuple[list[str], str]:
        """A subquery for the formula's variables and its value before the clamp.

        A negation generates no tuples by itself. It takes those of the rows `around` it.
        """
        free = free_variables(formula)
        seed = self._projected(around, free) if unbound(formula, set()) else _ONE_ROW
        match formula:
            case Atom() | Slot() if not as_leaf(formula).is_negated:
                return self._sums(as_leaf(formula), free)
            case And():
                return self._and(formula, seed, set())
            case Exists(variables, And() as inner):
                return self._and(inner, seed, set(variables))
            case Exists(_, inner):
                lines, score = self.table(inner, seed)
                return self._select(free, f"MAX({score})", lines, grouped=True)
            case Or():
                return self._or(formula, seed, free)
        lines, score = self._joined(seed, formula)
        return self._select(free, score, lines)

    def _joined(self, rows: _Rows, formula: Formula) -> tuple[list[str], str]:
        """The rows that the formula generates a tuple for, and a variable for its value."""
        if isinstance(formula, Compare):
            return self._passing(rows, formula)
        if isinstance(formula, Not):
            lines, score = self.table(formula.operand, rows)
            value = f"1e0 - IF(BOUND({score}), {_clamped(score)}, 0e0)"
        elif isinstance(formula, Slot) and (leaf := as_leaf(formula)).is_negated:
            lines, score = self._sums(leaf, free_variables(formula))
            value = f"COALESCE({score}, {sparql.number(leaf.base)})"
        else:
            lines, score = self.table(formula, rows)
            return [*rows.lines, *deferred(lines)] if rows.lines else lines, score
        result = self._name.fresh("score")
        return [*rows.lines, *block("OPTIONAL {", deferred(lines)), f"BIND({value} AS {result})"], result

    def _passing(self, rows: _Rows, test: Compare) -> tuple[list[str], str]:
        graph, own, result = (
            self._graph,
            [self._name.fresh("value") for _ in test.properties],
            self._name.fresh("score"),
        )
        held = (
            block("{", graph.stated(f"{self._name(v)} {graph.term(name)} {value}", self._name.fresh("graph")))
            for v, name, value in zip(test.variables, test.properties, own, strict=True)
        )
        free = free_variables(test)
        lines = [
            *self._projected(rows, free).lines,
            *itertools.chain(*held),
            *ValueTests(graph.term).passes(test, own),
        ]
        return [*rows.lines, *deferred(distinct(self._listed(free), lines)), f"BIND(1e0 AS {result})"], result

    def _sums(self, leaf: Leaf, free: list[str]) -> tuple[list[str], str]:
        """The leaf's score wherever one of its atoms holds."""
        graph, branches = self._graph, []
        predicate, way, weight = map(self._name.fresh, ("choice", "way", "weight"))
        for i, (variables, weights) in enumerate(leaf.weights.items()):
            start, end = self._name(variables[0]), self._name(variables[-1])
            rows = [(graph.term(name), i, sparql.number(w)) for name, w in weights.items()]
            if len(variables) == 1:
                matches = [graph.stated(f"{start} {graph.term(sparql.RDF_TYPE)} {predicate}")]
            else:
                matches = [graph.links(start, predicate, end), *graph.turned_links(start, predicate, end)]
            heads = graph.heads() if "?head" in (start, end) else []
            branches += [[*heads, *values(f"{predicate} {way} {weight}", rows), *match] for match in matches]
        held = distinct(f"{self._listed(free)} {predicate} {way} {weight}", union(branches))
        return self._select(free, f"{sparql.number(leaf.base)} + SUM({weight})", held, grouped=True)

    def _and(self, formula: And, seed: _Rows, dropped: Set[str]) -> tuple[list[str], str]:
        """A variable is dropped as soon as no operand needs it, so a chain is worked through hop by hop."""
        rows, total = seed, sparql.number(formula.beta)
        for weight, operand, in_play, drops in join_steps(formula, seed.variables, dropped):
            lines, score = self._joined(rows, operand)
            so_far = f"{total} - {sparql.number(weight)} * (1e0 - {_clamped(score)})"
            kept = [*sorted(seed.variables), *in_play]
            lines, total = self._select(kept, f"MAX({so_far})" if drops else so_far, lines, grouped=drops)
            rows = _Rows(lines, frozenset(kept))
        return rows.lines, total

    def _or(self, formula: Or, seed: _Rows, free: list[str]) -> tuple[list[str], str]:
        branches, term = [], self._name.fresh("term")
        for weight, operand in zip(formula.weights, formula.operands, strict=True):
            lines, score = self._joined(seed, operand)
            branches.append([*lines, f"BIND({sparql.number(weight)} * {_clamped(score)} AS {term})"])
        return self._select(
            free, f"{sparql.number(1 - formula.beta)} + SUM({term})", union(branches), grouped=True
        )

    def _projected(self, rows: _Rows, wanted: list[str]) -> _Rows:
        kept = [variable for variable in wanted if variable in rows.variables]
        return _Rows(distinct(self._listed(kept), rows.lines), frozenset(kept))

    def _select(
        self, variables: list[str], value: str, lines: list[str], *, grouped: bool = False
    ) -> tuple[list[str], str]:
        result, listed = self._name.fresh("score"), self._listed(variables)
        return select(f"{listed} ({value} AS {result})".lstrip(), lines, listed if grouped else None), result

    def _listed(self, variables: Iterable[str]) -> str:
        return " ".join(map(self._name, variables))
