"""The measures that a graded literal's gate chooses among. Each lies between 0 and 1."""

from collections.abc import Sequence
from functools import cache, cached_property, partial

import numpy as np
from rapidfuzz import fuzz, process

from kg_lnn._base.arrays import Bools, Floats, Ints, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import is_same_link
from kg_lnn._graph.steps import step_of
from kg_lnn._grounding.cpu.overlaps import Rows, shared_weights
from .aliases import alias
from .tokens import MOST_COPIES, OWN_NAME, Matrix, Tokens, marks, product

# Two quantities are 1/e near if this share of the property's values lies between them.
_NEAR_SHARE = 0.1


class Overlap:
    """Compares two nodes' sets of tokens. A token weighs the square of the logarithm of how rare it is."""

    def __init__(self, first: Matrix, second: Matrix) -> None:
        self.sides = first, second
        distinct = self.sides[: 1 + (first is not second)]
        counts = [np.bincount(side.indices, minlength=first.shape[1]) for side in distinct]
        self.counts: Ints = np.array(counts).sum(axis=0, dtype=np.int32)
        holders = sum(np.count_nonzero(np.diff(side.indptr)) for side in distinct)
        self.weights = np.log1p(holders / np.maximum(self.counts, 1)) ** 2
        self._rows = [Rows.of(side) for side in distinct]
        self.totals = [np.empty(first.shape[0]) for _ in distinct]
        for rows, totals in zip(self._rows, self.totals, strict=True):
            nodes = np.arange(len(totals))
            shared_weights(rows, rows, self.weights, nodes, nodes, totals)

    def of(self, heads: Ints, tails: Ints) -> tuple[Floats, Floats]:
        """The cosine, and the share of the lighter set that lies within the other."""
        shared = self.shared(heads, tails, self.weights)
        first, second = self.totals[0][heads].clip(1e-9), self.totals[-1][tails].clip(1e-9)
        return shared / np.sqrt(first * second), shared / np.minimum(first, second)

    def shared(self, heads: Ints, tails: Ints, weights: Floats) -> Floats:
        shared = np.empty(len(heads))
        shared_weights(
            self._rows[0], self._rows[-1], weights, heads.astype(np.int64), tails.astype(np.int64), shared
        )
        return shared


