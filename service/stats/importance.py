"""Four questions about a feature, each answered as a change in held-out loss."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from service.stats.arrays import Floats, Ints, Progress, chunks, some_of
from service.stats.estimate import Estimate, over_means, over_units
from service.stats.learner import Fit, Learner
from service.stats.losses import Loss
from service.stats.sample import Blocks, Sample
from service.stats.shuffling import Part, Shuffler, whole_columns
from service.stats.spectrum import Spectrum
from service.stats.threads import mapped

Value = TypeVar("Value")

SHUFFLES = ("permutation", "conditional")
_FEWEST_DONORS = 20


@dataclass(frozen=True)
class Trial:
    """A fit, and rows that it never saw."""

    fit: Fit
    test: Sample
    z: Floats
    """The test rows, standardised by the model."""
    train: Callable[[], Sample]
    learner: Learner | None
    """Only `drop_column` and `single_feature` need it."""
    baseline: Floats
    """The mean of the training target."""

    @cached_property
    def predicted(self) -> Floats:
        return self.fit.model.respond(self.fit.model.scores(self.z))

    @cached_property
    def training(self) -> Sample:
        return self.train()

    @cached_property
    def training_z(self) -> Floats:
        return self.fit.model.scaler(self.training) if self.fit.z is None else self.fit.z


@dataclass(frozen=True)
class Importance:
    value: Floats
    """(blocks, outputs), in the metric's units, as are the rest."""
    lower: Floats
    upper: Floats
    score: Floats
    baseline_score: Floats


class Tally:
    """Gathers one method's changes in loss over trials: a new cohort, or each fold in turn."""

    def __init__(self, method: str, loss: Loss, blocks: Blocks, rng: Generator) -> None:
        self.method, self.loss, self.blocks, self.rng = method, loss, blocks, rng
        self.sizes: list[int] = []
        self.means: list[Floats] = []
        self.losses: list[Floats] = []

    def of_cohort(self, trial: Trial, level: float, progress: Progress) -> Importance:
        changes, found = self._open(trial, _Changes(self, trial, folded=False)), []
        parts = self._chunks(trial)
        estimates = changes.each(
            lambda own: over_units(changes.terms(own), trial.test.groups), parts
        )
        for done, estimate in enumerate(estimates, 1):
            found.append(estimate)
            progress(done, len(parts))
        value, se = (np.concatenate([getattr(e, key) for e in found]) for key in ("value", "se"))
        return self._finish(Estimate(value, se, found[0].df), level)

    def add_fold(self, trial: Trial) -> None:
        changes = self._open(trial, _Changes(self, trial, folded=True))
        self.means.append(np.concatenate(list(changes.each(changes.means, self._chunks(trial)))))

    def of_folds(self, overlap: float, level: float) -> Importance:
        return self._finish(over_means(np.array(self.means), self._shares(), overlap), level)

    def _open(self, trial: Trial, changes: "_Changes") -> "_Changes":
        self.sizes.append(len(trial.test))
        self.losses.append(np.array([changes.own.mean(0), changes.baseline.mean(0)]))
        return changes

    def _chunks(self, trial: Trial) -> list[Blocks]:
        cells = trial.test.y.size * int(self.blocks.sizes.mean())
        if trial.fit.model.weights is None:  # a block is slow, and progress is told for each part
            cells = max(cells, 1 << 12)
        elif self.method == "drop_column" and trial.fit.ridge is None:
            cells = max(cells, 1 << 8)
        return [self.blocks.part(some) for some in chunks(len(self.blocks), cells, 1 << 15)]

    def _shares(self) -> Floats:
        return np.array(self.sizes, float)

    def _finish(self, change: Estimate, level: float) -> Importance:
        own, baseline = np.average(self.losses, axis=0, weights=self._shares())
        changes = (change.value, *change.interval(level))
        if self.method == "single_feature":
            found = [0.0 - self.loss.worsening(baseline, -each) for each in changes]
        else:
            found = [self.loss.worsening(own, each) for each in changes]
        value, lower, upper = found
        return Importance(value, lower, upper, self.loss.score(own), self.loss.score(baseline))


