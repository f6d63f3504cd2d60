"""Graphs of records, for the tests of duplicates."""

import io

import pandas as pd

from kg_lnn.connectors import read


def graph_of(records, links=(), **options):
    """`records` is CSV text, or rows of which the first is the header."""
    if isinstance(records, str):
        return read(pd.read_csv(io.StringIO(records), dtype=str, skipinitialspace=True), links, **options)
    header, *rows = records
    return read(pd.DataFrame(rows, columns=header), links, **options)


def pairs_of(facts):
    return {frozenset(fact[::2] if isinstance(fact, tuple) else (fact.head, fact.tail)) for fact in facts}


def f1(found, true):
    return 2 * len(found & true) / (len(found) + len(true))
