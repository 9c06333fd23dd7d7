"""The geometry of two sets of rows, which is all that a kernel needs to know of them.

What does not depend on a kernel's parameters is kept, so that an optimiser computes it once.
Callers never write to the matrices that they get.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from service.stats.gp.arrays import Array, row_squares

Features = tuple[int, ...] | None
Lengths = tuple[float, ...] | None

_LARGEST_SAFE_NORM = 1e4
"""Past this, |a|^2 + |b|^2 - 2 a.b loses more than 1e-12 to cancellation."""


def coordinates(rows: Array, features: Features, lengths: Lengths = None) -> Array:
    chosen = rows if features is None else rows[:, features]
    return chosen if lengths is None else chosen / np.array(lengths)


def inverse_lengths(p: int, features: Features, lengths: Lengths) -> Array:
    """For each of p columns; 0 where it is not among the features."""
    scales = np.zeros(p)
    scales[slice(None) if features is None else list(features)] = 1 / np.array(lengths or 1.0)
    return scales


def squared_distances(a: Array, b: Array, precise: bool = False) -> Array:
    """`precise` is for a kernel with a cusp at zero, where a square root magnifies rounding."""
    norms_a, norms_b = row_squares(a), row_squares(b)
    largest = min(norms_a.max(initial=0), norms_b.max(initial=0))
    squares: Array
    if precise or a.shape[1] <= 2 or largest > max(_LARGEST_SAFE_NORM, 20 * a.shape[1]):
        squares = cdist(a, b, "sqeuclidean")
        return squares
    left = np.concatenate([-2 * a.T, [norms_a, np.ones(len(a))]])
    squares = left.T @ np.concatenate([b.T, [np.ones(len(b)), norms_b]])
    distances: Array = np.abs(squares, out=squares)
    return distances


class Pairs:
    """Every row of `a` with every row of `b`."""

    def __init__(self, a: Array, b: Array) -> None:
        self.a, self.b = a, b
        self._kept: dict[object, Array] = {}

    def _keep(self, key: object, compute: Callable[[Array, Array], Array], on: Features) -> Array:
        if (key, on) not in self._kept:
            self._kept[key, on] = compute(coordinates(self.a, on), coordinates(self.b, on))
        return self._kept[key, on]

    def squares(self, features: Features, lengths: Lengths, precise: bool) -> Array:
        """Squared distances, with each column divided by its length if there are lengths."""
        if lengths is None:
            return self._keep(precise, lambda a, b: squared_distances(a, b, precise), features)
        a, b = (coordinates(rows, features, lengths) for rows in (self.a, self.b))
        return squared_distances(a, b, precise)

    def products(self, features: Features) -> Array:
        return self._keep("products", lambda a, b: a @ b.T, features)

    def angles(self, features: Features, frequency: float) -> tuple[Array, Array, Array]:
        """t = frequency (a - b), sin t and cos t, from the sines of the rows alone."""
        a, b = (frequency * coordinates(rows, features)[:, 0] for rows in (self.a, self.b))
        sin_a, cos_a, right = np.sin(a), np.cos(a), np.array([np.cos(b), np.sin(b)])
        sines, cosines = np.array([sin_a, -cos_a]).T @ right, np.array([cos_a, sin_a]).T @ right
        return a[:, None] - b, sines, cosines


class Diagonal(Pairs):
    """Each row with itself: vectors in place of matrices."""

    def __init__(self, rows: Array) -> None:
        super().__init__(rows, rows)

    def squares(self, features: Features, lengths: Lengths, precise: bool) -> Array:
        return np.zeros(len(self.a))

    def products(self, features: Features) -> Array:
        return row_squares(coordinates(self.a, features))

    def angles(self, features: Features, frequency: float) -> tuple[Array, Array, Array]:
        zeros = np.zeros(len(self.a))
        return zeros, zeros, zeros + 1