class _Changes:
    """What one method changes in one trial's losses."""

    def __init__(self, tally: Tally, trial: Trial, folded: bool) -> None:
        self.method, self.trial, self.rng, self.folded = tally.method, trial, tally.rng, folded
        self.loss = tally.loss.on(trial.test.y)
        self.own = self.loss(trial.predicted)
        self.baseline = self.loss(np.broadcast_to(trial.baseline, trial.test.y.shape))

    def each(self, work: Callable[[Blocks], Value], parts: list[Blocks]) -> Iterator[Value]:
        """A linear model's shuffles are long calls of NumPy, so the cores can share them."""
        if self.method not in SHUFFLES or self.trial.fit.model.weights is None:
            return map(work, parts)
        self._shuffler.prepare()
        return mapped(work, parts)

    def means(self, blocks: Blocks) -> Floats:
        if self.method in SHUFFLES:
            return self._shuffler.rises(blocks)
        means: Floats = self.terms(blocks).mean(0)
        return means

    def terms(self, blocks: Blocks) -> Floats:
        """(rows, blocks, outputs)"""
        if self.method in SHUFFLES:
            return self._shuffler.terms(blocks)
        if self.method == "drop_column":
            return (self.loss(self._without(blocks)) - self.own).transpose(1, 0, 2)
        return (self.baseline - self.loss(self._alone(blocks))).transpose(1, 0, 2)

    @cached_property
    def _shuffler(self) -> Shuffler:
        trial, donors = self.trial, None
        if self.folded and trial.test.unit_count < _FEWEST_DONORS:
            every = np.vstack([trial.z, trial.training_z])
            donors = every[some_of(len(every), 1000)]
        part = self._unexplained(donors) if self.method == "conditional" else whole_columns
        return Shuffler(trial.fit.model, trial.z, self.loss, part, donors, self.rng)

    def _unexplained(self, donors: Floats | None) -> Part:
        """The penalty keeps a wide table from explaining every column by chance."""
        trial = self.trial
        if trial.fit.ridge is not None and trial.fit.ridge[0].z is trial.training_z:
            spectrum = trial.fit.ridge[0]
        else:
            spectrum = Spectrum(trial.training_z - trial.training_z.mean(0))
        own, given = (None if z is None else z @ spectrum.v for z in (trial.z, donors))

        def part(z: Floats, blocks: Blocks) -> Floats:
            rotated = own if z is trial.z else given
            assert rotated is not None
            return spectrum.residualise(z, rotated, z.shape[1], blocks)

        return part

    def _without(self, blocks: Blocks) -> Floats:
        """(blocks, rows, outputs) predictions of the model refitted without each block."""
        trial, model = self.trial, self.trial.fit.model
        found = np.tile(trial.predicted, (len(blocks), 1, 1))
        if trial.fit.ridge is not None:
            assert model.penalty is not None
            spectrum, (weights, rotated) = trial.fit.ridge[0], self._ridge
            for k, penalty in enumerate(model.penalty):
                left = spectrum.residualise(trial.z, rotated, penalty, blocks)
                found[:, :, k] -= blocks.total(left * weights[blocks.columns, k]).T
            return found
        assert trial.learner is not None
        again = (
            trial.learner.warm(model, trial.training)
            if model.processes
            else trial.learner.frozen(model)
        )
        every = np.arange(trial.z.shape[1])
        others = {
            block: np.delete(every, blocks[block])
            for block in range(len(blocks))
            if model.weights is None or model.weights[blocks[block]].any()
        }
        self._refit(again, others, found)
        return found

    @cached_property
    def _ridge(self) -> tuple[Floats, Floats]:
        """The frozen model's weights, and the test rows along its spectrum."""
        assert self.trial.fit.ridge is not None and self.trial.fit.model.penalty is not None
        spectrum, projection = self.trial.fit.ridge
        rotated = self.trial.z @ spectrum.v
        return spectrum.expand(spectrum.gains(self.trial.fit.model.penalty) * projection), rotated

    def _alone(self, blocks: Blocks) -> Floats:
        """The same, of a model with that block and no other."""
        trial = self.trial
        assert trial.learner is not None
        simple = trial.learner.alone()
        single = blocks.sizes == 1
        found = np.empty((len(blocks), *trial.test.y.shape))
        columns = blocks.columns[blocks.bounds[:-1][single]]
        lines = (
            simple.fit_each(trial.training_z[:, columns], trial.training) if single.any() else None
        )
        if lines is not None:
            slopes, intercepts = lines
            scores = trial.z[:, columns].T[:, :, None] * slopes[:, None] + intercepts[:, None]
            found[single] = trial.fit.model.respond(scores)
        for learner, which in ((simple, single & (lines is None)), (trial.learner, ~single)):
            self._refit(learner, {k: blocks[k] for k in np.flatnonzero(which).tolist()}, found)
        return found

    def _refit(self, learner: Learner, columns: dict[int, Ints], found: Floats) -> None:
        """Writes, at each of those places, the predictions of a fit on its columns alone."""
        trial = self.trial
        found[list(columns)] = trial.baseline
        columns = {k: own for k, own in columns.items() if trial.fit.model.scaler.sd[own].any()}
        fits = learner.fit_all(learner.restrict(trial.training, own) for own in columns.values())
        for (place, own), (_, fit) in zip(columns.items(), fits, strict=True):
            found[place] = fit.model.predict(learner.restrict(trial.test, own))
