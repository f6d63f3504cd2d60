"""Compiles an output to Cypher. Each operator of a branch is a subquery, which runs once for each row so far."""

from collections.abc import Iterable, Set

from kg_lnn._export.formulas import Names, as_leaf, join_steps
from kg_lnn._export.layout import block, joined, listing
from kg_lnn._export.path_tables import PathTables
from kg_lnn._export.targets import ExportedRule
from kg_lnn._rules.formulas import floor, free_variables
from kg_lnn._rules.tree import And, Atom, Branch, Clause, Compare, Exists, Formula, Not, Or, Slot
from . import text as cypher
from .clauses import ClausePattern
from .graph import CypherGraph
from .path_sums import score_paths
from .values import conditions


def compile_rule(graph: CypherGraph, rule: ExportedRule) -> list[str]:
    """Lines that bind `x`, `y` and `score`: the bias plus what each body adds. For a class, `y` is `x`."""
    rules, output = rule.rules, rule.rules.outputs["fact"]
    parts = [
        *(
            [f"// {rule.comments[one]}", *ClausePattern(graph, one.literals).lines(w)]
            for one, w in rules.weights(Clause).items()
        ),
        *(_branch(graph, one, w, rules.self_loops) for one, w in rules.weights(Branch).items()),
    ]
    if not parts:
        return score_paths(graph, PathTables(output, rules.self_loops), rule.cutoff)
    bias = f"{cypher.number(output.intercept)} + " * bool(output.intercept)
    return [
        *(graph.heads() if graph.from_node else []),
        *block(f"CALL ({'x' * graph.from_node}) {{", joined("UNION ALL", parts)),
        f"WITH x, y, {bias}sum(weight) AS score",
    ]


def _branch(graph: CypherGraph, branch: Branch, weight: float, self_loops: bool) -> list[str]:
    variables = branch.head.variables
    lines, score = _Writer(graph, Names(dict(zip(variables, "xy", strict=False)))).subquery(
        branch.formula, {variables[0]}
    )
    truth = f"({score} - {cypher.number(floor(branch.formula))})" if branch.is_whole else _clamped(score)
    return [
        *([] if graph.from_node else graph.heads()),
        *lines,
        f"WITH x, {'y' if variables[1:] else 'x AS y'}, {cypher.number(weight)} * {truth} AS weight"
        + cypher.where(["y <> x"] * (len(variables) == 2 and not self_loops)),
        f"RETURN {'x, ' * (not graph.from_node)}y, weight",
    ]


def _clamped(score: str) -> str:
    return f"CASE WHEN {score} < 0 THEN 0.0 WHEN {score} > 1 THEN 1.0 ELSE {score} END"


