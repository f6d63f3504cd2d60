"""Fits a few clauses over the same graded literals, by gradient descent on their gates.

A literal is relu1(bias + Σ w·measure) with every w ≥ 0, a clause is Łukasiewicz's AND of its literals, and the
log-odds of a pair are an offset plus a weighted sum of the clauses. A literal that is always 1 has dropped out.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kg_lnn._base.arrays import Bools, Floats, Ints
from kg_lnn._learning import priors

_STEPS, _RATE = 400, 0.03
# The clamps are softened by this much at first, and sharpen as training goes on.
_SOFTNESS = 0.1


class Network(NamedTuple):
    gates: Floats  # [clause, measure]
    biases: Floats  # [clause, literal]
    weights: Floats  # [clause]
    offset: Floats  # [1]

    def shortfalls(self, measures: Floats, literal_of: Ints) -> Floats:
        """[clause, literal, pair]: 1 − its truth, before the clamp."""
        own = literal_of == np.arange(self.biases.shape[1])[:, None]
        return np.asarray(1 - self.biases[..., None] - (self.gates[:, None] * own) @ measures.T)


class Examples(NamedTuple):
    measures: Floats  # [pair, measure]
    literal_of: Ints  # [measure]
    uses: Bools  # [clause, literal]
    allowed: Bools  # [clause, pair]: whether the clause's crisp literals hold
    labels: Floats  # [pair]
    counts: Floats  # [pair]: how many it stands for


def fit_gates(examples: Examples, random: np.random.Generator, *, may_drop: bool) -> Network:
    """By Adam, which unlike a quasi-Newton method copes with a loss that changes as it goes.

    Unless a literal `may_drop` out, its bias is at most 0, so that it is false where nothing is alike.
    """
    uses, literal_of = examples.uses, examples.literal_of
    # At first each literal has an equal share in making the clause false. One that is not used is far beyond true.
    shares = uses / uses.sum(axis=1, keepdims=True).clip(1)
    gates = (
        random.uniform(0, 2, (len(uses), len(literal_of))) * (shares / np.bincount(literal_of))[:, literal_of]
    )
    gates = gates if may_drop else gates / shares[:, literal_of].clip(1e-9)
    parts = (
        gates,
        np.where(uses, (1 - shares) * may_drop, 1e3),
        np.full(len(uses), 1 / len(uses)),
        np.array([-0.5]),
    )
    network = Network(*(part.astype(np.float32) for part in parts))
    penalty = priors.GATE_NATS / np.sqrt(examples.counts.sum())
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    for step in range(_STEPS):
        left = 1 - step / _STEPS
        slopes = _slopes(network, examples, _SOFTNESS * left**2 + 1e-3)
        # A concave penalty favours a few strong weights. It sets in slowly, so that they first find their places.
        slopes.gates[:] += (1 - left) * penalty / (priors.GATE_KNEE + network.gates)
        slopes.weights[:] += penalty
        for part, slope, mean, square in zip(network, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += max(0.01, 1 / (step + 1)) * (slope**2 - square)
            part -= _RATE * left * mean / (np.sqrt(square) + 1e-8)
        for part in (network.gates, network.weights):
            part.clip(0, out=part)
        network.biases[uses] = network.biases[uses].clip(max=np.inf if may_drop else 0)
    return network


def _slopes(network: Network, examples: Examples, softness: float) -> Network:
    """The gradient of the log loss."""
    measures, literal_of, _, allowed, labels, counts = examples

    def soft_relu(x: Floats) -> tuple[Floats, Floats]:
        root = np.sqrt(x * x + softness**2)
        return (x + root) / 2, (x / root + 1) / 2

    shortfalls, by_literal = soft_relu(network.shortfalls(measures, literal_of))
    truths, by_clause = soft_relu(np.where(allowed, 1 - shortfalls.sum(axis=1), np.float32(-1e3)))
    steepness = priors.GRADED_STEEPNESS
    errors = expit(steepness * (network.weights @ truths + network.offset)) - labels
    errors = (errors * counts * (steepness / counts.sum())).astype(np.float32)
    by_literal *= (network.weights[:, None] * by_clause * errors)[:, None]
    gates = (by_literal @ measures)[:, literal_of, np.arange(len(literal_of))]
    return Network(gates, by_literal.sum(axis=2), truths @ errors, errors.sum(keepdims=True))
