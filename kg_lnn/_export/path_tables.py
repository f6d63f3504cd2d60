"""A PRED over paths and conditions as the tables that an exported query works through."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kg_lnn._rules.tree import (
    ANYTHING,
    HEAD,
    TAIL,
    Atom,
    Body,
    Pred,
    Step,
    condition_variable,
    is_path,
    steps_of,
)

GradeWeights = list[float]  # for holding at all, and then for each grade


@dataclass
class Prefix:
    """A node of the trie of paths. Its number is its place in `PathTables.prefixes`."""

    steps: tuple[Step, ...]
    next: dict[Step, int] = field(default_factory=dict)
    weights: GradeWeights | None = None  # if it is a whole path

    @property
    def supports(self) -> bool:
        """Whether the pairs that it joins are candidates."""
        return self.weights is not None and max(self.weights) > 0


@dataclass
class Conditions:
    """What is added for one end of a fact."""

    steps: dict[Step, GradeWeights] = field(default_factory=dict)
    types: dict[str, float] = field(default_factory=dict)
    edges: GradeWeights | None = None

    @property
    def most(self) -> float:
        graded = [*self.steps.values(), self.edges or [], self.types.values()]
        return sum(weight for weights in graded for weight in weights if weight > 0)


class PathTables:
    """score = intercept + conditions on each end + paths. With n walks, grade g is (n − 1) / (n + g)."""

    def __init__(self, pred: Pred, self_loops: bool) -> None:
        self.intercept, self.self_loops = pred.intercept, self_loops
        terms = [(grade, weight) for grade, weight in pred.signed() if weight]
        self.grades = sorted({grade.offset for grade, _ in terms if grade.offset is not None})
        by_body: dict[Body, GradeWeights] = {}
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

    def _add_condition(self, body: Body, row: GradeWeights) -> None:
        end = self.conditions[condition_variable(body)]
        if not isinstance(body, Atom):
            end.edges = row
        elif len(body.variables) == 1:
            end.types[body.predicate] = row[0]
        else:
            end.steps[Step(body.predicate, body.variables[0] == ANYTHING)] = row
