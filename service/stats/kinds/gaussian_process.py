"""Gaussian process regression as a model kind. The mathematics is in `stats.gp`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from service.stats import threads
from service.stats.arrays import Ints, some_of
from service.stats.gp import process
from service.stats.gp.kernel import Kernel
from service.stats.gp.task import method_for
from service.stats.learner import Fit, HeldOut, Learner
from service.stats.model import Model
from service.stats.repeats import independent_rows
from service.stats.sample import Sample
from service.stats.scaler import standardise

_ENOUGH_GROUPS = 30
"""To learn the kernel from one row of each."""
_ENOUGH_ROWS = 200
"""To learn the kernel of a single column."""
_SHARED_ROWS = 500
"""A fit on fewer is so much Python that a second thread gains little."""


@dataclass(frozen=True)
class GaussianProcess(Learner):
    kernel: Kernel
    noise_sd: float | None = None
    seed: int = 0
    starts: tuple[process.Process, ...] = ()
    """An earlier fit for each output."""
    keep_starts: bool = False
    most_learned: int | None = None
    """The kernel is learned on at most so many rows."""
    means_only: bool = False
    """Its fits give no intervals, as those of `warm` and `alone` are asked for none."""

    counts_rows = True
    has_distribution = True

    def fit(self, sample: Sample) -> Fit:
        rows, repeats = independent_rows(sample)
        scaler, z = standardise(rows)
        # Repeats of a subject lie close together, which would pass for a lack of noise.
        learn_on = (
            rows.one_row_each()
            if rows.groups is not None and rows.unit_count >= _ENOUGH_GROUPS
            else None
        )
        if self.most_learned is not None:
            every = np.arange(len(z)) if learn_on is None else learn_on
            learn_on = every[some_of(len(every), self.most_learned)]
        processes = []
        for k, y in enumerate(rows.y.T):
            kernel, noise_sd = self.kernel, self.noise_sd
            start = self.starts[k] if self.starts else None
            if start is not None and self.keep_starts:
                kernel, noise_sd, start = start.kernel, start.noise_sd, None
            processes.append(
                process.fit(
                    z,
                    y,
                    kernel,
                    noise_sd,
                    feature_sd=scaler.sd,
                    learn_on=learn_on,
                    start=start,
                    seed=self.seed,
                    means_only=self.means_only,
                )
            )

        def held_out() -> HeldOut:
            pairs = zip(processes, rows.y.T, strict=True)
            errors = [found.held_out(sample.units, z, y)[0] for found, y in pairs]
            return HeldOut.by_unit(sample, sample.y - np.column_stack(errors))

        faults = {
            "not_converged": not all(found.converged for found in processes),
            "parameter_at_bound": any(found.at_bound for found in processes),
        }
        model = Model(
            scaler,
            rows.y.mean(0),
            processes=tuple(processes),
            effective_parameters=np.array([found.effective_parameters for found in processes]),
            repeats=repeats,
            faults=tuple(code for code, raised in faults.items() if raised),
        )
        plain = sample.groups is None and sample.confounds is None
        return Fit(model, z if rows is sample else None, held_out if plain else None)

    def fit_all(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Fit]]:
        samples = iter(samples)
        if (first := next(samples, None)) is None:
            return iter(())
        (n, p), samples = first.x.shape, chain([first], samples)
        rows = min(first.unit_count, self.most_learned or n)
        if rows < _SHARED_ROWS or method_for(n, p, self.kernel) != "exact":
            return super().fit_all(samples)
        cells = n * (3 * n // 2 + 8 * p)  # a covariance, the distances, and its rows
        return threads.mapped(lambda each: (each, self.fit(each)), samples, cells)

    def seconds(self, n: int, p: int, outputs: int) -> float:
        whole = process.cost(n, p, self.kernel)
        if self.most_learned is not None:  # of one column, where an RBF kernel needs no factor
            learning = process.cost(min(n, self.most_learned), p, self.kernel)
            share = 1 / 3 if self.kernel.type == "rbf" else 1
            return outputs * share * (learning + whole / 8 * share)
        return outputs * whole / (8 if self.keep_starts else 1)

    def fewest_rows(self, p: int) -> int:
        return 4

    def overfits(self, sample: Sample) -> bool:
        few_groups = sample.groups is not None and sample.unit_count < _ENOUGH_GROUPS
        return few_groups or process.overfits(sample.unit_count, sample.x.shape[1], self.kernel)

    def frozen(self, model: Model) -> Learner:
        return replace(self, starts=model.processes, keep_starts=True)

    def warm(self, model: Model, sample: Sample) -> Learner:
        if self.overfits(sample):  # the start would carry the other rows over
            return replace(self, means_only=True)
        return replace(self, starts=model.processes, means_only=True)

    def alone(self) -> Learner:
        return replace(self, most_learned=_ENOUGH_ROWS, means_only=True)

    def restrict(self, sample: Sample, columns: Ints) -> Sample:
        """The kernel names columns by their place, so the others stay, as constants."""
        x = np.zeros_like(sample.x)
        x[:, columns] = sample.x[:, columns]
        return replace(sample, x=x)
