"""Fit a Gaussian process, and ask it questions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import cast

import numpy as np

from service.errors import Invalid
from service.stats import threads
from service.stats.gp import (
    exact,
    held_out,
    inducing,
    monomials,
    quadratic,
    replacing,
    triangular,
)
from service.stats.gp.arrays import SOLVE_CELLS, Array, Indices, blocks, row_squares
from service.stats.gp.covariance import column_means, covariance, prior_variance
from service.stats.gp.evidence import Singular
from service.stats.gp.kernel import Kernel, resolved, with_periods_times
from service.stats.gp.separable import Separable
from service.stats.gp.task import Task, method_for


@dataclass(frozen=True)
class Process:
    """The posterior: its mean is prior_mean + basis(z) @ weights.

    The basis is the kernel's values at `points`, or its monomials where there are none.
    """

    kernel: Kernel
    noise_sd: float
    log_evidence: float
    """In the target's own units. On inducing points it is a lower bound."""
    effective_parameters: float
    method: str
    """exact, weight_space or inducing_points"""
    prior_mean: float
    feature_sd: Array
    weights: Array
    points: Array | None
    root: Array | None
    """Unless exact: the Cholesky factor of the posterior precision of the whitened weights."""
    precisions: Array | None = None
    """If exact: the diagonal of the inverse of the targets' covariance."""
    df: float | None = None
    """Intervals are Student's t with this df, for a noise SD that was learned. None is normal."""
    converged: bool = True
    at_bound: tuple[str, ...] = ()
    """Paths such as terms[1].period, or length_scale[j] for column j."""
    relevance: Array | None = None
    """With ARD, each column's 1 / length_scale."""

    @property
    def inducing_points(self) -> int | None:
        return len(self.weights) if self.method == "inducing_points" else None

    @cached_property
    def _kernel(self) -> Kernel:
        return with_periods_times(self.kernel, 1 / self.feature_sd)

    @cached_property
    def _factor(self) -> Array:
        points = cast(Array, self.points)
        if self.method == "exact":
            return exact.factor(self._kernel, self.noise_sd, points)
        return inducing.factor(self._kernel, points)

    @cached_property
    def _prior_sds(self) -> Array:
        return monomials.prior_sds(self.kernel, len(self.feature_sd))

    def _basis(self, z: Array) -> Array:
        if self.points is None:
            return monomials.design(self.kernel, z)
        return covariance(self._kernel, z, self.points)

    def _blocks(self, z: Array) -> list[slice]:
        return list(blocks(len(z), len(self.weights), SOLVE_CELLS))

    def _split(self, basis: Array) -> tuple[Array, Array]:
        """E and S, where the posterior covariance is (K - EE') + SS'. Monomials have K = EE'."""
        if self.points is None:
            explained, whitened = basis[:, :0], basis * self._prior_sds
        else:
            explained = whitened = triangular.whiten(self._factor, basis)
        if self.root is None:
            return explained, basis[:, :0]
        return explained, triangular.whiten(self.root, whitened.copy())

    @threads.single()
    def mean(self, z: Array) -> Array:
        means = np.empty(len(z))
        for rows in blocks(len(z), len(self.weights), 1 << 17):
            means[rows] = self._basis(z[rows]) @ self.weights
        return means + self.prior_mean

    @threads.single()
    def variance(self, z: Array) -> Array:
        """Of the latent function: a new observation has noise_sd^2 more."""
        variances = np.empty(len(z))
        for rows in self._blocks(z):
            prior = 0.0 if self.points is None else prior_variance(self._kernel, z[rows])
            variances[rows] = self._moments(self._basis(z[rows]), prior)[1]
        return variances

    @threads.single()
    def covariance(self, z: Array) -> Array:
        """Of the latent function, jointly."""
        explained, spread = self._split(self._basis(z))
        joint = spread @ spread.T
        if self.points is not None:
            joint += covariance(self._kernel, z, z) - explained @ explained.T
        np.fill_diagonal(joint, np.maximum(joint.diagonal(), 0))
        return (joint + joint.T) / 2

    @threads.single()
    def average(self, z: Array) -> tuple[float, float]:
        """The mean and variance of the latent function's average over the rows."""
        basis = np.sum([self._basis(z[rows]).sum(axis=0) for rows in self._blocks(z)], 0) / len(z)
        prior = 0.0 if self.points is None else column_means(self._kernel, z, z).mean()
        means, variances = self._moments(basis[None], prior)
        return float(means[0]), float(variances[0])

    @threads.single()
    def averages(self, z: Array, columns: Indices, settings: Array) -> tuple[Array, Array]:
        """`average` with the columns of every row at each of the (settings, columns) in turn."""
        changed = z.copy()
        if self.kernel.type != "rbf" or self.kernel.features is not None:
            found = []
            for setting in settings:
                changed[:, columns] = setting
                found.append(self.average(changed))
            means, variances = np.array(found).T
            return means, variances
        # An RBF kernel is a product over columns, and only these columns' factor varies.
        points, lengths = cast(Array, self.points).copy(), self.kernel.length_scale or ()
        own = tuple(lengths[j] for j in columns) if self.kernel.ard else lengths
        factor = replace(self.kernel, amplitude=1.0, length_scale=own)
        basis = covariance(factor, settings, points[:, columns])
        changed[:, columns] = points[:, columns] = 0
        basis *= column_means(self.kernel, changed, points)
        return self._moments(basis, column_means(self.kernel, changed, changed).mean())

    def _moments(self, basis: Array, prior: Array | float) -> tuple[Array, Array]:
        """Means and variances of values, or averages, with this basis and prior variance."""
        means = self.prior_mean + basis @ self.weights
        explained, spread = self._split(basis)
        return means, row_squares(spread) + np.maximum(prior - row_squares(explained), 0)

    @cached_property
    def _separable(self) -> Separable | None:
        if self.kernel.type != "rbf":
            return None
        return Separable(self.kernel, cast(Array, self.points), self.weights)

    def walker(self, z: Array, groups: Sequence[Indices]) -> replacing.Walker:
        """Its means may all be off by a constant. `groups` has each column once."""
        if self._separable:
            return self._separable.walker(z, groups)
        if self.points is not None:
            return replacing.walker(z, groups, self._kernel, self.points, self.weights)

        def walk(start: Array, order: Indices) -> Array:
            mixed = np.tile(start, (len(z), 1))
            means = [self.mean(mixed)]
            for group in order:
                mixed[:, groups[group]] = z[:, groups[group]]
                means.append(self.mean(mixed))
            return np.column_stack(means)

        return walk

    @threads.single()
    def held_out(self, units: Indices, z: Array, y: Array) -> tuple[Array, Array]:
        """Residuals and predictive variances (with noise) of the training rows z and y.

        Each row is predicted without its unit, at these parameters and this prior mean. On
        inducing points, the variances leave out what the points do not explain.
        """
        if self.precisions is not None and np.bincount(units).max() == 1:
            return self.weights / self.precisions, 1 / self.precisions
        if self.method == "exact":
            return held_out.from_factor(self._factor, self.weights, units)
        root = cast(Array, self.root) * self.noise_sd
        root = root / self._prior_sds if self.points is None else root @ self._factor
        residuals, variances = held_out.from_basis(
            lambda rows: triangular.whiten(root, self._basis(z[rows])),
            len(self.weights),
            y - self.mean(z),
            units,
        )
        return residuals, self.noise_sd**2 * variances

    def quadratic_form(self) -> tuple[Array, Array] | None:
        """(b, A) where the mean is const + b.z + z'Az with A symmetric, or None if it is not."""
        return quadratic.coefficients(self.kernel, len(self.feature_sd), self.weights, self.points)

    @threads.single()
    def shuffled(self, z: Array) -> replacing.Shuffled:
        """A function for the means of z as some of its columns take other rows' values."""
        replaced = self._replaced(z)
        quick = self._separable.shuffled(z) if self._separable and self._keeps(z) else None

        @threads.single()
        def means(columns: Indices, kept: Array, given: Array, draws: Indices) -> Array:
            if quick and (found := quick(columns, kept, given, draws)) is not None:
                return self.prior_mean + found
            return np.array([replaced(columns, kept + given[rows]) for rows in draws])

        return means

    def _keeps(self, z: Array) -> bool:
        """Whether the rows' distances from the points are few enough to keep."""
        return len(z) * len(self.weights) * len(self.kernel.leaves()) <= replacing.MAX_CELLS

    def _replaced(self, z: Array) -> replacing.Replaced:
        if form := self.quadratic_form():
            return replacing.of_quadratic(z, self.mean(z), *form)
        if self.points is not None and self._keeps(z):
            return replacing.of_kernel(z, self._kernel, self.points, self.weights, self.prior_mean)

        def means(columns: replacing.Columns, values: Array) -> Array:
            changed = z.copy()
            changed[:, columns] = values
            return self.mean(changed)

        return means


