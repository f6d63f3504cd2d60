"""Tells missing facts from the exceptions to a rule, by the counts of a census. docs/method.md has the reasoning.

Let ω be the odds that a fact of the relation is missing. A group with A known facts and D displaced pairs then has
about (ω + ε) (A + D) absent pairs, where ε is its own rate of exceptions, and ω A of them are true. The counts show
only the *ratio* ω + ε. So the best group bounds ω, and groups and relations that have the same ratio speak for ε = 0.

Exceptions come at three stages: a relation's raise ω to its *floor*, a level's raise that, and a cell may go its own
way. A *belief* is an array [kind of graph, ω]. In a lawful graph many rules have no exception, and in a loose one few.
"""

from collections.abc import Iterable

import numpy as np

from kg_lnn._base.arrays import Floats
from .census import Census

ODDS = np.geomspace(1e-4, 30, 64)  # the values that ω, a floor and a ratio may take
_TRUE_SHARES = np.minimum(1, ODDS[:, None] / ODDS)  # [ω, ratio]
_TINY = 1e-100
_LOOSE = 1  # its place among the kinds of graph


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _with_exceptions(none: tuple[float, float], power: float) -> Floats:
    """[kind of graph, odds, odds with ε added]. Unless there are `none`, the share ε/(1 + ε) is uniform^(1/power)."""
    exceptions = (np.append(np.sqrt(ODDS[1:] * ODDS[:-1]), np.inf) - ODDS[:, None]).clip(0)
    some = np.diff((1 - 1 / (1 + exceptions)) ** power, prepend=0)
    return np.array([one * np.eye(len(ODDS)) + (1 - one) * some for one in none])


# The priors.
_KINDS = np.array([0.6, 0.4])
_ODDS_PRIOR = 0.7 * _normalised(ODDS * np.exp(-((ODDS / 0.15) ** 2)))
# The two lowest values both mean that nothing is missing. As a graph's common ω, the first binds no relation.
_ODDS_PRIOR[:2] += 0.28, 0.02
_LIKE_ITS_GRAPH, _LIKE_ITS_LEVEL = 0.8 * (ODDS[0] < ODDS), 0.97
_FLOORS, _RATIOS = _with_exceptions((0.95, 0.3), 1), _with_exceptions((0.5, 0.05), 0.25)
# A fit sets the known facts apart from the missing ones too, so its best levels may have a ratio below the floor.
_FITTED_RATIOS = 0.8 * _RATIOS + 0.2 * _normalised(np.tril(np.tile(ODDS, (len(ODDS), 1))))
# Facts do not go missing quite evenly, so no group tells its ratio better than one of this size.
_MOST_TELLING = 30
_IMAGINED_FACTS = 0.5  # in each group


class Evidence:
    """What a census says: the `likelihood` of each kind of graph and ω, and what then follows for each group.

    `accuracy` is [level, cell]: the share of right ones among the pairs that a missing fact leaves.
    """

    def __init__(self, census: Census, known: Floats) -> None:
        exposed = known + census.displaced
        of_level = (_TINY + known.sum(axis=1, keepdims=True)) / (_TINY + exposed.sum(axis=1, keepdims=True))
        self.accuracy = (known + of_level) / (exposed + 1)
        self._counted = (known > 0) | (
            (census.absent > 0) & census.is_free & known.any(axis=1, keepdims=True)
        )
        by_ratio = _negative_binomial(census.absent[self._counted], exposed[self._counted] + _IMAGINED_FACTS)
        level = np.nonzero(self._counted)[0]
        shares, logs = np.zeros((len(level), *_FLOORS.shape[:2])), np.zeros(_FLOORS.shape[:2])
        by_kind = _FITTED_RATIOS if census.is_fitted else _RATIOS
        for one in np.unique(level):
            ratios = by_kind[[_LOOSE, _LOOSE]] if census.is_refuted(one) else by_kind
            likelihood, shares[level == one] = _by_floor(by_ratio[level == one], ratios)
            logs += np.log(likelihood)
        floors = _FLOORS * (np.exp(logs - logs.max()) + _TINY)[:, None, :]
        self.likelihood = floors.sum(axis=2)
        self._shares = np.einsum("gkf,kof->gko", shares, _normalised(floors) * _TRUE_SHARES)

    def probabilities(self, belief: Floats) -> Floats:
        """[level, cell]: the share of a group's absent pairs that is true."""
        probabilities = np.zeros(self._counted.shape)
        probabilities[self._counted] = (self._shares * belief).sum(axis=(1, 2)) / belief.sum()
        return np.asarray(probabilities * self.accuracy)

    def log_likelihood(self, right: Floats, wrong: Floats) -> Floats:
        """[kind of graph, ω]: of so many verdicts in each group, [level, cell]. A reviewer errs now and then."""
        true = (self._shares * self.accuracy[self._counted][:, None, None]).clip(0.02, 0.98)
        return np.asarray(
            np.tensordot(right[self._counted], np.log(true), 1)
            + np.tensordot(wrong[self._counted], np.log1p(-true), 1)
        )


def _negative_binomial(absent: Floats, exposed: Floats) -> Floats:
    """[group, ratio]: the likelihood of the count, with 1 at its peak."""
    absent, exposed = absent[:, None], exposed[:, None]
    shape, mean = 1 / (1 / _MOST_TELLING + 1 / exposed), exposed * ODDS
    logs = absent * np.log(mean) - (absent + shape) * np.log(mean + shape)
    return np.asarray(np.exp(logs - logs.max(axis=1, keepdims=True)) + 1e-12)


def _by_floor(by_ratio: Floats, ratios: Floats) -> tuple[Floats, Floats]:
    """For one level's groups, [kind of graph, floor]: their likelihood, and each one's mean of floor ÷ ratio."""
    apart, true_apart = (
        (1 - _LIKE_ITS_LEVEL) * np.tensordot(by_ratio, one, (1, 2))[..., None]
        for one in (ratios, ratios * _TRUE_SHARES)
    )
    alike = _LIKE_ITS_LEVEL * by_ratio[:, None, None, :]
    either = alike + apart
    weights = ratios * either.prod(axis=0) + _TINY**3
    return weights.sum(axis=2), ((alike * _TRUE_SHARES + true_apart) / either * _normalised(weights)).sum(
        axis=3
    )


def prior_among(others: Iterable[Floats]) -> Floats:
    """The belief about a relation that the likelihoods of others give. A graph's relations mostly have the same ω."""
    common = on_its_own(_KINDS[:, None])
    for one in others:
        common = common * (_LIKE_ITS_GRAPH * one + (1 - _LIKE_ITS_GRAPH) * (one @ _ODDS_PRIOR)[:, None])
        common /= common.sum()
    return np.asarray(_LIKE_ITS_GRAPH * common + on_its_own((1 - _LIKE_ITS_GRAPH) * common))


def on_its_own(belief: Floats) -> Floats:
    """The same about the kind of graph, and only the prior about ω."""
    return np.outer(belief.sum(axis=1), _ODDS_PRIOR)


def stated_belief(share: float) -> Floats:
    """All weight is on the two values of ω around the odds of this missing share."""
    place = np.interp(share / (1 - share), ODDS, np.arange(len(ODDS)))
    return np.outer(_KINDS, (1 - np.abs(np.arange(len(ODDS)) - place)).clip(0))
