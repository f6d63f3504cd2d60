"""What a model returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kg_lnn._base.notebook import html_table
from kg_lnn._graph.names import Node, Triple, node_text
from kg_lnn._graph.values import ValueName


@dataclass(frozen=True, slots=True)
class Fact:
    """A scored fact.

    `score` is the weighted sum of the rules, and `confidence` the share of pairs scoring like it that the graph held
    at learning. A new fact also has the `probability` that it is true. With `explain=True`, `rule` is the simplest
    strong rule that holds and `path` the facts of one of its groundings.
    """

    head: Node
    relation: str
    tail: Node
    confidence: float
    score: float
    rule: str | None = None
    path: tuple[Triple, ...] | None = None
    probability: float | None = None


@dataclass(frozen=True, slots=True)
class Duplicate(Fact):
    """Two nodes or relations that are one. `cluster` numbers their group, and `reason` says why in a line."""

    cluster: int = 0
    reason: str = ""


class Duplicates(list[Duplicate]):
    """A table of them has its own columns, even if it is empty."""


@dataclass(frozen=True, slots=True)
class Yield:
    """What a run gives for one target."""

    inferred: int
    expected_true: float  # the sum of their probabilities
    exceptions: int  # absent pairs with the default confidence that are taken to be false
    # The rules give stored facts and no new one, and two in three of those pairs are exceptions.
    looks_complete: bool
    withheld: dict[str, int]  # by the text of a constraint


@dataclass(frozen=True, slots=True)
class Support:
    """The cut-off that a sample supports, the `drawn` facts that reach it, and how many of them are `right`."""

    min_confidence: float
    drawn: int
    right: int


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer to a query, and the fact that it makes. `score` is its ranking's; the rest is as in `Fact`."""

    entity: Node
    confidence: float
    score: float
    rule: str | None = None
    path: tuple[Triple, ...] | None = None
    head: Node = ""
    relation: str = ""
    tail: Node = ""


@dataclass(frozen=True, slots=True)
class Contribution:
    """What a body that holds `count` times adds to one fact's score. If negative, it speaks against the fact."""

    rule: str
    contribution: float
    count: int
    paths: tuple[tuple[Triple, ...], ...]


@dataclass(frozen=True, slots=True)
class Objection:
    """A constraint that a fact breaks together with `facts`, and the `upper` bound that this puts on its truth."""

    constraint: str
    facts: tuple[Triple, ...]
    inferred: bool  # whether they are a rival that the rules give, and not in the graph
    upper: float


@dataclass(frozen=True, slots=True)
class Breach:
    """A constraint, shape or rule that is broken at some `nodes`. It had `violations` among its `cases`."""

    rule: str
    words: str
    source: str  # "learned", "owl" or "given"
    cases: int
    violations: int
    nodes: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Finding:
    """One likely mistake in a graph, with all the `reasons` for it. `rule` is the strongest.

    Its `kind` is "contradiction", "unexpected", "value", "missing", "class" or "duplicate". Of its stored `facts`, one
    is to `doubt` most if the graph tells which. `expected` are the facts that should be there instead.
    """

    kind: str
    severity: float  # from 0 to 1; it only orders findings
    rule: str
    facts: tuple[Triple, ...]
    doubt: Triple | None
    nodes: tuple[Node, ...]
    expected: tuple[Triple, ...] = ()
    reasons: tuple[Breach, ...] = ()
    id: str = ""  # for the column `finding` of a review file
    decision: str = ""  # "confirm" if a review has confirmed it


@dataclass(frozen=True, slots=True)
class Explanation:
    """`score` is `bias` plus the contributions of `rules`. A fact that is `known` was hidden for this."""

    head: Node
    relation: str
    tail: Node
    confidence: float
    score: float
    known: bool
    bias: float
    rules: tuple[Contribution, ...]  # the reason, and then from the most positive to the most negative
    unmet: tuple[str, ...]  # leading rules that do not hold for the fact
    _labels: Mapping[Node, str] = field(repr=False, compare=False)
    bounds: tuple[float, float] = (
        0.0,
        1.0,
    )  # on its truth; if the lower is the higher, that is a contradiction
    objections: tuple[Objection, ...] = ()
    chain: tuple[Fact, ...] = ()  # the inferred facts that it rests on, each with its reason
    probability: float | None = None  # unless it is known
    ranked: bool = False  # whether no rule for facts holds, so that the `rules` are those of the rankings

    def _repr_html_(self) -> str:
        rows: list[list[str | float]] = [
            [one.rule, one.contribution, path_text(one.paths[0], self._labels) if one.paths else ""]
            for one in self.rules
        ]
        rows.append(["bias", self.bias, ""])
        rows.extend([rule, 0.0, "does not hold"] for rule in self.unmet)
        rows.extend([one.constraint, "", path_text(one.facts, self._labels)] for one in self.objections)
        fact = path_text(((self.head, self.relation, self.tail),), self._labels)
        return html_table(
            f"{fact}: score {self.score:.2f}, confidence {self.confidence:.2f}",
            ["rule", "adds", "path"],
            rows,
        )


def name_shown(name: Node, labels: Mapping[Node, str]) -> str:
    return name if isinstance(name, ValueName) else labels.get(name) or node_text(name)


def path_text(path: tuple[Triple, ...], labels: Mapping[Node, str]) -> str:
    """A node whose display name is the very value goes by its own name."""

    def text(fact: Triple) -> str:
        head, relation, tail = (name_shown(name, labels) for name in fact)
        return f"{relation}({node_text(fact[0]) if isinstance(fact[2], ValueName) and head == tail else head}, {tail})"

    return ", ".join(map(text, path))
