"""A kernel's derivatives, in a form that never needs a rows x rows x parameters array."""

from dataclasses import dataclass

import numpy as np

from service.stats.gp.arrays import Array


@dataclass
class Derivative:
    """dK / d log(parameter) = scale * factor.

    With coordinates `a` and `b` it stands for one parameter a column, and
    dK[i, k] / d log(parameter j) = scale * factor[i, k] * (a[i, j] - b[k, j])^2.
    Expanding the square turns all that is asked of it into matrix products.
    """

    scale: float
    factor: Array
    a: Array | None = None
    b: Array | None = None

    def multiplied(self, other: Array) -> "Derivative":
        return Derivative(self.scale, self.factor * other, self.a, self.b)

    def transposed(self) -> "Derivative":
        return Derivative(self.scale, self.factor.T, self.b, self.a)

    def against(self, weights: Array) -> Array:
        """The sum of weights * dK, for each parameter."""
        if self.a is None or self.b is None:
            return np.array([self.scale * np.vdot(weights, self.factor)])
        if weights.ndim == 1:  # a row is at no distance from itself
            return np.zeros(self.a.shape[1])
        sums: Array = self.multiplied(weights).times(np.ones(len(self.b))).sum(axis=1)
        return sums

    def times(self, vector: Array) -> Array:
        """dK @ vector, as (parameters, rows)."""
        vector = self.scale * vector
        if self.a is None or self.b is None:
            return (self.factor @ vector)[None]
        a, b = self.a.T, self.b.T
        first = b * vector
        sums = np.concatenate([first, first * b, vector[None]]) @ self.factor.T
        moved: Array = a * (a * sums[-1] - 2 * sums[: len(a)]) + sums[len(a) : -1]
        return moved


def against(derivatives: list[Derivative], weights: Array) -> Array:
    return np.concatenate([np.empty(0), *(each.against(weights) for each in derivatives)])


def times(derivatives: list[Derivative], vector: Array, rows: int) -> Array:
    """(rows, parameters), in column order."""
    return np.concatenate([np.empty((0, rows)), *(each.times(vector) for each in derivatives)]).T
