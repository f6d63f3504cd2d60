"""The clauses that find duplicates where the graph shows too few to learn from.

Two things of one family look as alike as two records of one thing, so these ask for more than likeness: the same name
in another spelling, or the same key, and no value that speaks against it. Their weights are set by hand.
"""

import re

import numpy as np

from kg_lnn._base.arrays import Floats
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.values import DATE
from kg_lnn._grounding.likeness.literals import unequal
from kg_lnn._grounding.likeness.measures import MOST_COPIES
from kg_lnn._grounding.likeness.naming import MOST_NAME_WORDS
from kg_lnn._grounding.likeness.tokens import Tokens
from kg_lnn._rules.clauses import likeness
from kg_lnn._rules.tree import ClauseLiteral, Gate, Grade, Pred
from .clauses import conjunction_of

# A clause that is wholly true gives a probability of 0.87, and one that is 0.7 true 0.6.
_INTERCEPT, _WEIGHT = -4.0, 6.4
# How much of a doubt about the name it makes up for if the two have the same links.
_SHARED_LINKS = 0.3
# How far a clause falls short if the two differ in a number, date or code, in a text, or in one of very few texts.
_OTHER_CODE, _OTHER_TEXT, _OTHER_CATEGORY = 0.4, 0.25, 0.1
_MOST_COMPARED, _MOST_KEYS = 8, 3
# A key has this many values that are no placeholders, of which this share differ.
_LEAST_KEYS, _LEAST_DISTINCT, _LEAST_KEY_NUMBER = 20, 0.97, 10**6

Gates = dict[ClauseLiteral, Gate | None]


def presumed_output(graph: IndexedGraph, apart: str | None) -> Pred:
    tokens, table, whole = graph.derived(Tokens), graph.values, likeness()
    named = np.flatnonzero(tokens.names)
    naming = [name for name in table.properties if _repeats_names(graph, name)]
    name = next(
        (likeness(one, one) for one in naming if len(np.unique(table.of(one)[:, 0])) == len(named)), whole
    )
    others = sorted(
        set(table.properties).difference(naming, [apart]), key=lambda one: (-len(table.of(one)), one)
    )
    conflicts = [(likeness(one, one), gate) for one in others if (gate := _conflict(graph, one))][
        :_MOST_COMPARED
    ]

    by_name: Gates = {whole: Gate(2.0, (1.0, 1.0, _SHARED_LINKS), ("alias", "rarity", "links"))}
    if name != whole:
        by_name = {
            name: Gate(1.0, (1.0,), ("alias",)),
            whole: Gate(1.0, (1.0, _SHARED_LINKS), ("rarity", "links")),
        }
    clauses = [by_name | dict(conflicts)]
    for key in [one for one in others if _is_key(graph, one)][:_MOST_KEYS]:
        gates = Gate(1.0, (1.0,), ("key",)), Gate(0.4, (0.25, 0.15), ("alias", "trigrams within"))
        clauses.append(dict(zip((likeness(key, key), whole), gates, strict=True)))
    if not table.naming and len(tokens.telling) > MOST_COPIES:
        clauses.append({whole: Gate(3.25, (2.5, 1.0), ("trigrams", "rarity"))})
    crisp: Gates = {unequal(apart): None} if apart else {}
    return Pred.from_signed(_INTERCEPT, {Grade(conjunction_of(crisp | gates)): _WEIGHT for gates in clauses})


def _repeats_names(graph: IndexedGraph, name: str) -> bool:
    """Whether most of its values are their nodes' names, or a part of them."""
    names, rows = graph.derived(Tokens).names, graph.values.of(name)
    tried = [
        (names[node], graph.values.distinct[value].text)
        for node, value in rows[:: 1 + len(rows) // 200].tolist()
    ]
    return name in graph.values.naming or 2 * sum(f" {text} " in f" {own} " for own, text in tried) > len(
        tried
    )


def _quantities(graph: IndexedGraph, name: str) -> Floats:
    """Its numbers or days, if most of its values are such."""
    own = graph.derived(Tokens).quantities[graph.values.of(name)[:, 1]]
    return np.asarray(own[np.isfinite(own) & (np.isfinite(own).mean() > 0.5)])


def _words_in_value(graph: IndexedGraph, name: str) -> float:
    return float(graph.derived(Tokens).words(name).nnz / max(1, len(graph.values.of(name))))


def _conflict(graph: IndexedGraph, name: str) -> Gate | None:
    """Prose and identifiers differ between duplicates too."""
    values = graph.values.of(name)[:, 1]
    is_usable = name in graph.derived(Tokens).telling or graph.values.distinct[values[0]].kind == DATE
    if not is_usable or _words_in_value(graph, name) > MOST_NAME_WORDS / 2:
        return None
    tokens = graph.derived(Tokens)
    if tokens.is_code[tokens.words(name).indices].mean() > 0.5:
        cost, measure = _OTHER_CODE, "words within"
    else:
        cost, measure = (
            _OTHER_TEXT if len(np.unique(values)) > MOST_COPIES else _OTHER_CATEGORY,
            "trigrams within",
        )
    return Gate(cost, (cost, cost), (measure, "absent"))


def _is_key(graph: IndexedGraph, name: str) -> bool:
    """Measurements and dates coincide by chance. Only a short text, or a long whole number, identifies a node."""
    tokens, quantities = graph.derived(Tokens), _quantities(graph, name)
    counts = np.bincount(tokens.equals[tokens.holders(name)[:, 1]])
    counts = counts[(counts > 0) & (counts <= MOST_COPIES)]
    is_dated = any(re.match(r"\d{4}-", graph.values.distinct[i].text) for i in graph.values.of(name)[:1, 1])
    return bool(
        max(_LEAST_KEYS, _LEAST_DISTINCT * len(graph.values.of(name)) - 2 * MOST_COPIES)
        <= len(counts)
        < counts.sum()
        and _words_in_value(graph, name) <= MOST_NAME_WORDS / 2
        and not (
            len(quantities) and (is_dated or np.any((quantities < _LEAST_KEY_NUMBER) | (quantities % 1 > 0)))
        )
    )
