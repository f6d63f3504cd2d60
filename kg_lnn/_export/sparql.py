"""One SPARQL 1.1 query or update for the inferred facts of any number of relations."""

import math

from .._learned import Learned
from .._marks import EXPORT_OWNER, INFERRED_GRAPH, job_graph
from . import sparql_text as sparql
from .formulas import Template
from .layout import block, joined
from .sparql_graph import START_NODE, SparqlGraph, select
from .sparql_paths import score_paths
from .sparql_templates import score_template
from .targets import Target


def export_sparql(
    learned: Learned, targets: list[Target], form: str, from_node: bool, *, name_relation: bool
) -> str:
    terms = sparql.Terms(learned.vocabulary.prefixes)
    graph = SparqlGraph(learned.origin, learned.settings.exclude, terms, from_node)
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


def _facts(graph: SparqlGraph, target: Target) -> list[str]:
    relation, rules = graph.term(target.relation), target.rules
    lines = score_template(graph, rules) if isinstance(rules, Template) else score_paths(graph, rules)
    if target.is_type:
        lines.append(f"BIND({relation} AS ?tail)")
        relation = graph.term(sparql.RDF_TYPE)
    passes = [f"FILTER(?score >= {sparql.number(target.cutoff)})"] * (target.cutoff > -math.inf)
    known = block("MINUS {", graph.stated(f"?head {relation} ?tail"))
    return block(
        "{", [*select("?head ?tail ?score", [*lines, *passes]), *known, f"BIND({relation} AS ?relation)"]
    )
