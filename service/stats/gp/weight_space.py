"""A finite kernel as Bayesian linear regression on its monomials: exact, and linear in the rows.

One QR decomposition of [monomials, y] holds all that the rows say. After it, no step depends on
their number, and none forms the normal equations.
"""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.linalg import lapack

from service.stats.gp import monomials, triangular
from service.stats.gp.arrays import Array, blocks
from service.stats.gp.evidence import Evidence, Objective, Singular, Slopes
from service.stats.gp.kernel import Kernel

MAX_MONOMIALS = 3000


@dataclass(frozen=True)
class Solution:
    """The posterior of weights whose prior is N(0, I), and the parts of the evidence."""

    mean: Array
    root: Array
    """The Cholesky factor of the weights' precision."""
    misfit: float
    complexity: float


def _stack(triangle: Array, below: Array, triangular_rows: int) -> Array:
    """The R of [triangle; below], overwriting both."""
    panel = min(len(triangle), 8 if len(triangle) < 128 else 32)
    stacked: Array = lapack.dtpqrt(triangular_rows, panel, triangle, below, True, True)[0]
    return stacked


def reduce_rows(kernel: Kernel, z: Array, y: Array) -> Array:
    """The R of [monomials, y], a block of rows at a time."""
    size = (monomials.count(kernel, z.shape[1]) or 0) + 1
    triangle = np.zeros((size, size), order="F")
    for rows in blocks(len(y), size, cells=max(1 << 16, 1024 * size)):
        block = np.empty((rows.stop - rows.start, size), order="F")
        block[:, :-1] = monomials.design(kernel, z[rows])
        block[:, -1] = y[rows]
        triangle = _stack(triangle, block, 0)
    return triangle


def solve(reduced: Array, n: int, prior_sds: Array, noise_sd: float) -> Solution:
    """Least squares on the reduced rows, with the prior as further rows."""
    m = len(prior_sds)
    scaled = reduced * (np.append(prior_sds, 1.0) / noise_sd)
    both = _stack(scaled, np.eye(m, m + 1, order="F"), m)
    if not np.isfinite(both.diagonal()).all():
        raise Singular
    root = np.ascontiguousarray(both[:m, :m])
    mean = lapack.dtrtrs(root.T, both[:m, m], lower=True, trans=1)[0]
    complexity = triangular.log_determinant(root) + 2 * n * log(noise_sd)
    return Solution(mean, root, float(both[m, m]) ** 2, complexity)


def objective(asked: Kernel, reduced: Array, n: int, p: int) -> Objective:
    by_parameter = 2 * monomials.sensitivities(asked, p)

    def evidence(kernel: Kernel, noise_sd: float) -> Evidence:
        solution = solve(reduced, n, monomials.prior_sds(kernel, p), noise_sd)
        return Evidence(
            n, solution.misfit, solution.complexity, lambda: slopes(solution, by_parameter, n)
        )

    return evidence


def slopes(solution: Solution, by_parameter: Array, n: int) -> Slopes:
    """With C = BB' + noise^2 I and posterior N(u, S): B'C^-1 y = u and B'C^-1 B = I - S."""
    mean, half = solution.mean, triangular.inverse_factor(solution.root)
    determined = 1 - (half * half).sum(axis=1)
    residual = solution.misfit - mean @ mean
    moved = by_parameter * mean[:, None]
    spread, own = half.T @ moved, mean @ half
    curvature = np.empty((moved.shape[1] + 1,) * 2)
    curvature[:-1, :-1] = moved.T @ moved - spread.T @ spread
    curvature[-1, :-1] = curvature[:-1, -1] = 2 * own @ spread
    curvature[-1, -1] = 4 * (residual - own @ own)
    complexity = np.append(determined @ by_parameter, 2 * (n - determined.sum()))
    return Slopes(np.append(mean @ moved, 2 * residual), complexity, curvature)
