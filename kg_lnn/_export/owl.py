"""A model's axioms as OWL 2, in Turtle."""

from kg_lnn._graph.marks import OWN_IRI
from kg_lnn._rules.model import Learned
from kg_lnn._rules.schema import Axiom
from .turtle import TurtleTerms

_ON_CLASSES = ("domain", "range")


def export_owl(learned: Learned) -> str:
    term, axioms = TurtleTerms(learned, ("owl", "rdfs")), learned.axioms
    classes = {name for one in axioms if one.kind in _ON_CLASSES for name in one.others}
    relations = {
        name for one in axioms for name in (one.relation, *one.others * (one.kind not in _ON_CLASSES))
    }
    lines = ["", f"<{OWN_IRI}schema> a owl:Ontology .", ""]
    lines += [f"{term(name)} a owl:Class ." for name in sorted(classes)]
    lines += [f"{term(name)} a owl:ObjectProperty ." for name in sorted(relations)]
    for one in axioms:
        lines += ["", f"# Support: {one.support:,}. Exceptions: 0.", f"{_statement(one, term)} ."]
    return (
        "\n".join(
            ["# Axioms learned by kg-lnn. The graph had no exception to any.", *term.declarations(), *lines]
        )
        + "\n"
    )


def _statement(axiom: Axiom, term: TurtleTerms) -> str:
    relation, others = term(axiom.relation), " ".join(map(term, axiom.others))
    steps = " ".join(
        term.step(*step, "owl:inverseOf") for step in zip(axiom.others, axiom.backwards, strict=False)
    )
    if axiom.kind in _ON_CLASSES:
        return f"{relation} rdfs:{axiom.kind} " + (
            f"[ a owl:Class ; owl:unionOf ( {others} ) ]" if axiom.others[1:] else others
        )
    return {
        "inverse": f"{relation} owl:inverseOf {others}",
        "symmetric": f"{relation} a owl:SymmetricProperty",
        "transitive": f"{relation} a owl:TransitiveProperty",
        "subproperty": f"{steps} rdfs:subPropertyOf {relation}",
        "chain": f"{relation} owl:propertyChainAxiom ( {steps} )",
    }[axiom.kind]