def overfits(n: int, p: int, kernel: Kernel) -> bool:
    """Whether it learns so many parameters that only refits from scratch show its true errors."""
    return kernel.unknowns(p) > max(2, n / 25) + 1


def cost(n: int, p: int, kernel: Kernel) -> float:
    """Roughly how many seconds a fit takes on one core."""
    method = method_for(n, p, kernel)
    if method == "weight_space":
        m = cast(int, monomials.count(kernel, p))
        return 0.002 + n * m * (m + 100) * 8e-11 + m**3 * 3e-10
    leaves = kernel.leaves()
    work = len(leaves) * sum(
        2 + len(leaf.columns(p)) / 5 if leaf.ard else 2 if leaf.type == "periodic" else 1
        for leaf in leaves
    )
    if method == "exact":
        steps = work * (0.02 + n**2 * 1e-7) + n**3 * 8e-11 * sqrt(work)
        return steps + n**2 * p * 3e-10
    m = inducing.budget(n)
    return 6 * sqrt(work) + n * m * (m + p) * 8e-11 + p * 0.01


@threads.single()
def fit(
    z: Array,
    y: Array,
    kernel: Kernel,
    noise_sd: float | None,
    *,
    feature_sd: Array,
    learn_on: Indices | None = None,
    start: Process | None = None,
    seed: int = 0,
    means_only: bool = False,
) -> Process:
    """Learn what `kernel` and `noise_sd` leave as None, and condition on every row.

    z is standardised and y is in its own units. `learn_on` gives the rows to learn from, and
    `start` an earlier fit to climb from in place of a search. With `means_only`,
    `effective_parameters` and `df` may be NaN.
    """
    z = np.ascontiguousarray(z, dtype=np.float64)
    feature_sd = np.where(feature_sd > 0, feature_sd, 1.0)
    asked = with_periods_times(resolved(kernel, z.shape[1]), 1 / feature_sd)
    earlier = (with_periods_times(start.kernel, 1 / feature_sd), start.noise_sd) if start else None
    prior_mean = float(y.mean() if np.ptp(y) else y[0])
    task = Task(asked, noise_sd, z, y - prior_mean, seed)
    with np.errstate(all="ignore"):
        try:
            learned, found = task.solve(learn_on, earlier, means_only)
        except (Singular, OverflowError):
            raise Invalid(
                "singular_kernel",
                "The kernel's covariance cannot be factorised at the parameters given. Give a "
                "larger `noise_sd` or a smaller `amplitude`, or leave them to be learned.",
            ) from None
    return Process(
        kernel=with_periods_times(learned.kernel, feature_sd),
        noise_sd=learned.noise_sd,
        method=task.method,
        prior_mean=prior_mean,
        feature_sd=feature_sd,
        df=None if noise_sd else _df(learned.rows, (found.effective_parameters + 1) / len(y)),
        converged=learned.converged,
        at_bound=learned.at_bound,
        relevance=_relevance(learned.kernel, z.shape[1]),
        **vars(found),
    )


def _df(rows: int, spent: float) -> float:
    """The residual degrees of freedom, given the share of the rows that the mean has spent.

    A mean that nearly interpolates leaves none, yet its intervals then rest on the amplitude,
    which the rows do determine.
    """
    return max(rows * max(1 - spent, 0.25), 2.0)


def _relevance(kernel: Kernel, p: int) -> Array | None:
    nodes = [node for node in kernel.walk() if node.ard]
    relevance = np.zeros(p)
    for node in nodes:
        relevance[list(node.columns(p))] += 1 / np.array(node.length_scale)
    return relevance if nodes else None
