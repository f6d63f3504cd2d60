"""What a graph shows of its duplicates without any label.

A pair *stands out* if each of its nodes has the other above a wide gap in likeness. Members of one family do that too,
but their gaps thin out smoothly, where duplicates make a heap of wide ones.
"""

from functools import cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from kg_lnn._base.arrays import Bools, Floats, Ints, first_of_runs
from kg_lnn._graph.indexed import IndexedGraph
from kg_lnn._graph.merging import is_same_link
from kg_lnn._grounding.likeness.candidates import Search, nearest, sides_of
from kg_lnn._grounding.likeness.measures import likeness_of
from kg_lnn._grounding.likeness.tokens import MOST_COPIES, Tokens
from kg_lnn._learning import priors

LEAST_EXAMPLES = 20
_MOST_SOURCES, _DEVIATIONS, _MOST_WITHIN = 10, 3, 0.1
_NAMESAKE, _MOST_NAMESAKE_WORDS, _SHARING = 0.9, 4, 0.25


class Pairs:
    """Each candidate once, with its lower node as head."""

    def __init__(self, graph: IndexedGraph, apart: str | None = None) -> None:
        self.graph, self.search, self.size = graph, Search((), apart, True), len(graph.entities)
        found = nearest(graph, self.search)
        keys = self.keys_of(found.heads, found.tails)
        order = np.lexsort((found.gaps, keys))
        first = np.flatnonzero(first_of_runs(keys[order]))
        self.keys, self.likeness, self.sides = keys[order[first]], found.likeness[order[first]], found.sides
        self.heads, self.tails = (ends.astype(np.int32) for ends in np.divmod(self.keys, self.size))
        # The duplicates that a graph states already do not show that it has others.
        is_matched = np.isin(np.arange(self.size), graph.edges[is_same_link(graph), 1:])
        self.is_open = ~(is_matched[self.heads] & is_matched[self.tails])
        self.gaps = found.gaps[order[first]] * (np.diff(first, append=len(keys)) > 1) * self.is_open
        self.stands_out: Bools = self.gaps > priors.STAND_OUT_GAP

    def keys_of(self, heads: Ints, tails: Ints) -> Ints:
        return np.minimum(heads, tails).astype(np.int64) * self.size + np.maximum(heads, tails)

    def partners(self, chosen: Bools) -> Ints:
        """[node]: in how many of the chosen pairs it is."""
        return np.bincount(np.append(self.heads[chosen], self.tails[chosen]), minlength=self.size)

    def rivals_of(self, chosen: Bools, gap: float = priors.STAND_OUT_GAP) -> Bools:
        """The pairs that lie a gap below all the chosen ones of one of their nodes."""
        weakest = np.full(self.size, np.inf)
        for ends in (self.heads, self.tails):
            np.minimum.at(weakest, ends[chosen], self.likeness[chosen])
        weakest[weakest == np.inf] = 0
        return np.asarray(self.likeness < np.maximum(weakest[self.heads], weakest[self.tails]) - gap)

    @property
    def has_heap(self) -> bool:
        wide, narrow = (
            np.count_nonzero(self.partners(self.gaps > share * priors.STAND_OUT_GAP)) for share in (1.5, 0.5)
        )
        return int(wide) >= max(2 * LEAST_EXAMPLES, priors.LEAST_HEAP * int(narrow))

    def are_noisy(self, likely: Bools, sure: Bools) -> bool:
        """Whether enough of the `likely` pairs are `sure`, or differ by a rare word, as a slip is.

        The variants of a product and the dates of an event differ only by codes and by words that many others have.
        """
        words, heads, tails = (
            likeness_of(self.graph, ()).overlap("words"),
            self.heads[likely],
            self.tails[likely],
        )
        is_rare = 1.0 * ((words.counts <= MOST_COPIES) & ~self.graph.derived(Tokens).is_code)
        own, its, both = (
            words.shared(*ends, is_rare) for ends in ((heads, heads), (tails, tails), (heads, tails))
        )
        return bool(
            np.count_nonzero(sure[likely] | (own + its > 2 * both)) >= priors.LEAST_NOISY * max(1, len(heads))
        )

    @cached_property
    def leading(self) -> Bools:
        """The pairs that are clearly ahead of all others of both their nodes."""
        gaps = (
            nearest(self.graph, self.search).leads(self.heads, self.tails, self.likeness).min(axis=0) - 0.5
        ) / 2
        return np.asarray(self.is_open & (gaps > priors.STAND_OUT_GAP / 2))

    def source(self, likely: Bools, sure: Bools) -> str | None:
        """A property in which the `likely` pairs differ more often than their rivals do, as one that names a source.

        Any property of the things themselves is shared more often, the more alike two nodes are. A source in which
        there are `sure` pairs too does not count.
        """
        rivals, found = self.rivals_of(likely, 0), {}
        for name in self.graph.values.properties if likely.sum() >= LEAST_EXAMPLES else ():
            nodes, values = self.graph.values.of(name).T
            if 1 < len(np.unique(values)) <= _MOST_SOURCES and first_of_runs(nodes).all():
                sides = sides_of(self.graph, name)
                ends = sides[self.heads], sides[self.tails]
                tallies = [
                    np.bincount((ends[0] != ends[1])[own & np.all(ends, axis=0)], minlength=2) + 1
                    for own in (likely, rivals, sure)
                ]
                log_odds = np.diff(np.log(tallies), axis=1)[:, 0]
                if tallies[2][0] - 1 <= _MOST_WITHIN * tallies[0][1]:
                    found[name] = (
                        log_odds[0] - log_odds[1] - _DEVIATIONS * np.sqrt(np.sum(1 / np.array(tallies[:2])))
                    )
        return max(
            (name for name in found if found[name] > 0),
            key=found.__getitem__,
            default=None,
        )

    @cached_property
    def told_by_links(self) -> tuple[Bools, Bools] | None:
        """If many nodes have little but a name that others have too: the namesakes that share links, and those that
        share none.
        """
        whole = likeness_of(self.graph, ())
        words, links = (np.diff(whole.overlap(kind).sides[0].indptr) for kind in ("words", "links"))
        is_brief = (words <= _MOST_NAMESAKE_WORDS) & (links > 1)
        namesakes = (self.likeness > _NAMESAKE) & is_brief[self.heads] & is_brief[self.tails]
        shared = np.zeros(len(namesakes))
        shared[namesakes] = whole.overlap("links").of(self.heads[namesakes], self.tails[namesakes])[0]
        sharing, strangers = shared > _SHARING, namesakes & (shared <= _SHARING / 2)
        is_common = np.count_nonzero(self.partners(namesakes)) >= priors.LEAST_MATCHED * np.count_nonzero(
            is_brief & (words > 0)
        )
        return (
            (sharing, strangers)
            if is_common and min(sharing.sum(), strangers.sum()) >= LEAST_EXAMPLES
            else None
        )

    def chances(self, scores: Floats, at: Floats) -> Floats:
        """At these scores, how likely a pair is true if its nodes, which have one match at most, have no better one.

        Going down the scores, a pair of two free nodes is a match. A pair of a free and a taken node is false, and
        shows how often two free nodes would score as high by chance.
        """
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > at[0])]
        sides = np.unique(self.sides, return_inverse=True)[1]
        is_taken, free, taken = [False] * self.size, np.bincount(sides).tolist(), [0] * (sides.max() + 1)
        rows, is_split, decoy = [], len(free) > 1, 0.0
        for head, tail, score in zip(
            self.heads[order].tolist(), self.tails[order].tolist(), scores[order].tolist(), strict=True
        ):
            if is_taken[head] != is_taken[tail]:
                rows.append((score, 0, decoy))
            elif not is_taken[head]:
                rows.append((score, 1, 1.0))
                for node in (head, tail):
                    is_taken[node] = True
                    free[sides[node]] -= 1
                    taken[sides[node]] += 1
                among_free, with_taken = (
                    sum(free) * sum(other) - is_split * sum(map(int.__mul__, free, other))
                    for other in (free, taken)
                )
                decoy = among_free / 2 / max(1, with_taken) + 1e-9
        if not rows:
            return np.zeros(len(at))
        ordered, is_match, weights = np.array(rows[::-1]).T
        shares = isotonic_regression(is_match, weights=weights).x
        return np.asarray(np.interp(at, ordered, 2 - 1 / shares.clip(0.5), left=0))
