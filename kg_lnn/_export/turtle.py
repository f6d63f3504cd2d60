"""What the exports of a schema share: names as Turtle, and which of a model's laws can be handed over."""

from collections.abc import Collection, Iterable, Iterator
from urllib.parse import quote

from kg_lnn._graph.values import XSD
from kg_lnn._rules.listing import ListedConstraint, list_constraints, list_shapes
from kg_lnn._rules.model import Learned
from kg_lnn._rules.schema import Shape
from kg_lnn._rules.tree import UNDIRECTED, Constraint
from .sparql import text as sparql

_PREFIXES = {name: sparql.WELL_KNOWN_PREFIXES[name] for name in ("owl", "rdf", "rdfs")}
_PREFIXES |= {"sh": "http://www.w3.org/ns/shacl#", "xsd": XSD}


class TurtleTerms(sparql.Terms):
    """A name that is no IRI becomes a relative one, which the reader's base completes."""

    def __init__(self, learned: Learned, standard: Iterable[str]) -> None:
        super().__init__(
            _PREFIXES | {p: iri for p, iri in learned.vocabulary.prefixes.items() if p not in _PREFIXES}
        )
        self._used |= {name: _PREFIXES[name] for name in standard}

    def __call__(self, name: str) -> str:
        return (
            super().__call__(name) if sparql.is_iri(name) else f"<{quote(name, safe='', errors='replace')}>"
        )

    def listed(self, names: Iterable[str]) -> str:
        return f"( {' '.join(map(self, names))} )"

    def step(self, relation: str, is_backward: bool, inverse: str) -> str:
        return f"[ {inverse} {self(relation)} ]" if is_backward else self(relation)


def edge_targets(relation: str, are_tails: bool, undirected: Collection[str]) -> list[str]:
    """The SHACL predicates that target a relation's heads or its tails, and both if it has no direction."""
    if relation in undirected:
        return ["sh:targetSubjectsOf", "sh:targetObjectsOf"]
    return ["sh:targetObjectsOf" if are_tails else "sh:targetSubjectsOf"]


def testable(learned: Learned) -> Iterator[tuple[Constraint | Shape, ListedConstraint]]:
    """The constraints and shapes whose violations are errors. One with true exceptions needs the rules to tell."""
    for (one, evidence), listed in zip(learned.constraints.items(), list_constraints(learned), strict=True):
        if one.kind != UNDIRECTED and not evidence.has_true_exceptions:
            yield one, listed
    yield from zip(learned.shapes, list_shapes(learned), strict=True)


def evidence_text(listed: ListedConstraint) -> str:
    source = {"learned": "Learned", "owl": "Stated in OWL", "given": "Given"}[listed.source]
    return f"{source}. Support: {listed.cases - listed.violations:,}. Exceptions: {listed.violations:,}."
