"""Condition on every row at known parameters, by each of the three methods."""

from dataclasses import dataclass
from math import nan

from service.stats.gp import exact, inducing, monomials, triangular, weight_space
from service.stats.gp.arrays import Array
from service.stats.gp.evidence import log_density
from service.stats.gp.kernel import Kernel
from service.stats.gp.waves import Line


@dataclass(frozen=True)
class Conditioned:
    """The fields of a `Process` that depend on its method."""

    log_evidence: float
    effective_parameters: float
    weights: Array
    points: Array | None
    root: Array | None
    precisions: Array | None = None


def exactly(
    kernel: Kernel, noise_sd: float, z: Array, y: Array, means_only: bool = False
) -> Conditioned:
    """`means_only` leaves out what takes an inverse: precisions and effective parameters."""
    line = Line.of(kernel, z, y)
    if line and (waves := line.solve(kernel, noise_sd)):
        weights, complexity = waves.residuals / noise_sd**2, waves.solution.complexity
        precisions = None if means_only else waves.precisions()
    else:
        factor = exact.factor(kernel, noise_sd, z)
        weights, complexity = triangular.solve(factor, y), triangular.log_determinant(factor)
        precisions = None if means_only else triangular.inverse_diagonal(factor)
    evidence = log_density(len(y), float(y @ weights), complexity)
    if precisions is None:
        return Conditioned(evidence, nan, weights, z, None)
    effective = len(y) - noise_sd**2 * float(precisions.sum())
    return Conditioned(evidence, max(effective, 0.0), weights, z, None, precisions)


def in_weight_space(kernel: Kernel, noise_sd: float, reduced: Array, n: int, p: int) -> Conditioned:
    sds = monomials.prior_sds(kernel, p)
    solution = weight_space.solve(reduced, n, sds, noise_sd)
    return _from_solution(solution, n, sds * solution.mean, None)


def on_points(kernel: Kernel, noise_sd: float, z: Array, y: Array, seed: int) -> Conditioned:
    points = inducing.choose(kernel, noise_sd, z, inducing.budget(len(y)), seed)
    bound = inducing.Bound(kernel, noise_sd, points, z, y)
    weights = triangular.inverse_factor(bound.factor) @ bound.solution.mean
    return _from_solution(bound.solution, len(y), weights, points)


def _from_solution(
    solution: weight_space.Solution, n: int, weights: Array, points: Array | None
) -> Conditioned:
    evidence = log_density(n, solution.misfit, solution.complexity)
    effective = len(weights) - float(triangular.inverse_diagonal(solution.root.copy()).sum())
    return Conditioned(evidence, max(effective, 0.0), weights, points, solution.root)
