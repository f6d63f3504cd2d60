"""One SPARQL 1.1 query or update for the inferred facts of any number of relations."""

import math
from dataclasses import replace

from kg_lnn._export.layout import block, joined
from kg_lnn._export.targets import ExportedRule
from kg_lnn._graph.marks import EXPORT_OWNER, INFERRED_GRAPH, VOCABULARY, job_graph
from kg_lnn._graph.values import XSD
from kg_lnn._rules.model import Learned
from kg_lnn._rules.tree import ClassHead, ValueHead
from . import text as sparql
from .clauses import best_values, stored
from .compiler import compile_rule
from .constraints import allowed_by_stored, within_limits, without_rivals
from .graph import START_NODE, SparqlGraph, select


def export_sparql(
    learned: Learned, targets: list[ExportedRule], form: str, from_node: bool, *, name_relation: bool
) -> str:
    terms = sparql.Terms({"kglnn": VOCABULARY, "xsd": XSD, **learned.vocabulary.prefixes})
    graph = SparqlGraph(learned.origin, learned.settings.exclude, terms, from_node, learned.undirected)
    where = joined("UNION", (_facts(graph, target) for target in targets)) or ["FILTER(1 = 0)"]
    if form == "select":
        lines = block(f"SELECT ?head ?tail ?score{' ?relation' * name_relation} WHERE {{", where)
    elif form == "construct":
        lines = block("CONSTRUCT { ?head ?relation ?tail } WHERE {", where)
    else:
        facts, marks = (sparql.iri(job_graph(EXPORT_OWNER, part)) for part in ("facts", "marks"))
        kind = sparql.iri(INFERRED_GRAPH)
        template = [
            f"GRAPH {facts} {{ ?head ?relation ?tail }}",
            f"GRAPH {marks} {{ {facts} a {kind} . {marks} a {kind} }}",
        ]
        lines = [*block("INSERT {", template), *block("WHERE {", where)]
    given = [f"# Replace each {START_NODE} with the IRIs of the start nodes."] * from_node
    return "\n".join(["# Rules learned by kg-lnn.", *given, *terms.declarations(), *lines]) + "\n"


def _facts(graph: SparqlGraph, target: ExportedRule) -> list[str]:
    name, asked = target.head.name, target.restrictions
    own, everyone = (
        within_limits(graph, name, _new_pairs(one, target), asked)
        for one in (graph, replace(graph, from_node=False) if asked.has_other_heads else graph)
    )
    relation = graph.term(sparql.RDF_TYPE if isinstance(target.head, ClassHead) else target.head.name)
    return block("{", [*without_rivals(graph, name, own, everyone, asked), f"BIND({relation} AS ?relation)"])


def _new_pairs(graph: SparqlGraph, target: ExportedRule) -> list[str]:
    """Those that are confident enough, and that the stored facts neither hold nor rule out."""
    relation, lines = graph.path(target.head.name), compile_rule(graph, target)
    if isinstance(target.head, ClassHead):
        lines = [*select("?head ?score", lines), f"BIND({relation} AS ?tail)"]
        relation = graph.term(sparql.RDF_TYPE)
    passes = [f"FILTER(?score >= {sparql.number(target.cutoff)})"] * (target.cutoff > -math.inf)
    if isinstance(target.head, ValueHead):
        has_value = [*stored(graph, f"?head {relation} ?value"), "FILTER(isLiteral(?value))"]
        return [*best_values(lines), *passes, *block("MINUS {", has_value)]
    fact, allowed = f"?head {relation} ?tail", allowed_by_stored(graph, target.head.name, target.restrictions)
    return [*lines, *passes, *block("MINUS {", stored(graph, fact)), *allowed]
