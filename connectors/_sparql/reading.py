"""Reads an endpoint's triples, one predicate at a time."""

import logging
from collections import Counter
from collections.abc import Iterable

from kg_lnn._base.errors import KgLnnError
from kg_lnn._base.progress import track
from kg_lnn._base.wording import option
from kg_lnn._export.sparql import text as sparql
from kg_lnn._graph.builder import UNNEEDED, GraphBuilder
from kg_lnn._graph.marks import OWN_IRI
from kg_lnn._graph.values import LONG_TEXTS, LONGEST_TEXT
from kg_lnn.connectors._rdf.reading import ROLES, RdfLiteral, RdfReader
from .client import Client, Row
from .dataset import Dataset
from .paging import all_rows, distinct, totals

_log = logging.getLogger("kg_lnn")
_NAMED = "isIRI(?s) && !isBlank(?s)"  # Virtuoso may take any subject for an IRI
_LINK = f"{_NAMED} && isIRI(?o)"
_BLANK_LINK = "(isBlank(?s) && isIRI(?o)) || isBlank(?o)"
_SHORT = f"isLiteral(?o) && STRLEN(STR(?o)) <= {LONGEST_TEXT}"
_LONG = f"isLiteral(?o) && STRLEN(STR(?o)) > {LONGEST_TEXT}"
_BLANK_VALUE = f"isBlank(?s) && {_SHORT}"
_LONGEST_LIST = 500


def read_endpoint(client: Client, builder: GraphBuilder, dataset: Dataset, *, lenient: bool) -> None:
    """A triple that several graphs hold is read once, and long texts other than labels are only counted."""
    reader = RdfReader(builder, dataset.graphs)
    for graph in dataset.graphs_read():
        reader.admits(graph)
    everything = dataset.stated("?s ?p ?o")
    predicates, counts = all_rows(client, ["p"], everything), Counter[str]()
    unneeded = _unneeded(client, builder, dataset, [predicate for (predicate,) in predicates])
    with track(f"Reading {client.name}", len(predicates)) as advance:
        for (predicate,) in sorted(predicates):
            triples = (
                dataset.stated(f"?s {sparql.iri(predicate)} ?o")
                if sparql.is_iri(predicate)
                else f"{everything} FILTER(STR(?p) = {sparql.string(predicate)})"
            )
            counts.update(own := _counted(client, triples))
            if predicate in unneeded:
                builder.left_out[UNNEEDED] += own["links"]
                has_values = own["literals"] and builder.reads_values
                builder.pass_over([predicate] * bool(own["links"]), [predicate] * bool(has_values))
            elif _read_predicate(client, dataset, reader, predicate, triples, own) and builder.reads_values:
                holders = all_rows(client, ["s"], f"{triples} FILTER(isIRI(?s) && {_LONG})")
                builder.leave_out_values(predicate, LONG_TEXTS, own["long"], [node for (node,) in holders])
            advance(1)
    _read_nodes(client, builder, everything, sorted(unneeded))
    builder.left_out.update(
        literals=counts["literals"],
        filtered=counts["all"] - counts["links"] - counts["blank"] - counts["literals"],
    )
    # Where the server caps an answer, the links of blank nodes may still fit without their values.
    is_read = not counts["blank"] or (
        builder.reads_values
        and counts["blankValues"]
        and _read_blanks(
            client,
            dataset,
            reader,
            f"{_BLANK_LINK} || ({_BLANK_VALUE})",
            counts["blank"] + counts["blankValues"],
        )
    )
    if not is_read and builder.reads_values and counts["blankValues"]:
        _log.warning("%s will not send the values of its blank nodes in one answer; skipped", client.name)
    if not is_read and not _read_blanks(client, dataset, reader, _BLANK_LINK, counts["blank"]):
        problem = (
            f"{client.name} will not send its {counts['blank']:,} triples with blank nodes in one answer, "
            "and blank nodes cannot be matched across pages"
        )
        if not lenient:
            raise KgLnnError(f"{problem} ({option('lenient', True)} leaves them out)")
        _log.warning("%s; skipped", problem)
        builder.left_out["bad"] += counts["blank"]
    reader.finish()


