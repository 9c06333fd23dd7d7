"""The small interface that a model kind offers to resampling."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar

import numpy as np

from service.errors import Invalid
from service.stats.arrays import Floats, Ints, ratio, sums_by
from service.stats.metrics import fitting_loss, skill
from service.stats.model import Model
from service.stats.posterior import Posterior
from service.stats.products import SHARED_CELLS
from service.stats.sample import Sample
from service.stats.spectrum import Spectrum
from service.stats.splits import Plan, Split, splits
from service.stats.threads import mapped

_SHARED_FIT = 4e6


@dataclass(frozen=True)
class HeldOut:
    """Predictions for rows by models that never saw their unit."""

    rows: Ints
    predicted: Floats
    baseline: Floats
    """The mean target of the rows that those models did see."""
    freedom: Floats | None = None
    """If known: the degrees of freedom of each output's errors, then a number that is ample."""

    def skill(self, sample: Sample) -> Floats:
        """Terms of the share of the baseline's loss that the predictions remove."""
        y, guesses = sample.y[self.rows], (self.predicted, self.baseline)
        return skill(*(fitting_loss(y, guess, sample.classes) for guess in guesses))

    @staticmethod
    def by_unit(sample: Sample, predicted: Floats) -> "HeldOut":
        """From predictions with one unit left out at a time."""
        own, count = sample.y, np.ones(len(sample))
        if sample.groups is not None:
            own = sums_by(sample.groups, sample.y)[sample.groups]
            count = np.bincount(sample.groups)[sample.groups].astype(float)
        baseline = (sample.y.sum(0) - own) / (len(sample) - count)[:, None]
        return HeldOut(np.arange(len(sample)), predicted, baseline)

    @staticmethod
    def by_fold(sample: Sample, folds: list[Split], predicted: Floats) -> "HeldOut":
        """From the predictions for each split's test rows, one split after another."""
        means = [sample.y[fold.train].mean(0) for fold in folds]
        baseline = np.repeat(means, [len(fold.test) for fold in folds], axis=0)
        return HeldOut(np.concatenate([fold.test for fold in folds]), predicted, baseline)


@dataclass(frozen=True)
class Fit:
    """A model that predicts means, and the shortcuts that its kind offers for the rest."""

    model: Model
    z: Floats | None = None
    """The sample's standardised rows, where the fit used them as they are."""
    held_out: Callable[[], HeldOut] | None = None
    posterior: Callable[[], Posterior] | None = None
    ridge: tuple[Spectrum, Floats] | None = None
    """The spectrum and U'y, where the frozen model is a ridge regression on them."""

    def standardised(self, sample: Sample) -> Floats:
        return self.model.scaler(sample) if self.z is None else self.z


class Learner(ABC):
    """A model kind with its options."""

    counts_rows: ClassVar[bool] = False
    """It reads each row as fresh evidence of the noise, so copies of a row mislead it."""
    has_distribution: ClassVar[bool] = False
    shares_work: ClassVar[bool] = False
    """Its outputs share one decomposition, so that one more costs little."""

    @abstractmethod
    def fit(self, sample: Sample) -> Fit: ...

    def fit_all(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Fit]]:
        """Each sample with its `fit`, in order. A kind may read ahead, and solve many at once."""
        samples = iter(samples)
        if (first := next(samples, None)) is None:
            return iter(())
        # Small fits would only wait for the interpreter's lock, and large ones share the cores.
        n, p, _ = first.shape
        shared = self.shares_work and n * p * min(n, p) > _SHARED_FIT and n * p < SHARED_CELLS
        samples = chain(iter([first]), samples)  # unlike a list, its iterator lets go of it
        return (mapped if shared else map)(lambda sample: (sample, self.fit(sample)), samples)

    @abstractmethod
    def seconds(self, n: int, p: int, outputs: int) -> float:
        """A rough cost of one fit."""

    def fewest_rows(self, p: int) -> int:
        return 3

    def overfits(self, sample: Sample) -> bool:
        """It tunes so much that only rows held out from the tuning too show its errors."""
        return False

    def frozen(self, model: Model) -> "Learner":
        """The learner with whatever it tunes fixed at this model's values."""
        return self

    def warm(self, model: Model, sample: Sample) -> "Learner":
        """The learner, starting its search from this model of that sample. It gives means only."""
        return self

    def alone(self) -> "Learner":
        """The learner for a single column, where tuning gains nothing. It gives means only."""
        return self

    def ridge_penalty(self) -> float | None:
        """The penalty, if a fit is no more than a ridge regression at a known one."""
        return None

    def only_shrinks(self, sample: Sample) -> bool:
        """On parts of this sample its weights are V (`gains` * U'y), which `gains` can tell."""
        return False

    def gains(
        self, spectrum: Spectrum, sample: Sample, projection: Floats, varying: int
    ) -> Floats | None:
        """(rank, outputs), from the spectrum and the targets alone; None if that takes a fit.

        `varying` is how many of the columns are not constant.
        """
        return None

    def fit_each(self, z: Floats, sample: Sample) -> tuple[Floats, Floats] | None:
        """(columns, outputs) slopes and intercepts of a fit on each column, if all come at once."""
        if (penalty := self.ridge_penalty()) is None:
            return None
        mean, centre = sample.y.mean(0), z.mean(0)[:, None]
        slopes = ratio(z.T @ (sample.y - mean), len(z) * z.var(0)[:, None] + penalty, 0.0)
        return slopes, mean - centre * slopes

    def restrict(self, sample: Sample, columns: Ints) -> Sample:
        """The sample with only these columns to learn from."""
        references = sample.references
        if references is not None:
            references = np.flatnonzero(np.isin(columns, references))
        return replace(sample, x=sample.x[:, columns], references=references)


def inner_splits(sample: Sample, plan: Plan, seed: int) -> list[Split]:
    """Splits for tuning or calibrating, without those that leave too little to learn from."""
    if sample.unit_count < 2:
        sample = replace(sample, groups=None)
    found = splits(sample, plan, np.random.default_rng(seed))
    if sample.classes:
        found = [split for split in found if sample.has_classes_in(split.train)]
    if found:
        return found
    if sample.groups is not None:
        return inner_splits(replace(sample, groups=None), plan, seed)
    raise Invalid("too_few_rows", "The classes have too few rows to be split into folds.")
