"""SHACL-AF rules. They have no weights, so each confident path rule stands alone."""

import logging
from collections.abc import Iterator

from .._learned import Learned, PathRules
from .._marks import OWN_IRI, VOCABULARY
from .._printing import list_rules, listed_bodies
from .._results import Rule
from .._tree import Body, Chain, steps_of
from . import sparql_text as sparql
from .targets import single_rule

_log = logging.getLogger("kg_lnn")


def export_shacl(learned: Learned, relations: list[str], min_confidence: float, only: int | None) -> str:
    if only is not None:
        single_rule(learned, relations[0], only)
    chosen = [
        (rule, body)
        for relation in relations
        for number, rule, body in _supporting_paths(learned, relation)
        if (number == only if only else rule.confidence >= min_confidence)
    ]
    if not chosen:
        _log.warning("no path rule reaches a confidence of %s alone, so there is no shape", min_confidence)
    lines = [
        "# Rules learned by kg-lnn, without their weights. The most confident comes first.",
        "@prefix sh: <http://www.w3.org/ns/shacl#> .",
        f"@prefix kglnn: <{VOCABULARY}> .",
    ]
    for order, (rule, body) in enumerate(sorted(chosen, key=lambda pair: -pair[0].confidence), 1):
        first, backwards = steps_of(body)[0]
        query = _construct(rule.relation, body, learned.relations[rule.relation].self_loops)
        lines += [
            "",
            f"<{OWN_IRI}shape:{order}> a sh:NodeShape ;",
            f"  kglnn:rule {sparql.string(rule.text)} ;",
            f"  kglnn:confidence {rule.confidence:.4f} ;",
            f"  sh:target{'Objects' if backwards else 'Subjects'}Of {sparql.iri(first)} ;",
            f"  sh:order {order} ;",
            f'  sh:rule [ a sh:SPARQLRule ; sh:order {order} ; sh:construct """',
            *(f"    {line}" for line in query),
            '  """ ] .',
        ]
    return "\n".join(lines) + "\n"


def _supporting_paths(learned: Learned, relation: str) -> Iterator[tuple[int, Rule, Chain]]:
    """Each with its place among the relation's rules."""
    rules = learned.relations[relation]
    if not isinstance(rules, PathRules):
        _log.warning("%r has a template, which SHACL cannot weigh; export it as SPARQL", relation)
        return
    listed = zip(list_rules(relation, rules, learned.shown), listed_bodies(rules), strict=True)
    for number, (rule, (body, weight)) in enumerate(listed, 1):
        if weight > 0 and isinstance(body, Chain):
            yield number, rule, body


def _construct(relation: str, body: Body, self_loops: bool) -> list[str]:
    steps = steps_of(body)
    nodes = ["$this", *(f"?node{i}" for i in range(1, len(steps))), "?tail"]
    triples = [
        f"  {nodes[i + backwards]} {sparql.iri(name)} {nodes[i + 1 - backwards]} ."
        for i, (name, backwards) in enumerate(steps)
    ]
    checks = [*(f"!isLiteral({node})" for node in nodes), *["!sameTerm($this, ?tail)"] * (not self_loops)]
    return [
        f"CONSTRUCT {{ $this {sparql.iri(relation)} ?tail }} WHERE {{",
        *triples,
        f"  FILTER({' && '.join(checks)})",
        "}",
    ]