def _among(variable: str, predicates: Iterable[str]) -> str:
    return f"STR(?{variable}) IN ({', '.join(map(sparql.string, predicates))})"


def _unneeded(client: Client, builder: GraphBuilder, dataset: Dataset, predicates: list[str]) -> set[str]:
    others = {one for one in predicates if not builder.asks_for(one)}
    others -= {sparql.RDF_TYPE, *sparql.LABEL_RANKS, *ROLES}
    if others and builder.needs and (targets := builder.needs.mirrored):
        pairs = distinct(["s", "o"], f"{dataset.stated('?s ?t ?o')} FILTER({_among('t', targets)})")
        for triple in ("?s ?p ?o", "?o ?p ?s"):
            others.difference_update(*all_rows(client, ["p"], f"{pairs} {dataset.stated(triple)}"))
    return others


def _read_nodes(client: Client, builder: GraphBuilder, triples: str, predicates: list[str]) -> None:
    """Those of predicates that are not read. A rule, a review or a job's earlier fact may name them."""
    subjects = f"({_LINK}) || ({_NAMED} && {_SHORT})" if builder.reads_values else _LINK
    for first in range(0, len(predicates), _LONGEST_LIST):
        own = f'{_among("p", predicates[first : first + _LONGEST_LIST])} && !STRSTARTS(STR(?s), "{OWN_IRI}")'
        for end, test in (("s", subjects), ("o", _LINK)):
            for (node,) in all_rows(client, [end], f"{triples} FILTER({own} && ({test}))"):
                builder.add_entity(node)


def _counted(client: Client, triples: str) -> dict[str, int]:
    return totals(
        client,
        distinct(["s", "o"], triples),
        links=_LINK,
        blank=_BLANK_LINK,
        literals="isLiteral(?o)",
        long=_LONG,
        blankValues=_BLANK_VALUE,
    )


def _read_predicate(
    client: Client, dataset: Dataset, reader: RdfReader, predicate: str, triples: str, counts: dict[str, int]
) -> bool:
    """Returns whether it left out long texts."""
    for subject, value in all_rows(client, ["s", "o"], f"{triples} FILTER({_LINK})", counts["links"]):
        reader.add_link(subject, predicate, value)
    if counts["literals"] and reader.wants(predicate):
        is_label = predicate in sparql.LABEL_RANKS
        literals = f"""{triples} FILTER({_NAMED} && {"isLiteral(?o)" if is_label else _SHORT})
            BIND(STR(?o) AS ?text) BIND(COALESCE(STR(DATATYPE(?o)), "") AS ?type) BIND(LANG(?o) AS ?tag)"""
        for subject, text, datatype, language in all_rows(client, ["s", "text", "type", "tag"], literals):
            reader.add_literal(subject, predicate, dataset.as_loaded(text, datatype), datatype, language)
    return bool(counts["long"]) and predicate not in sparql.LABEL_RANKS


def _read_blanks(client: Client, dataset: Dataset, reader: RdfReader, test: str, expected: int) -> bool:
    """A blank node's name holds within one answer only. Returns whether that had all triples that pass the test."""

    def name(term: dict[str, str]) -> str:
        return "_:" * (term["type"] == "bnode") + term["value"]

    def value(row: Row) -> str | RdfLiteral:
        term, datatype = row["o"], row["o"].get("datatype", "")
        if term["type"] in ("uri", "bnode"):
            return name(term)
        return RdfLiteral(dataset.as_loaded(row["text"]["value"], datatype), datatype, term.get("xml:lang"))

    # Virtuoso's JSON has six digits of a number, and STR has sixteen.
    triples = distinct(["s", "p", "o"], f"{dataset.stated('?s ?p ?o')} FILTER({test})")
    rows = client.select(f'SELECT ?s ?p ?o (IF(isLiteral(?o), STR(?o), "") AS ?text) WHERE {{ {triples} }}')
    if len(rows) < expected:
        return False
    reader.add_unordered([(name(row["s"]), name(row["p"]), value(row)) for row in rows])
    return True
