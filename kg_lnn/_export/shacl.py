"""SHACL-AF rules. They have no weights, so each confident clause or path stands alone."""

import logging
from collections.abc import Collection, Iterator

from kg_lnn._export.sparql.clauses import ClausePattern
from kg_lnn._graph.marks import OWN_IRI, VOCABULARY
from kg_lnn._graph.names import node_text
from kg_lnn._rules.clauses import (
    ENDS,
    head_constants,
    is_loop,
    leading_match,
    statements_of,
)
from kg_lnn._rules.listing import Rule, list_rules, listed_bodies
from kg_lnn._rules.model import Learned
from kg_lnn._rules.tree import (
    HEAD,
    And,
    Body,
    Branch,
    ClassHead,
    Clause,
    Compare,
    Literals,
    ValueHead,
    steps_of,
)
from .layout import block
from .sparql import text as sparql
from .targets import single_rule
from .turtle import edge_targets

_log = logging.getLogger("kg_lnn")


def export_shacl(learned: Learned, relations: list[str], min_confidence: float, only: int | None) -> str:
    if only is not None:
        single_rule(learned, relations[0], only)
    chosen = [
        (rule, body)
        for relation in relations
        for number, rule, body in _supporting(learned, relation)
        if (number == only if only else rule.confidence >= min_confidence)
    ]
    if not chosen:
        _log.warning("no rule reaches a confidence of %s alone, so there is no shape", min_confidence)
    lines = [
        "# Rules learned by kg-lnn, without their weights. The most confident comes first.",
        "@prefix sh: <http://www.w3.org/ns/shacl#> .",
        f"@prefix kglnn: <{VOCABULARY}> .",
    ]
    for order, (rule, body) in enumerate(sorted(chosen, key=lambda pair: -pair[0].confidence), 1):
        if isinstance(body, And):
            first, backwards = steps_of(body)[0]
            target = _edge_target(first, backwards, learned.undirected)
            pattern = _walk(body, learned.relations[rule.relation].self_loops, learned.undirected)
        else:
            target, pattern = (
                _clause_target(body, learned.undirected),
                ClausePattern(body, sparql.iri, None, learned.undirected).lines(),
            )
        inferred = sparql.iri(rule.relation)
        inferred = (
            f"a {inferred}" if learned.relations[rule.relation].kind is ClassHead else f"{inferred} ?tail"
        )
        query = block(f"CONSTRUCT {{ $this {inferred} }} WHERE {{", pattern)
        lines += [
            "",
            f"<{OWN_IRI}shape:{order}> a sh:NodeShape ;",
            f"  kglnn:rule {sparql.string(rule.text)} ;",
            f"  kglnn:confidence {rule.confidence:.4f} ;",
            f"  {target} ;",
            f"  sh:order {order} ;",
            f'  sh:rule [ a sh:SPARQLRule ; sh:order {order} ; sh:construct """',
            *("    " + line.replace("\\", "\\\\").replace('""', '\\"\\"') for line in query),
            '  """ ] .',
        ]
    return "\n".join(lines) + "\n"


def _supporting(learned: Learned, relation: str) -> Iterator[tuple[int, Rule, And | Literals]]:
    """The clauses, or the paths that speak for a fact, each with its place among the relation's rules."""
    rules = learned.relations[relation]
    if rules.weights(Branch):
        _log.warning("%r has a template, which SHACL cannot weigh; export it as SPARQL", relation)
        return
    if rules.kind is ValueHead:
        _log.warning(
            "%r is a property, and SHACL cannot choose among rival values; export it as SPARQL", relation
        )
        return
    listed = zip(list_rules(relation, rules, learned.shown), listed_bodies(rules), strict=True)
    for number, (rule, (body, weight)) in enumerate(listed, 1):
        if weight > 0 and isinstance(body, And | Clause):
            yield number, rule, body.literals if isinstance(body, Clause) else body


def _edge_target(relation: str, backwards: bool, undirected: Collection[str] = ()) -> str:
    targets = edge_targets(relation, backwards, undirected)
    return " ; ".join(f"{target} {sparql.iri(relation)}" for target in targets)


def _clause_target(literals: Literals, undirected: Collection[str]) -> str:
    """Nodes among which are all that the clause holds for as X."""
    ends = ENDS if is_loop(literals) else (HEAD,)
    for end, constant in head_constants(literals).items():
        if end in ends:
            return f"sh:targetNode {sparql.iri(node_text(constant.node))}"
    atom = next(one for one in statements_of(leading_match(literals)) if set(one.variables) & set(ends))
    if isinstance(atom, Compare):
        return _edge_target(atom.properties[atom.variables[0] not in ends], False)
    if len(atom.variables) == 1:
        return f"sh:targetClass {sparql.iri(atom.predicate)}"
    return _edge_target(atom.predicate, atom.variables[0] not in ends, undirected)


def _walk(body: Body, self_loops: bool, undirected: Collection[str]) -> list[str]:
    steps = steps_of(body)
    nodes = ["$this", *(f"?node{i}" for i in range(1, len(steps))), "?tail"]
    triples = [
        f"{nodes[i + backwards]} {sparql.path(sparql.iri, name, undirected)} {nodes[i + 1 - backwards]} ."
        for i, (name, backwards) in enumerate(steps)
    ]
    checks = [*(f"!isLiteral({node})" for node in nodes), *["!sameTerm($this, ?tail)"] * (not self_loops)]
    return [*triples, f"FILTER({' && '.join(checks)})"]
