"""A mean with its sampling error, over independent units or over overlapping folds."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from service.stats.arrays import Floats, Ints, ratio, sums_by


@dataclass(frozen=True)
class Estimate:
    value: Floats
    se: Floats
    df: float

    def interval(self, level: float) -> tuple[Floats, Floats]:
        reach = self.se * special.stdtrit(self.df, (1 + level) / 2)
        return self.value - reach, self.value + reach

    def p_value(self) -> Floats:
        """Two-sided, against a value of 0."""
        p: Floats = 2 * special.stdtr(self.df, -np.abs(ratio(self.value, self.se)))
        return np.where(self.se == 0, self.value == 0, p)


def over_units(terms: Floats, units: Ints | None, overlap: float = 0.0) -> Estimate:
    """The mean over the first axis, with a cluster-robust error.

    `overlap` is test size over training size, where the units are folds whose models share
    training rows: Nadeau and Bengio's variance is then (1 / J + overlap) var.
    """
    if units is None:
        return over_means(terms, np.ones(len(terms)), overlap)
    sizes = np.bincount(units).astype(float)
    means = (sums_by(units, terms)[sizes > 0].T / sizes[sizes > 0]).T
    return over_means(means, sizes[sizes > 0], overlap)


def over_means(means: Floats, sizes: Floats, overlap: float = 0.0) -> Estimate:
    """The same, from each unit's mean and number of rows."""
    count, shares = len(means), sizes / sizes.sum()
    value = (means.T @ shares).T
    # Squared errors of a huge target would overflow if they were squared again.
    size = np.maximum(np.maximum(means.max(0), -means.min(0)), 1e-300)
    squares = means - value
    squares *= 1 / size
    squares *= squares
    variance = (squares.T @ shares**2).T * (count / (count - 1) if count > 1 else np.nan)
    return Estimate(value, size * np.sqrt(variance * (1 + count * overlap)), count - 1.0)
