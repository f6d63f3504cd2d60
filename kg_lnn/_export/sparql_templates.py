"""A learned template in SPARQL. Each operator is a subquery over all the tuples that it generates."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from .._templates.forms import free_variables, unbound
from .._tree import And, Atom, Exists, Formula, Not, Or, Slot
from . import sparql_text as sparql
from .formulas import Leaf, Names, Template, as_leaf, join_steps
from .layout import block
from .sparql_graph import SparqlGraph, deferred, distinct, select, union, values


class _Rows(NamedTuple):
    """A pattern, and the template's variables that it binds."""

    lines: list[str]
    variables: frozenset[str]


_ONE_ROW = _Rows([], frozenset())


def score_template(graph: SparqlGraph, template: Template) -> list[str]:
    """Binds ?head and ?score, and ?tail too unless the target is a type."""
    writer = _Writer(graph, Names(dict(zip(template.variables, ("?head", "?tail"), strict=False)), "?"))
    lines, score = writer.table(template.formula, _ONE_ROW)
    distinct_ends = len(template.variables) == 2 and not template.self_loops
    return [*lines, *["FILTER(!sameTerm(?head, ?tail))"] * distinct_ends, f"BIND({score} AS ?score)"]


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

    def _sums(self, leaf: Leaf, free: list[str]) -> tuple[list[str], str]:
        """The leaf's score wherever one of its atoms holds."""
        graph, branches = self._graph, []
        predicate, way, weight = map(self._name.fresh, ("choice", "way", "weight"))
        for i, (variables, weights) in enumerate(leaf.weights.items()):
            start, end = self._name(variables[0]), self._name(variables[-1])
            rows = ((graph.term(name), i, sparql.number(w)) for name, w in weights.items())
            if len(variables) == 1:
                match = graph.stated(f"{start} {graph.term(sparql.RDF_TYPE)} {predicate}")
            else:
                match = graph.links(start, predicate, end)
            heads = graph.heads() if "?head" in (start, end) else []
            branches.append([*heads, *values(f"{predicate} {way} {weight}", rows), *match])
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