class _Writer:
    """The method for each operator returns lines that bind its new variables, and the expression of its score."""

    def __init__(self, graph: CypherGraph, names: Names) -> None:
        self._graph, self._name = graph, names

    def subquery(self, formula: Formula, known: Set[str]) -> tuple[list[str], str]:
        """Gives a row for each tuple that the formula generates, with its value before the clamp."""
        bound = {variable for variable in free_variables(formula) if variable in known}
        new = [variable for variable in free_variables(formula) if variable not in known]
        match formula:
            case Atom() | Slot():
                lines, value = self._leaf(formula, bound, new)
            case Compare():
                lines, value = [f"WITH 1 AS once{cypher.where(conditions(formula, self._name))}"], "1.0"
            case And():
                lines, value = self._and(formula, bound, set())
            case Exists(variables, And() as inner):
                lines, value = self._and(inner, bound, set(variables))
            case Exists(_, inner):
                lines, score = self.subquery(inner, bound)
                value = self._name.fresh("best")
                lines += self._grouped(new, "max", score, value)
            case Or():
                lines, value = self._or(formula, bound, new)
            case _:
                assert isinstance(formula, Not)
                lines, score = self.subquery(formula.operand, bound)
                value = f"1 - coalesce(max({_clamped(score)}), 0.0)"
        result = self._name.fresh("score")
        return self._call(bound, [*lines, f"RETURN {self._columns(new, f'{value} AS {result}')}"]), result

    def _leaf(self, node: Atom | Slot, bound: Set[str], new: list[str]) -> tuple[list[str], str]:
        leaf, origin = as_leaf(node), self._graph.origin
        admitted = [test for variable in new for test in cypher.node_conditions(self._name(variable), origin)]
        branches, weights = [], []
        for i, (variables, by_predicate) in enumerate(leaf.weights.items()):
            start, end, kinds = (
                self._name(variables[0]),
                self._name(variables[-1]),
                cypher.any_of(by_predicate),
            )
            if len(variables) == 1:
                match = [
                    f"MATCH ({start}{kinds}){cypher.where(admitted)}",
                    f"UNWIND labels({start}) AS label",
                ]
                choice, truth = "label", "1.0"
            else:
                link, tests = self._graph.link(start, "r", list(by_predicate), False)
                match = [
                    f"MATCH ({start}){link}({end}){cypher.where([*tests, cypher.stated('r'), *admitted])}"
                ]
                choice, truth = "type(r)", cypher.truth("r", origin)
            mark = "><"[i] if len(variables) == 2 else ""
            columns = f"{cypher.string(mark)} + {choice} AS choice" if mark else f"{choice} AS choice"
            branches.append([*match, f"RETURN {self._columns(new, f'{columns}, {truth} AS truth')}"])
            weights += [f"{cypher.name(mark + name)}: {cypher.number(w)}" for name, w in by_predicate.items()]
        total = self._name.fresh("total")
        lines = [
            *self._call(bound, joined("UNION ALL", branches)),
            f"WITH {self._columns(new, 'choice, max(truth) AS truth')}",
            *listing(f"WITH {self._columns(new, 'truth * {')}", weights, "}[choice] AS term"),
            *(
                [f"WITH sum(term) AS {total}"]
                if leaf.is_negated
                else self._grouped(new, "sum", "term", total)
            ),
        ]
        return lines, f"{cypher.number(leaf.base)} + {total}"

    def _and(self, formula: And, bound: Set[str], dropped: Set[str]) -> tuple[list[str], str]:
        """A variable is dropped as soon as no operand needs it, so a chain is worked through hop by hop."""
        lines: list[str] = []
        total, known = cypher.number(formula.beta), set(bound)
        for weight, operand, in_play, drops in join_steps(formula, bound, dropped):
            call, score = self.subquery(operand, known)
            so_far = f"{total} - {cypher.number(weight)} * (1 - {_clamped(score)})"
            total, known = self._name.fresh("and"), {*bound, *in_play}
            kept = [f"WITH {self._columns(in_play, f'{so_far} AS {total}')}"]
            lines += [*call, *(self._grouped(in_play, "max", so_far, total) if drops else kept)]
        return lines, total

    def _or(self, formula: Or, bound: Set[str], new: list[str]) -> tuple[list[str], str]:
        branches, term, total = [], self._name.fresh("term"), self._name.fresh("or")
        for weight, operand in zip(formula.weights, formula.operands, strict=True):
            call, score = self.subquery(operand, bound)
            added = f"{cypher.number(weight)} * {_clamped(score)} AS {term}"
            branches.append([*call, f"RETURN {self._columns(new, added)}"])
        lines = [*self._call(bound, joined("UNION ALL", branches)), *self._grouped(new, "sum", term, total)]
        return lines, f"{cypher.number(1 - formula.beta)} + {total}"

    def _grouped(self, variables: list[str], function: str, value: str, result: str) -> list[str]:
        """With nothing to group by, Cypher would make a row even out of none."""
        if variables:
            return [f"WITH {self._columns(variables, f'{function}({value}) AS {result}')}"]
        return [f"WITH {function}({value}) AS {result}, count(*) AS found WHERE found > 0"]

    def _call(self, bound: Set[str], lines: list[str]) -> list[str]:
        return block(f"CALL ({', '.join(map(self._name, sorted(bound)))}) {{", lines)

    def _columns(self, variables: Iterable[str], last: str) -> str:
        return ", ".join([*map(self._name, variables), last])
