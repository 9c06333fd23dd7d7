"""Means after a few columns change, at a cost that does not grow with the other columns."""

from collections.abc import Callable, Sequence

import numpy as np

from service.stats.gp.arrays import Array, Indices, blocks
from service.stats.gp.covariance import values
from service.stats.gp.kernel import Kernel
from service.stats.gp.pairs import Features, Lengths, Pairs, inverse_lengths

Columns = Sequence[int] | Indices
Replaced = Callable[[Columns, Array], Array]
"""From columns and their new values (rows, columns) to a mean for each row."""
Shuffled = Callable[[Indices, Array, Array, Indices], Array]
"""From (columns, kept, given, draws) to (draws, rows) means, with kept + given[draw] as values."""
Walker = Callable[[Array, Indices], Array]
"""From a start and an order to (rows, 1 + groups) means, as groups of columns take rows' values."""

MAX_CELLS = 1 << 24
"""The most distances that are kept."""


def of_quadratic(z: Array, means: Array, b: Array, a: Array) -> Replaced:
    """For a mean of const + b.z + z'Az."""
    slopes = b + 2 * z @ a if a.any() else np.broadcast_to(b, z.shape)

    def replaced(columns: Columns, new: Array) -> Array:
        change = new - z[:, columns]
        along = slopes[:, columns] + change @ a[np.ix_(*[np.asarray(columns)] * 2)]
        changed: Array = means + np.einsum("ij,ij->i", change, along)
        return changed

    return replaced


def of_kernel(z: Array, kernel: Kernel, points: Array, weights: Array, level: float) -> Replaced:
    """For a mean of level + K(z, points) weights."""
    parts = [(rows, _Original(z[rows], points)) for rows in blocks(len(z), len(points))]

    def replaced(columns: Columns, new: Array) -> Array:
        changed = (_Changed(pairs, np.asarray(columns), new[rows]) for rows, pairs in parts)
        return level + np.concatenate([values(kernel, pairs) @ weights for pairs in changed])

    return replaced


def walker(
    z: Array, groups: Sequence[Indices], kernel: Kernel, points: Array, weights: Array
) -> Walker:
    """For a mean of K(z, points) weights."""

    def walk(start: Array, order: Indices) -> Array:
        found = np.empty((len(z), 1 + len(order)))
        found[:, 0] = values(kernel, Pairs(start[None], points)) @ weights
        pairs = _Original(np.tile(start, (len(z), 1)), points)
        for step, group in enumerate(order, 1):
            changed = _Changed(pairs, groups[group], z[:, groups[group]])
            found[:, step] = values(kernel, changed) @ weights
            changed.settle()
        return found

    return walk


class _Original(Pairs):
    """Its lengths never change, so distances under them are kept too."""

    def squares(self, features: Features, lengths: Lengths, precise: bool) -> Array:
        compute = super().squares
        return self._keep(
            (precise, lengths), lambda *_: compute(features, lengths, precise), features
        )


class _Changed(Pairs):
    def __init__(self, original: _Original, columns: Indices, new: Array) -> None:
        super().__init__(original.a, original.b)
        self.original, self.columns, self.new = original, columns, new

    def settle(self) -> None:
        """Make the change part of the original."""
        self.original.a[:, self.columns] = self.new
        self.original._kept = self._kept

    def _within(self, features: Features, lengths: Lengths = None) -> tuple[Array, Array, Array]:
        """The changed columns before, after and at the points; 0 where the kernel ignores one."""
        own = inverse_lengths(self.a.shape[1], features, lengths)[self.columns]
        return self.a[:, self.columns] * own, self.new * own, self.b[:, self.columns] * own

    def squares(self, features: Features, lengths: Lengths, precise: bool) -> Array:
        key = (precise, lengths), features
        before, after, points = self._within(features, lengths)
        left = np.column_stack([2 * (before - after), (after**2 - before**2).sum(axis=1)])
        squares: Array = left @ np.column_stack([points, np.ones(len(points))]).T
        squares += self.original.squares(features, lengths, precise)
        self._kept[key] = np.abs(squares, out=squares)
        return squares

    def products(self, features: Features) -> Array:
        before, after, points = self._within(features)
        products: Array = self.original.products(features) + (after - before) @ points.T
        self._kept["products", features] = products
        return products

    def angles(self, features: Features, frequency: float) -> tuple[Array, Array, Array]:
        a = self.a.copy()
        a[:, self.columns] = self.new
        return Pairs(a, self.b).angles(features, frequency)
