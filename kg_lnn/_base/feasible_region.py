"""The parameters z = [β, w₁ … wₙ] under which an AND or OR is classical, as vertices and rays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats
from .errors import KgLnnError

DEFAULT_ALPHA = 0.95
FIRST_RAY_LENGTH = float(np.float32(0.05))  # of a new operator, which begins inside its region


class Region(NamedTuple):
    """A convex mix of the vertices plus any non-negative mix of the rays. Each is a row."""

    vertices: Floats
    rays: Floats


def check_alpha(inputs: int, alpha: float) -> None:
    if inputs < 1:
        raise KgLnnError(f"an operator needs at least one input, not {inputs}")
    if not inputs / (inputs + 1) + 1e-9 < alpha <= 1:
        digits = max(2, len(str(inputs)) + 1)
        smallest = (inputs * 10**digits // (inputs + 1) + 1) / 10**digits
        raise KgLnnError(
            f"alpha {alpha} does not work for {inputs} inputs: it must be above {inputs}/{inputs + 1} and at "
            f"most 1, so {smallest} is the smallest to {digits} decimals"
        )


def classical_constraints(inputs: int, alpha: float) -> tuple[Floats, Floats]:
    """A and b of A z ≤ b: wᵢ ≥ 0, β − α wᵢ ≤ 1 − α, and β − (1 − α) Σ wᵢ ≥ α."""
    each, ones = np.eye(inputs), np.ones((inputs, 1))
    rows = np.block([[0 * ones, -each], [ones, -alpha * each], [-ones[:1], (1 - alpha) * ones.T]])
    return rows, np.concatenate([np.zeros(inputs), np.full(inputs, 1 - alpha), [-alpha]])


def closed_form(inputs: int, alpha: float) -> Region:
    """The n + 1 constraints on β all bind at the one vertex, and each ray lets one of them go slack."""
    check_alpha(inputs, alpha)
    slack = alpha - inputs * (1 - alpha)
    vertex = [(alpha**2 - inputs * (1 - alpha) ** 2) / slack, *[(2 * alpha - 1) / slack] * inputs]
    together = np.array([alpha, *[1.0] * inputs])
    apart = (1 - alpha) / slack * together + np.eye(inputs + 1)[1:]
    return Region(np.array([vertex]), np.vstack([together, apart]))


def double_description(inputs: int, alpha: float, further: Sequence[tuple[ArrayLike, ArrayLike]]) -> Region:
    """The classical region cut by each further A z ≤ b."""
    check_alpha(inputs, alpha)
    parts = [
        (np.asarray(a, float), np.asarray(b, float))
        for a, b in (classical_constraints(inputs, alpha), *further)
    ]
    if any(bounds.ndim != 1 or rows.shape != (len(bounds), inputs + 1) for rows, bounds in parts):
        raise KgLnnError(
            f"constraints need a row of {inputs + 1} numbers, for β and each weight, for each bound"
        )
    try:
        import cdd
    except ImportError as error:
        raise KgLnnError(
            "further constraints need pycddlib: run `pip install '.[cdd]'` in kg-lnn's folder "
            "(on Debian, install libcdd-dev and libgmp-dev first)"
        ) from error
    system = np.vstack([np.column_stack([bounds, -rows]) for rows, bounds in parts])
    polyhedron = cdd.polyhedron_from_matrix(
        cdd.matrix_from_array(system.tolist(), rep_type=cdd.RepType.INEQUALITY)
    )
    generators = np.array(cdd.copy_generators(polyhedron).array).reshape(-1, inputs + 2)
    is_vertex = generators[:, 0] != 0
    if not is_vertex.any():
        least = closed_form(inputs, alpha).vertices[0, 1]
        raise KgLnnError(
            f"no weights meet the constraints: at alpha {alpha}, {inputs} inputs need weights of {least:.4f} or more"
        )
    rays = generators[~is_vertex, 1:]
    return Region(generators[is_vertex, 1:], rays / np.abs(rays).max(axis=1, keepdims=True))
