"""An RBF kernel is a product over columns, so a change in a few of them changes only a factor."""

from collections.abc import Callable, Sequence

import numpy as np

from service.stats.gp.arrays import Array, Indices, blocks, row_squares
from service.stats.gp.covariance import covariance
from service.stats.gp.kernel import Kernel
from service.stats.gp.pairs import inverse_lengths, squared_distances

_UNIT = Kernel(amplitude=1.0, length_scale=(1.0,))
_LARGEST_EXPONENT = 200.0
_MOST_DONORS = 400
"""Up to here one matrix product of every row with every donor beats picking out the pairs."""


class Separable:
    """The function K(z, points) weights. Within it, columns are in their length scales."""

    def __init__(self, kernel: Kernel, points: Array, weights: Array) -> None:
        assert kernel.amplitude is not None
        self.scales = inverse_lengths(points.shape[1], kernel.features, kernel.length_scale)
        self.points, self.weights = points * self.scales, kernel.amplitude**2 * weights

    def shuffled(self, z: Array) -> Callable[[Indices, Array, Array, Indices], Array | None]:
        """As `replacing.Shuffled`, but None where a length scale is too short for the factors.

        For a row a that is moved by g, and a point b:
        exp(-|a + g - b|^2 / 2) = exp(-|a - b|^2 / 2) exp(g.b) exp(-g.a - |g|^2 / 2).
        """
        z = z * self.scales
        parts = [
            (some, squared_distances(z, self.points[some]) / -2)
            for some in blocks(len(self.points), len(z), 1 << 16)
        ]

        def shuffled(columns: Indices, kept: Array, given: Array, draws: Indices) -> Array | None:
            donors, draws = np.unique(draws, return_inverse=True)
            own, b = z[:, columns], self.points[:, columns]
            a, g = kept * self.scales[columns], given[donors] * self.scales[columns]
            far_a, far_b, far_g = (row_squares(each).max() ** 0.5 for each in (a, b, g))
            if not far_g * (far_a + far_b + far_g / 2) < _LARGEST_EXPONENT:
                return None
            left = np.column_stack([a - own, (row_squares(own) - row_squares(a)) / 2])
            right, sums = np.vstack([b.T, np.ones(len(b))]), np.zeros(draws.shape)
            for some, exponents in parts:
                near = left @ right[:, some]
                near += exponents
                np.exp(np.maximum(near, -1.5 * _LARGEST_EXPONENT, out=near), out=near)
                pull = np.exp(np.dot(g, right[:-1, some]))
                pull *= self.weights[some]
                if len(g) <= _MOST_DONORS:
                    sums += (near @ pull.T)[np.arange(len(a)), draws]
                else:
                    sums += [np.vecdot(near, pull[rows]) for rows in draws]
            drawn = g[draws]
            means: Array = sums * np.exp(-np.einsum("dij,dij->di", drawn, a + drawn / 2))
            return means

        return shuffled

    def walker(self, z: Array, groups: Sequence[Indices]) -> Callable[[Array, Indices], Array]:
        """As `replacing.Walker`. It holds a rows x points factor for each group of columns."""
        z, columns = z * self.scales, np.concatenate(groups)
        factors = [covariance(_UNIT, z[:, own], self.points[:, own]) for own in groups]
        points = self.points.T[columns]
        firsts = np.cumsum([0, *map(len, groups[:-1])])

        def walk(start: Array, order: Indices) -> Array:
            squares = (points - (start * self.scales)[columns, None]) ** 2
            if len(columns) > len(groups):
                squares = np.add.reduceat(squares, firsts)
            # The start's factor for the groups that are still to come goes with the weights.
            ahead = np.exp(squares[order[::-1]].cumsum(axis=0)[::-1] / -2) * self.weights
            means, taken = np.empty((len(order) + 1, len(z))), np.ones_like(factors[0])
            means[0] = ahead[0].sum()
            for step, group in enumerate(order, 1):
                taken *= factors[group]
                means[step] = taken @ (ahead[step] if step < len(order) else self.weights)
            return means.T

        return walk
