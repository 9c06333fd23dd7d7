"""Ridge regression: |y - Zw|^2 + penalty |w|^2."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import Floats, chunks
from service.stats.kinds.leave_out import LeaveOut, has_closed_form
from service.stats.kinds.penalised import Penalised
from service.stats.learner import Fit, HeldOut, Learner, inner_splits
from service.stats.model import Model
from service.stats.sample import Sample
from service.stats.scaler import standardise
from service.stats.spectrum import Spectrum, decomposition_seconds
from service.stats.splits import Plan

_STEP = 0.5
"""Decades between penalties, down to a `_TAIL` of sparser ones."""
_TAIL = np.array([1.0, 3.0, 6.0])
_AROUND, _BETWEEN = np.arange(-2, 3), np.linspace(-1, 1, 81)
_QUARTIC = np.vander(_BETWEEN, 5) @ np.linalg.inv(np.vander(_AROUND, 5))


@dataclass(frozen=True)
class Ridge(Penalised):
    shares_work = True

    def fit(self, sample: Sample) -> Fit:
        scaler, z = standardise(sample)
        spectrum = Spectrum(z, precise=self._is_light(sample))
        mean = sample.y.mean(0)
        projection = spectrum.project(sample.y - mean)
        exact = LeaveOut(spectrum, sample, projection) if self._leaves_out(sample) else None
        folds = None

        if self.is_fixed:
            penalty = self.fixed(len(mean))
        else:
            folds = None if exact else _Folds(sample, self.plan or Plan(), self.seed)
            search = exact or folds
            assert search is not None
            penalty = self._choose(search, spectrum)

        def held_out() -> HeldOut:
            if exact:
                return exact.held_out(sample, penalty)
            return (folds or _Folds(sample, self.plan or Plan(), self.seed)).held_out(penalty)

        model = Model(
            scaler,
            mean,
            weights=spectrum.expand(spectrum.gains(penalty) * projection),
            penalty=penalty,
            effective_parameters=spectrum.effective_parameters(penalty),
            faults=self.edge_faults(penalty),
        )
        return Fit(model, z, held_out, ridge=(spectrum, projection))

    def only_shrinks(self, sample: Sample) -> bool:
        """Under a very heavy penalty, the algebra of halves would lose digits."""
        heaviest = max(self.by_output or self.candidates or [0])
        moderate = not self._is_light(sample) and heaviest <= 1e6 * len(sample)
        return moderate and (self.is_fixed or self._leaves_out(sample))

    def gains(
        self, spectrum: Spectrum, sample: Sample, projection: Floats, varying: int
    ) -> Floats | None:
        if self.is_fixed:
            return spectrum.gains(self.fixed(projection.shape[1]))
        if not self._leaves_out(sample):
            return None
        return spectrum.gains(self._choose(LeaveOut(spectrum, sample, projection), spectrum))

    def _is_light(self, sample: Sample) -> bool:
        """So light that the rounding of a cross-product would show."""
        return min(self.by_output or self.candidates or [np.inf]) < 1e-9 * sample.x.size

    def _leaves_out(self, sample: Sample) -> bool:
        return self.plan is None and has_closed_form(sample)

    def _choose(self, search: "LeaveOut | _Folds", spectrum: Spectrum) -> Floats:
        listed = self.listed()
        if listed is not None:
            floor = 1e-9 * spectrum.values.min(initial=1.0)
            chosen: Floats = listed[search.squared_errors(np.maximum(listed, floor)).argmin(0)]
            return chosen
        grid = _grid(spectrum.values)
        doubt = search.doubt(grid)[:, None] if isinstance(search, LeaveOut) else 1.0
        return _foot(grid, search.squared_errors(grid) * doubt)

    def seconds(self, n: int, p: int, outputs: int) -> float:
        search = 0 if self.is_fixed else len(self.candidates or range(20))
        fits = 1.5 if self.plan is None else 1 + self.searches(n)
        errors = min(n, 20_000) * search * outputs * (5e-9 + min(n, p) * 5e-11)
        return fits * decomposition_seconds(n, p) + errors

    def alone(self) -> Learner:
        return self if self.is_fixed else replace(self, candidates=(0.0,))

    def ridge_penalty(self) -> float | None:
        penalties = set(self.by_output or self.candidates or ())
        return penalties.pop() if len(penalties) == 1 else None


def _grid(values: Floats) -> Floats:
    """From a penalty that removes every direction to one that touches none."""
    top, bottom = np.log10([values.max(initial=1.0), values.min(initial=np.inf)])
    even = np.arange(top + 3, min(bottom, top) - 2, -_STEP)
    return 10 ** np.concatenate([even, even[-1] - _TAIL])


def _foot(grid: Floats, losses: Floats) -> Floats:
    """Each output's best penalty, on the quartic through the five points around the grid's best."""
    best = losses.argmin(0)
    middle = np.clip(best, 2, len(grid) - len(_TAIL) - 3)
    curve = _QUARTIC @ np.take_along_axis(losses, middle + _AROUND[:, None], axis=0)
    chosen: Floats = grid[best] * 10 ** (-_STEP * _BETWEEN[curve.argmin(0)] * (best == middle))
    return chosen


class _Folds:
    """Ridge at every penalty in each fold, with the fold's own scaling and spectrum."""

    def __init__(self, sample: Sample, plan: Plan, seed: int) -> None:
        self.sample = sample
        self.splits = inner_splits(sample, plan, seed)
        self.parts = []
        for split in self.splits:
            train, test = sample.take(split.train), sample.take(split.test)
            scaler, z = standardise(train)
            spectrum, mean = Spectrum(z), train.y.mean(0)
            rotated = spectrum.rotate(scaler(test)) * spectrum.roots
            self.parts.append((rotated, spectrum.values, spectrum.project(train.y - mean), mean))

    def squared_errors(self, penalties: Floats) -> Floats:
        sums = np.zeros((len(penalties), self.sample.y.shape[1]))
        for split, (rotated, values, projection, mean) in zip(self.splits, self.parts, strict=True):
            y = self.sample.y[split.test] - mean
            for some in chunks(len(penalties), y.size + projection.size):
                coordinates = projection[:, None] / (values[:, None] + penalties[some])[:, :, None]
                errors = np.tensordot(rotated, coordinates, 1) - y[:, None]
                sums[some] += np.einsum("nlk,nlk->lk", errors, errors)
        return sums

    def held_out(self, penalty: Floats) -> HeldOut:
        predicted = [
            rotated @ (projection / (values[:, None] + penalty)) + mean
            for rotated, values, projection, mean in self.parts
        ]
        return HeldOut.by_fold(self.sample, self.splits, np.concatenate(predicted))


def exact_held_out(
    spectrum: Spectrum, sample: Sample, projection: Floats, penalty: Floats
) -> Callable[[], HeldOut] | None:
    """For the kinds whose mean is a ridge regression; None where there is no closed form."""
    if not has_closed_form(sample):
        return None
    return lambda: LeaveOut(spectrum, sample, projection).held_out(sample, penalty)
