"""The clauses that find duplicates where the graph shows too few to learn from.

Two things of one family look as alike as two records of one thing, so these ask for more than likeness: the same name
in another spelling, or the same key, and no value that speaks against it. Their weights are set by hand.
"""

import re

import numpy as np

from kg_lnn._base.arrays import Floats, first_of_runs
from kg_lnn._graph.display import local_name
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._grounding.likeness.literals import unequal
from kg_lnn._grounding.likeness.naming import MOST_NAME_WORDS, NAME_PART
from kg_lnn._grounding.likeness.tokens import MOST_COPIES, Tokens
from kg_lnn._rules.clauses import likeness
from kg_lnn._rules.tree import ClauseLiteral, Gate, Grade, Pred
from .clauses import conjunction_of

# A clause that is wholly true gives a probability of 0.87, and one that is 0.7 true 0.6.
_INTERCEPT, _WEIGHT = -4.0, 6.4
# How much of a doubt about the name it makes up for if the two have the same links.
_SHARED_LINKS = 0.2
# How far a clause falls short if the two differ in a number, date or code, and in a text.
_OTHER_CODE, _OTHER_TEXT = 0.4, 0.3
_SOURCE = re.compile(r"(data_?)?(source|origin|provider|dataset)(_?(id|name|system|file))?|src|chunk(_?id)?")
_MOST_COMPARED, _MOST_KEYS, _LEAST_SINGLE = 8, 3, 0.9
# A key has this many values that are no placeholders, of which this share differ.
_LEAST_KEYS, _LEAST_DISTINCT, _LEAST_KEY_NUMBER = 20, 0.97, 10**6

Gates = dict[ClauseLiteral, Gate | None]


def presumed_output(graph: IndexedGraph, apart: str | None) -> Pred:
    tokens, table, whole = graph.derived(Tokens), graph.values, likeness()
    named = np.flatnonzero(tokens.names)
    giving = [name for name in table.properties if _gives_names(graph, name)]
    name = next((likeness(one, one) for one in giving if np.array_equal(table.of(one)[:, 0], named)), whole)
    naming = [
        *giving,
        *table.naming,
        *(one for one in table.properties if NAME_PART.fullmatch(local_name(one))),
    ]
    others = sorted(
        {one for one in tokens.describing if not _SOURCE.fullmatch(local_name(one))}.difference(
            naming, [apart]
        ),
        key=lambda one: (-len(table.of(one)), one),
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
    if not table.naming and len(tokens.telling) > MOST_COPIES and 2 * len(named) > len(tokens.names):
        clauses.append({whole: Gate(3.25, (2.5, 1.0), ("trigrams", "rarity"))})
    crisp: Gates = {unequal(apart): None} if apart else {}
    return Pred.from_signed(_INTERCEPT, {Grade(conjunction_of(crisp | gates)): _WEIGHT for gates in clauses})


def _gives_names(graph: IndexedGraph, name: str) -> bool:
    """Whether its values are their nodes' names."""
    names, rows = graph.derived(Tokens).names, graph.values.of(name)
    tried = rows[:: 1 + len(rows) // 200].tolist()
    return all(names[node].split() == graph.values.distinct[value].text.split() for node, value in tried)


def _quantities(graph: IndexedGraph, name: str) -> Floats:
    """Its numbers or days, if most of its values are such."""
    own = graph.derived(Tokens).quantities[graph.values.of(name)[:, 1]]
    return np.asarray(own[np.isfinite(own) & (np.isfinite(own).mean() > 0.5)])


def _words_in_value(graph: IndexedGraph, name: str) -> float:
    return float(graph.derived(Tokens).words(name).nnz / max(1, len(graph.values.of(name))))


def _conflict(graph: IndexedGraph, name: str) -> Gate | None:
    """Prose, identifiers and lists differ between duplicates too."""
    tokens, nodes = graph.derived(Tokens), graph.values.of(name)[:, 0]
    is_usable = name in tokens.telling or (
        len(_quantities(graph, name)) and not local_name(name).endswith("id")
    )
    if (
        not is_usable
        or _words_in_value(graph, name) > MOST_NAME_WORDS / 2
        or first_of_runs(nodes).mean() < _LEAST_SINGLE
    ):
        return None
    is_code = tokens.is_code[tokens.words(name).indices].mean() > 0.5
    cost, measure = (_OTHER_CODE, "words within") if is_code else (_OTHER_TEXT, "trigrams within")
    return Gate(cost, (cost,) * 3, (measure, "alias", "absent"))


def _is_key(graph: IndexedGraph, name: str) -> bool:
    """Measurements and dates coincide by chance. A mail address, a short text or a long whole number may be a key."""
    tokens, quantities = graph.derived(Tokens), _quantities(graph, name)
    texts = tokens.holders(name)[:, 1]
    counts, first = np.bincount(tokens.equals[texts]), graph.values.distinct[texts[len(texts) // 2]].text
    counts = counts[(counts > 0) & (counts <= MOST_COPIES)]
    is_measured = re.match(r"\d{4}-\d\d-\d\d|\d+[./]\d+[./]\d{4}$", first) or np.any(
        (quantities < _LEAST_KEY_NUMBER) | (quantities % 1 > 0)
    )
    is_unique = len(counts) >= max(_LEAST_KEYS, _LEAST_DISTINCT * len(texts) - 2 * MOST_COPIES)
    is_short = _words_in_value(graph, name) <= MOST_NAME_WORDS / 2
    return bool(np.any(counts > 1) and ("@" in first or (is_unique and is_short and not is_measured)))
