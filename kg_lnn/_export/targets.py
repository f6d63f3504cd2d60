"""One relation's rules as the tables that an exported query works through."""

import bisect
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .._errors import KgLnnError
from .._learned import ConfidenceMap, Learned, Statistics, TemplateRules
from .._printing import list_rules, listed_bodies, listed_branches
from .._templates.forms import branches
from .._tree import ANYTHING, HEAD, TAIL, Atom, Body, Grade, Or, condition_variable, is_path, steps_of
from .formulas import Template

Step = tuple[str, bool]  # a relation, and whether it is walked backwards
Weights = list[float]  # for holding at all, and then for each grade
_LEAST_GAIN = 1e-9


@dataclass
class Prefix:
    """A node of the trie of paths. Its number is its place in `PathTables.prefixes`."""

    steps: tuple[Step, ...]
    next: dict[Step, int] = field(default_factory=dict)
    weights: Weights | None = None  # if it is a whole path

    @property
    def supports(self) -> bool:
        """Whether the pairs that it joins are candidates."""
        return self.weights is not None and max(self.weights) > 0


@dataclass
class Conditions:
    """What is added for one end of a fact."""

    steps: dict[Step, Weights] = field(default_factory=dict)
    types: dict[str, float] = field(default_factory=dict)
    edges: Weights | None = None

    @property
    def most(self) -> float:
        graded = [*self.steps.values(), self.edges or [], self.types.values()]
        return sum(weight for weights in graded for weight in weights if weight > 0)


class PathTables:
    """score = intercept + conditions on each end + paths. With n walks, grade g is (n − 1) / (n + g)."""

    def __init__(self, intercept: float, signed: Iterable[tuple[Grade, float]], self_loops: bool) -> None:
        self.intercept, self.self_loops = intercept, self_loops
        terms = [(grade, weight) for grade, weight in signed if weight]
        self.grades = sorted({grade.offset for grade, _ in terms if grade.offset is not None})
        by_body: dict[Body, Weights] = {}
        for grade, weight in terms:
            row = by_body.setdefault(grade.body, [0.0] * (1 + len(self.grades)))
            row[0 if grade.offset is None else 1 + self.grades.index(grade.offset)] += weight
        self.prefixes = [Prefix(())]
        self.conditions = {HEAD: Conditions(), TAIL: Conditions()}
        paths = {tuple(steps_of(body)): row for body, row in by_body.items() if is_path(body)}
        for steps, row in sorted(paths.items()):
            self._prefix(steps).weights = row
        for body, row in by_body.items():
            if not is_path(body):
                self._add_condition(body, row)

    @property
    def depth(self) -> int:
        return max(len(prefix.steps) for prefix in self.prefixes)

    def hop(self, number: int) -> Iterator[tuple[int, Step, int]]:
        """The moves from the prefixes of `number` − 1 steps to those of one more."""
        for i, prefix in enumerate(self.prefixes):
            if len(prefix.steps) == number - 1:
                yield from ((i, step, j) for step, j in prefix.next.items())

    def _prefix(self, steps: tuple[Step, ...]) -> Prefix:
        here = self.prefixes[0]
        for step in steps:
            if step not in here.next:
                here.next[step] = len(self.prefixes)
                self.prefixes.append(Prefix((*here.steps, step)))
            here = self.prefixes[here.next[step]]
        return here

    def _add_condition(self, body: Body, row: Weights) -> None:
        end = self.conditions[condition_variable(body)]
        if not isinstance(body, Atom):
            end.edges = row
        elif len(body.variables) == 1:
            end.types[body.predicate] = row[0]
        else:
            end.steps[body.predicate, body.variables[0] == ANYTHING] = row


@dataclass(frozen=True)
class Target:
    relation: str
    rules: PathTables | Template
    cutoff: float  # on the score; infinite if nothing can be inferred
    confidence: ConfidenceMap
    pairs: int  # that the rules joined in the graph learned from, added up
    single: Prefix | None = None  # the path, if one path rule alone is exported

    @property
    def is_type(self) -> bool:
        return isinstance(self.rules, Template) and len(self.rules.variables) == 1


def whole_relation(learned: Learned, relation: str, min_confidence: float) -> Target:
    rules = learned.relations[relation]
    curve = rules.confidence
    cutoff = curve.cutoff(min_confidence)
    first = max(0, bisect.bisect_left(curve.scores, cutoff) - 1)
    reached = ConfidenceMap(curve.scores[first:], curve.confidences[first:])
    if isinstance(rules, TemplateRules):
        template = Template(rules.formula, rules.variables, rules.self_loops)
        return Target(relation, template, cutoff, reached, _pairs(rules.branches))
    pred = rules.preds["fact"]
    tables = PathTables(pred.intercept, pred.signed(), rules.self_loops)
    if not any(prefix.supports for prefix in tables.prefixes):
        cutoff = math.inf
    paths = {grade.body for grade, _ in pred.signed() if is_path(grade.body)}
    return Target(relation, tables, cutoff, reached, _pairs(rules.bodies[body] for body in paths))


def single_rule(learned: Learned, relation: str, number: int) -> Target:
    """Its score is what the rule adds to a fact's, and its confidence the rule's own."""
    rules = learned.relations[relation]
    listed = list_rules(relation, rules, learned.shown)
    if not 1 <= number <= len(listed):
        raise KgLnnError(f"there is no rule {number}: {relation!r} has {len(listed)}")
    confidence = ConfidenceMap((0.0,), (listed[number - 1].confidence,))
    if isinstance(rules, TemplateRules):
        i = listed_branches(rules)[number - 1]
        weight, branch = branches(rules.formula)[i]
        template = Template(Or("", 1.0, (weight,), (branch,)), rules.variables, rules.self_loops)
        return Target(relation, template, _LEAST_GAIN, confidence, _pairs([rules.branches[i]]))
    body, weight = listed_bodies(rules)[number - 1]
    if weight < 0 or not is_path(body):
        raise KgLnnError(
            f"rule {number}, {listed[number - 1].text}, is no supporting path, so it infers nothing alone"
        )
    terms = [(grade, weight) for grade, weight in rules.preds["fact"].signed() if grade.body == body]
    tables = PathTables(0.0, terms, rules.self_loops)
    return Target(relation, tables, -math.inf, confidence, _pairs([rules.bodies[body]]), tables.prefixes[-1])


def _pairs(counts: Iterable[Statistics]) -> int:
    return sum(statistics.support + statistics.absent for statistics in counts)
