"""Finds the relations that say the same thing, in the same direction or in the opposite one.

The evidence is their names' stems, the pairs that both hold for, and the types at their ends. It is weighed by hand.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np
import snowballstemmer
from scipy import sparse

from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import INVERSE_OF, SYNONYM_OF, says_same
from kg_lnn._graph.names import Triple
from kg_lnn._inference.results import Fact

# Two relations, and whether the second runs the other way.
_Pair = tuple[int, int, bool]

_AUXILIARIES = frozenset({"is", "are", "was", "were", "has", "have", "had", "been", "be", "a", "an", "the"})
_PLACES = frozenset({"at", "in", "on"})
# How probable it is by names alone: with the same words, and with other forms of them.
_SAME_WORDS, _SAME_STEMS = 0.95, 0.8
# One relation is a special case of another if the other has this share of its facts, and half as many again.
_NESTED = 0.9


def find_synonyms(
    graph: IndexedGraph, least: float, accepted: Collection[Triple], rejected: Collection[Triple]
) -> list[Fact]:
    """Pairs with at least this probability, each with its reason as its rule. The larger relation is the tail."""
    by_name, shared, sizes = dict(_alike_names(graph)), _shared_pairs(graph), np.diff(graph.relation_start)
    found: dict[frozenset[object], Fact] = {}
    for pair in sorted({*by_name, *shared}):
        (first, second), is_inverse = sorted(pair[:2], key=lambda one: sizes[one]), pair[2]
        names, count = (graph.relations[first], graph.relations[second]), shared.get(pair, 0)
        named, agreement = by_name.get(pair, 0.0), _agreement(graph, pair, count)
        if any(map(says_same, names)) or not _types_fit(graph, pair):
            continue
        probability = round(min(0.99, 1 - (1 - named) * (1 - agreement)), 2)
        reasons = [f"the names have the same {'words' if named == _SAME_WORDS else 'stems'}"] * bool(named)
        reasons += [
            f"{count:,} of its {sizes[first]:,} pairs are the other's{', turned round' * is_inverse}"
        ] * bool(count)
        key = frozenset(names)
        if probability >= max(least, 0.01) and (key not in found or probability > found[key].confidence):
            relation = (INVERSE_OF if is_inverse else SYNONYM_OF)[graph.origin.kind == "rdf"]
            found[key] = Fact(
                names[0], relation, names[1], probability, probability, "; ".join(reasons), None, probability
            )
    for head, relation, tail in (*accepted, *rejected):
        ends = [graph.relation_directory.find(end) for end in (head, tail)]
        found.pop(frozenset(ends), None)
        if ends[0] and ends[1] and (head, relation, tail) in accepted and not says_same(relation):
            found[frozenset(ends)] = Fact(ends[0], relation, ends[1], 1.0, 1.0, "", None, 1.0)
    return list(found.values())


def _alike_names(graph: IndexedGraph) -> Iterator[tuple[_Pair, float]]:
    """`acquired_by` is the inverse of `acquires`, and `part_of` of `has_part`."""
    stemmer, groups = snowballstemmer.stemmer("english"), defaultdict(list)
    for i, name in enumerate(graph.relations):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", graph.vocabulary.spellings(name)[0])
        words = [word for word in re.findall(r"[^\W_]+", spaced.casefold()) if word not in _AUXILIARIES]
        way = words.pop() if words[1:] and words[-1] in ("by", "of") else ""
        # An employer is not who employs, seen from the same end.
        stems = tuple(
            "in" if word in _PLACES else word if word.endswith(("er", "or")) else stemmer.stemWord(word)
            for word in words
        )
        groups[stems].append((i, words, way, spaced.casefold().startswith("has")))
    groups.pop((), None)
    for (first, words, way, has), (second, its_words, its_way, it_has) in itertools.chain.from_iterable(
        itertools.combinations(group, 2) for group in groups.values()
    ):
        # A bare noun does not tell its direction.
        if "of" not in (way, its_way) or way == its_way or has or it_has:
            yield (
                (first, second, bool(way) != bool(its_way)),
                _SAME_WORDS if words == its_words else _SAME_STEMS,
            )


def _shared_pairs(graph: IndexedGraph) -> dict[_Pair, int]:
    relations, heads, tails = graph.edges.T.astype(np.int64)
    keys = np.append(heads * len(graph.entities) + tails, tails * len(graph.entities) + heads)
    distinct, columns = np.unique(keys, return_inverse=True)
    forwards, backwards = (
        sparse.csr_array(
            (np.ones(len(own), np.int64), (relations, own)), (len(graph.relations), len(distinct))
        )
        for own in np.split(columns, 2)
    )
    return {
        (int(first), int(second), other is backwards): int(count)
        for other in (forwards, backwards)
        for first, second, count in zip(*sparse.find(sparse.triu(forwards @ other.T, 1)), strict=True)
    }


def _agreement(graph: IndexedGraph, pair: _Pair, shared: int) -> float:
    """Among the facts at the nodes that have both relations at one end, the share that both state.

    The two ends count alike, and less where those nodes are so densely linked that pairs coincide anyway.
    A special case, as mother is of parent, is no synonym. One more fact is taken to disagree, so that few shared
    pairs say little.
    """
    sides = graph.pairs(pair[0]), graph.pairs(pair[1])[:, :: -1 if pair[2] else 1]
    fewer, more = sorted(map(len, sides))
    if not shared:
        return 0.0
    shares = [
        shared
        / (sum(np.isin(own[:, end], other[:, end]).sum() for own, other in (sides, sides[::-1])) - shared + 1)
        for end in (0, 1)
    ]
    is_nested = shared >= _NESTED * fewer and more > 1.5 * fewer
    heads, tails = (len(np.intersect1d(sides[0][:, end], sides[1][:, end])) for end in (0, 1))
    density = max(0, shared - max(heads, tails)) / (heads * tails - max(heads, tails) + 1)
    return float(min(*shares, fewer / more) if is_nested else np.sqrt(np.prod(shares)) * (1 - density))


def _types_fit(graph: IndexedGraph, pair: _Pair) -> bool:
    """Whether at each end they have a type in common, if both have any. One that all nodes have does not count."""
    sides = graph.pairs(pair[0]), graph.pairs(pair[1])[:, :: -1 if pair[2] else 1]
    for end in (0, 1) if len(graph.typed) else ():
        by_side = [graph.conditions.type_totals(own[:, end]) for own in sides]
        is_telling = np.diff(graph.type_start) < len(graph.entities)
        first, second = (counts * is_telling for counts in by_side)
        if first.any() and second.any() and not first @ second:
            return False
    return True
