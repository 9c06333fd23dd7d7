"""Out-of-fold predictions, with everything learned inside the fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from service.stats.arrays import Floats, Ints, Progress, chunks
from service.stats.calibration import with_intervals
from service.stats.estimate import Estimate, over_units
from service.stats.importance import Trial
from service.stats.learner import Fit, HeldOut, Learner
from service.stats.metrics import terms
from service.stats.predictive import Predictive, covered
from service.stats.sample import Sample
from service.stats.splits import Plan, Split, overlap, shuffles, splits

_EVEN = 0.2
"""How far a fold's share of a class may be from the whole's, as a part of that share."""


@dataclass(frozen=True)
class Validation:
    sample: Sample
    splits: list[Split]
    held: HeldOut
    distributions: list[Predictive]
    """One for each split, or none for classes."""
    faults: frozenset[str]

    @cached_property
    def y(self) -> Floats:
        return self.sample.y[self.held.rows]

    @cached_property
    def split_of(self) -> Ints:
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])

    def estimate(self, values: Floats) -> Estimate:
        """The mean of a term for each held-out row, with Nadeau and Bengio's error."""
        return over_units(values, self.split_of, overlap(self.splits))

    def terms(self, metric: str) -> Floats:
        return terms(metric, self.y, self.held.predicted)

    def gain(self) -> Estimate:
        return self.estimate(self.held.skill(self.sample))

    def coverage(self, level: float) -> Floats:
        shares: Floats = self.gather(lambda each, y: covered(each, y, level)).mean(0)
        return shares

    def gather(self, read: Callable[[Predictive, Floats], Floats]) -> Floats:
        """Something of each split's distribution and its targets, for every held-out row."""
        pairs = zip(self.distributions, self.splits, strict=True)
        found = [read(each, self.sample.y[split.test]) for each, split in pairs]
        shapes = [(len(split.test), self.y.shape[1]) for split in self.splits]
        return np.concatenate(list(map(np.broadcast_to, found, shapes)))


def trials(learner: Learner, sample: Sample, folds: list[Split]) -> Iterator[Trial]:
    def trial(split: Split, fitted: tuple[Sample, Fit]) -> Trial:
        (train, fit), test = fitted, sample.take(split.test)
        return Trial(fit, test, fit.model.scaler(test), lambda: train, learner, train.y.mean(0))

    return map(trial, folds, learner.fit_all(sample.take(split.train) for split in folds))


def validate(
    learner: Learner,
    sample: Sample,
    folds: list[Split],
    seed: int,
    progress: Progress,
    also: Sequence[Callable[[Trial], None]] = (),
) -> Validation:
    """`also` sees each fold's fit, so that other analyses need not repeat it."""
    predicted, distributions, faults = [], [], set[str]()
    for found in trials(learner, sample, folds):
        predicted.append(found.predicted)
        faults.update(found.fit.model.faults)
        if not sample.classes:
            model = with_intervals(learner, found.training, found.fit, seed)[0]
            distribution = model.distribution(found.z)
            assert distribution is not None
            distributions.append(distribution)
        for use in also:
            use(found)
        del found  # two copies of the table, which the next fold has no need of
        progress(len(predicted), len(folds))
    held = _pooled(sample, folds, np.concatenate(predicted))
    return Validation(sample, folds, held, distributions, frozenset(faults))


def _pooled(sample: Sample, folds: list[Split], predicted: Floats) -> HeldOut:
    """Where folds differ in their class shares, each fold's chances move to the overall ones.

    Leaving out a row lowers its class's share in training, so that noise would otherwise seem
    to predict the opposite class.
    """
    held = HeldOut.by_fold(sample, folds, predicted)
    forward = any(len(split.excluded) > len(split.test) for split in folds)
    shares = np.broadcast_to(sample.y.mean(0), predicted.shape)
    uneven = (
        np.any(
            np.abs(sample.y[s.test].mean(0) - shares[0]) > _EVEN * np.minimum(shares, 1 - shares)[0]
        )
        for s in folds
    )
    if not sample.classes or forward or not any(uneven):
        return held
    moved = predicted * shares / held.baseline
    if sample.classes == 2:
        total = moved + (1 - predicted) * (1 - shares) / (1 - held.baseline)
    else:
        total = moved.sum(1, keepdims=True)
    return HeldOut(held.rows, moved / total, shares)


def p_values(
    learner: Learner,
    found: Validation,
    plan: Plan,
    permutations: int,
    rng: Generator,
    progress: Progress,
) -> Floats:
    """(count + 1) / (permutations + 1), counting shuffled targets that are predicted as well.

    Shuffled number targets are fitted as further outputs, so they share a fold's decomposition.
    Shuffled classes are split afresh, to keep the folds stratified.
    """
    sample, outputs = found.sample, found.y.shape[1]
    observed, count = found.held.skill(sample).mean(0), np.zeros(outputs)
    together = learner.shares_work and not sample.classes
    budget = max(1 << 18, sample.x.size // 4)
    for part in chunks(permutations, sample.y.size, budget if together else 1):
        orders = shuffles(sample, part.stop - part.start, rng)
        shuffled = sample.with_y(sample.y[orders.T].reshape(len(sample), -1))
        folds = found.splits
        if sample.classes:
            folds = [s for s in splits(shuffled, plan, rng) if shuffled.has_classes_in(s.train)]
        if not folds:  # no model can be fitted to this shuffle, which is counted against us
            count += 1
            continue
        predicted = np.concatenate([each.predicted for each in trials(learner, shuffled, folds)])
        null = _pooled(shuffled, folds, predicted).skill(shuffled).mean(0)
        count += (~(null.reshape(-1, outputs) < observed - 1e-12)).sum(0)
        progress(part.stop, permutations)
    return (count + 1) / (permutations + 1)