class Likeness:
    """Compares X's values of one property with Y's of another, or with no properties all that both have."""

    def __init__(self, graph: IndexedGraph, properties: tuple[str, ...]) -> None:
        self._tokens, self._size, self._properties = graph.derived(Tokens), len(graph.entities), properties
        self._graph, self.overlap = graph, cache(self._overlap)

    def measures(self, names: Sequence[str], heads: Ints, tails: Ints) -> Floats:
        """[pair, measure]. Where a value is absent, all others are 0."""
        overlaps = cache(lambda kind: self.overlap(kind).of(heads, tails))
        first, second = self.first_texts[0][heads], self.first_texts[-1][tails]
        is_present = (first >= 0) & (second >= 0)
        of_texts = {"near": self._near, "spelling": self._spelling, "alias": self._alias, "key": self._key}

        found = {"absent": 1.0 * ~is_present}
        for name in ["alias"] * ("rarity" in names) + list(names):
            if name in found:
                continue
            if name in of_texts:
                found[name] = np.zeros(len(heads))
                found[name][is_present] = of_texts[name](first[is_present], second[is_present])
            elif name == "rarity":
                found[name] = self._rarity(heads, tails, found["alias"] > 0)
            else:
                found[name] = overlaps(name.split()[0])[name.endswith("within")]
            if name == "alias" and self._has_several:
                found[name][overlaps("texts")[0] > 0] = 1
        return np.array([found[name] for name in names], np.float32).reshape(len(names), len(heads)).T

    @cached_property
    def _has_several(self) -> bool:
        """Whether a node may have more texts than the first."""
        values = self._graph.values
        if not self._properties:
            return bool(values.naming)
        return not all(first_of_runs(values.of(name)[:, 0]).all() for name in self._properties)

    @cached_property
    def first_texts(self) -> Ints:
        """[side, node]: the text that stands for it where one must, or -1."""
        texts = np.full((len(self._properties) or 1, self._size), -1, np.int32)
        for own, name in zip(texts, self._properties or (OWN_NAME,), strict=True):
            nodes, ids = self._tokens.holders(name)[::-1].T
            own[nodes] = ids
        return texts

    @cached_property
    def _ranks(self) -> Floats:
        quantities = self._tokens.quantities[self.first_texts[self.first_texts >= 0]]
        return np.sort(quantities[~np.isnan(quantities)])

    def _near(self, first: Ints, second: Ints) -> Floats:
        ends = self._tokens.quantities[[first, second]]
        places = np.searchsorted(self._ranks, ends) + np.searchsorted(self._ranks, ends, "right")
        between = np.abs(places[0] - places[1]) / (2 * max(1, len(self._ranks)))
        return np.asarray(np.exp(-between / _NEAR_SHARE) * ~np.isnan(ends).any(axis=0))

    def _spelling(self, first: Ints, second: Ints) -> Floats:
        return np.asarray(process.cpdist(*self._cores(first, second), scorer=fuzz.ratio) / 100)

    def _alias(self, first: Ints, second: Ints) -> Floats:
        return np.fromiter(
            map(partial(alias, common=self._tokens.common), *self._cores(first, second)),
            np.float64,
            len(first),
        )

    def _cores(self, *ids: Ints) -> list[list[str]]:
        return [self._tokens.cores.take(own).to_pylist() for own in ids]

    def _key(self, first: Ints, second: Ints) -> Bools:
        ids, counts = self._equals
        return np.asarray((ids[first] == ids[second]) & (counts[ids[first]] <= MOST_COPIES))

    @cached_property
    def _equals(self) -> tuple[Ints, Ints]:
        """[text]: a number that equal texts share, and how many nodes have each number."""
        ids, held = self._tokens.equals, self.first_texts[0]
        return ids, np.bincount(ids[held[held >= 0]], minlength=len(ids))

    def _rarity(self, heads: Ints, tails: Ints, are_aliases: Bools) -> Floats:
        """1 if they are aliases that few nodes go by, or if no third node would have their shared words by chance."""
        words, size, (ids, counts) = self.overlap("words"), self._size + MOST_COPIES, self._equals

        def nats(holders: Ints) -> Floats:
            return np.asarray(np.log(size / (holders - MOST_COPIES + 1).clip(1)))

        names = self.first_texts[0][[heads, tails]]
        by_name = nats(counts[ids[names]].max(axis=0)) * are_aliases
        return np.asarray(
            (np.maximum(by_name, words.shared(heads, tails, nats(words.counts))) / np.log(size)).clip(max=1)
        )

    def _overlap(self, kind: str) -> Overlap:
        tokens = self._tokens
        if kind == "links":
            return Overlap(*[_links(self._graph)] * 2)
        if kind == "texts":
            groups = [[name] for name in dict.fromkeys(self._properties)] or [
                [OWN_NAME, *self._graph.values.naming]
            ]
            rows = (np.concatenate(list(map(tokens.holders, names))) for names in groups)
            held = [
                marks(own[:, 0], tokens.equals[own[:, 1]], shape=(self._size, len(tokens.equals)))
                for own in rows
            ]
            return Overlap(held[0], held[-1])
        sides = [tokens.words(name) for name in dict.fromkeys(self._properties)] or [
            sum(map(tokens.words, tokens.telling), 0 * tokens.words(OWN_NAME) > 0)
        ]
        if kind == "trigrams":
            sides = [product(side, tokens.trigrams) for side in sides]
        elif kind == "codes":
            sides = [side[:, tokens.is_code] for side in sides]
        return Overlap(sides[0], sides[-1])


def likeness_of(graph: IndexedGraph, properties: tuple[str, ...]) -> Likeness:
    """The graph keeps it."""
    return graph.derived(Likeness, properties)


def _links(graph: IndexedGraph) -> Matrix:
    """[node, a step and the neighbour that it leads to], but for links that say that two nodes are one."""
    relations, heads, tails = graph.edges[~is_same_link(graph)].T.astype(np.int64)
    size = len(graph.entities)
    keys = np.append(step_of(relations) * size + tails, step_of(relations, True) * size + heads)
    distinct, columns = np.unique(keys, return_inverse=True)
    return marks(np.append(heads, tails), columns, shape=(size, len(distinct)))
