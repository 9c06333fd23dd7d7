"""Ridge's exact errors with one unit left out at a time, from a single spectrum."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from service.stats.arrays import Floats, Ints, chunks, ratio
from service.stats.lazy import lazy
from service.stats.learner import HeldOut
from service.stats.products import by_rows
from service.stats.sample import Sample
from service.stats.spectrum import Spectrum
from service.stats.splits import rows_by_size

_LARGEST_SWEPT = 6


def has_closed_form(sample: Sample) -> bool:
    """Confounds must be removed afresh in each fold, and large groups are cheaper to refit."""
    if sample.confounds is not None:
        return False
    if sample.groups is None:
        return True
    sizes = np.bincount(sample.groups)
    return len(sizes) > 5 and bool(sizes @ sizes <= 12 * len(sample))


def is_averaged(sample: Sample, p: int) -> bool:
    """With so many rows each leverage is tiny, and their mean serves for all (GCV)."""
    return sample.groups is None and len(sample) >= max(20_000, 100 * p)


class _Inverses(NamedTuple):
    """(I - H[g, g])^-1"""

    alone: Floats
    """(n, penalties), as if each row stood alone."""
    blocks: list[tuple[Ints, Floats]]
    """For each size of group, their rows and (size, size, groups, penalties)."""


class LeaveOut:
    """A unit's held-out errors are (I - H[g, g])^-1 times its residuals; H is the hat matrix."""

    def __init__(self, spectrum: Spectrum, sample: Sample, projection: Floats) -> None:
        self.spectrum, self.groups, self.projection = spectrum, sample.groups, projection
        self.y = sample.y - sample.y.mean(0)
        self.averaged = is_averaged(sample, spectrum.shape[1])

    def squared_errors(self, penalties: Floats) -> Floats:
        """(penalties, outputs), summed over rows."""
        if self.averaged:
            inside = (self._shrunk(penalties) ** 2).T @ self.projection**2
            total = inside + self.spectrum.unexplained(self.y, self.projection)
            return total / self._mean_slack(penalties)[:, None] ** 2
        n, outputs = self.y.shape
        sums = np.empty((len(penalties), outputs))
        for some in chunks(len(penalties), n):
            inverses = self._inverses(penalties[some])
            for part in chunks(outputs, n * len(penalties[some]), 1 << 18):
                errors = self._errors(penalties[some], part, inverses)
                sums[some, part] = np.einsum("knl,knl->lk", errors, errors)
        return sums

    def freedom(self, penalties: Floats) -> Floats:
        """How many directions the errors span, up to half the rows'; last comes that half itself.

        With about as many columns as rows, a light penalty leaves all the errors in one or two
        directions, so that they may all be tiny by luck.
        """
        shrunk, free = self._shrunk(penalties), len(self.y) - 1
        outside = free - len(shrunk)
        spanned = ratio((outside + (shrunk**2).sum(0)) ** 2, outside + (shrunk**4).sum(0), 1.0)
        return np.append(np.minimum(spanned, free / 2), free / 2)

    def doubt(self, penalties: Floats) -> Floats:
        """A factor that raises `squared_errors` of little freedom to an upper confidence limit."""
        df = self.freedom(penalties)
        return ratio(df[:-1] * special.chdtri(df[-1], 0.9), df[-1] * special.chdtri(df[:-1], 0.9))

    def held_out(self, sample: Sample, penalties: Floats) -> HeldOut:
        held = HeldOut.by_unit(sample, sample.y - self.errors(penalties))
        return replace(held, freedom=self.freedom(self._floored(penalties)))

    def _floored(self, penalties: Floats) -> Floats:
        """At no penalty, a row that alone sets a weight would give 0 / 0."""
        return np.maximum(penalties, 1e-9 * float(self.spectrum.values.min(initial=1.0)))

    def errors(self, penalties: Floats) -> Floats:
        """(n, outputs), each output at its own penalty."""
        if self.averaged:
            weights = self.spectrum.expand(self.spectrum.gains(penalties) * self.projection)
            return np.asarray((self.y - self.spectrum.z @ weights) / self._mean_slack(penalties))
        penalties = self._floored(penalties)
        columns = []
        for k in range(len(penalties)):
            own = penalties[k : k + 1]
            columns.append(self._errors(own, slice(k, k + 1), self._inverses(own))[0])
        return np.hstack(columns)

    def _shrunk(self, penalties: Floats) -> Floats:
        return penalties / (self.spectrum.values[:, None] + penalties)

    def _mean_slack(self, penalties: Floats) -> Floats:
        return 1 - (1 + self.spectrum.effective_parameters(penalties)) / len(self.y)

    def _inverses(self, penalties: Floats) -> _Inverses:
        u, shrunk, n = self.spectrum.u, self._shrunk(penalties), len(self.y)
        alone, blocks = np.empty((n, len(penalties))), []

        def invert(rows: slice) -> None:
            squares = u[rows] ** 2
            outside = np.maximum(1 - 1 / n - squares.sum(1, keepdims=True), 0)
            np.divide(1, squares @ shrunk + outside, out=alone[rows])

        by_rows(invert, u)
        for rows in self._groups_by_size:
            size, count = rows.shape
            slack = np.empty((size, size, count, len(penalties)))
            for part in chunks(count, size * u.shape[1], 1 << 17):
                own = u[rows[:, part]]
                for j in range(size):
                    inside = (own[j:] * own[j]) @ (shrunk - 1) - 1 / n
                    inside[0] += 1
                    slack[j, j:, part] = slack[j:, j, part] = inside
            blocks.append((rows, _inverted(slack)))
        return _Inverses(alone, blocks)

    @lazy
    def _groups_by_size(self) -> list[Ints]:
        """(size, groups) rows, for each size above 1."""
        sets = [] if self.groups is None else rows_by_size(self.groups)
        return [rows.T for rows in sets if rows.shape[1] > 1]

    def _errors(self, penalties: Floats, outputs: slice, inverses: _Inverses) -> Floats:
        """(outputs, n, penalties)"""
        u, projection = self.spectrum.u, self.projection[:, outputs]
        residuals: Floats = u @ (self._shrunk(penalties) * projection.T[:, :, None])
        residuals += (self.y[:, outputs] - u @ projection).T[:, :, None]
        together = [
            (rows, np.einsum("ijgl,kjgl->kigl", inverse, residuals[:, rows]))
            for rows, inverse in inverses.blocks
        ]
        residuals *= inverses.alone
        for rows, errors in together:
            residuals[:, rows] = errors
        return residuals


def _inverted(matrices: Floats) -> Floats:
    """Positive definite ones, on the first two axes. Small ones are swept all at once, in place."""
    if len(matrices) > _LARGEST_SWEPT:
        return np.linalg.inv(matrices.T).T.astype(float, copy=False)
    for k in range(len(matrices)):
        pivot, column = 1 / matrices[k, k], matrices[:, k].copy()
        matrices[:, k], matrices[k, k], column[k] = 0, 1, 0
        matrices[k] *= pivot
        matrices -= column[:, None] * matrices[k]
    return matrices
