"""Stability selection (Meinshausen and Buhlmann 2010), on complementary halves."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path

from service.errors import Invalid
from service.stats.arrays import Bools, Floats, Ints, Progress, ratio
from service.stats.sample import Sample
from service.stats.scaler import standardise

_SCREENED_CELLS = 1 << 18

# The path passes over a column that repeats others, and says so each time.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module=r".*\._least_angle")


@dataclass(frozen=True)
class Selected:
    frequency: Floats
    """(p, outputs)"""
    per_half: int
    false_bound: float
    """On the expected number of false selections: q^2 / ((2 cutoff - 1) p)."""
    index: Floats
    """Nogueira's: 1 where every half selects the same features, and 0 for chance."""


def select(
    sample: Sample, first: Bools, max_false: float, cutoff: float, progress: Progress
) -> Selected:
    p = sample.x.shape[1]
    allowance = (2 * cutoff - 1) * p
    q = min(int(np.sqrt(max_false * allowance) + 1e-9), p - 1, len(sample) // 2 - 1)
    if q < 1:
        raise Invalid(
            "too_few_features",
            f"With {p} features and {len(sample)} rows, this `max_false` and `cutoff` let a half "
            "select none. Raise either, or use `method: split_half`.",
        )
    counts = np.zeros((p, sample.y.shape[1]))
    for done, inside in enumerate(first):
        for rows in (inside, ~inside):
            half = sample.take(np.flatnonzero(rows))
            z = standardise(half)[1]
            for k, y in enumerate(half.y.T):
                counts[_first_on_path(z, ratio(y - y.mean(), y.std(), 0.0), q), k] += 1
        progress(done + 1, len(first))
    fits = 2 * len(first)
    frequency = counts / fits
    share = frequency.mean(0)
    scatter = (frequency * (1 - frequency)).mean(0) * fits / (fits - 1)
    return Selected(frequency, q, q * q / allowance, 1 - ratio(scatter, share * (1 - share)))


def _first_on_path(z: Floats, y: Floats, q: int) -> Ints:
    """The first q features to enter the lasso path.

    Among many columns, the path of the likeliest is that of all if no other would enter it.
    """
    most = 50 + 4 * q
    inside, urge = np.zeros(z.shape[1], bool), np.abs(y @ z)
    if z.size < _SCREENED_CELLS or z.shape[1] < 8 * most:
        return _entered(z, y, q)[0]
    while True:
        urge[inside] = 0
        inside |= urge >= np.partition(urge, -most)[-most]
        used = np.flatnonzero(inside)
        columns = z[:, used]
        order, penalties, weights = _entered(columns, y, q)
        pull = np.abs((y - weights.T @ columns.T) @ z) / len(z)
        urge = (pull / np.maximum(penalties, 1e-300)[:, None]).max(0)
        if not (urge[~inside] > 1).any():
            return used[order]


def _entered(z: Floats, y: Floats, q: int) -> tuple[Ints, Floats, Floats]:
    """Those features, and the path's penalties and (p, knots) weights. One that leaves it costs
    two more steps."""
    steps = q + q // 4
    while True:
        penalties, _, path = lars_path(z, y, method="lasso", max_iter=steps)
        entered = np.flatnonzero(path.any(1))
        if len(entered) >= q or path.shape[1] <= steps:
            knots = (path[entered] != 0).argmax(1)
            first = knots.argsort()[:q]
            end = knots[first[-1]] + 1 if len(first) == q else None
            return entered[first], penalties[:end], path[:, :end]
        steps *= 2
