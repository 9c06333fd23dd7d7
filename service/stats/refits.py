"""A model's weights, patterns and target correlations, refitted on parts of its sample.

Each function gives them stacked in that order, as (..., 3, p, outputs).
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.learner import Fit, Learner
from service.stats.patterns import patterns, target_correlations
from service.stats.sample import Sample, as_groups

WEIGHTS, PATTERNS, CORRELATIONS = range(3)


def describe(fit: Fit, sample: Sample) -> Floats:
    """A Gaussian process has NaN for weights."""
    z = fit.standardised(sample)
    pattern = patterns(z, fit.model.scores(z)).pattern
    weights = np.full_like(pattern, np.nan) if fit.model.weights is None else fit.model.weights
    return np.array([weights, pattern, target_correlations(z, sample.y)])


def described(learner: Learner, samples: Iterable[Sample]) -> Iterator[Floats]:
    return map(lambda fitted: describe(fitted[1], fitted[0]), learner.fit_all(samples))  # noqa: C417


def on_draws(learner: Learner, sample: Sample, draws: Iterable[Ints]) -> Iterator[Floats]:
    """On bootstrap draws, given how often each unit was drawn in each."""
    if not learner.counts_rows:
        yield from described(learner, (_drawn(sample, counts, apart=False) for counts in draws))
        return
    for counts in draws:
        # It learns the noise from distinct units; then each draw counts as a unit of its own.
        model = learner.fit(sample.take(np.flatnonzero(counts[sample.units]))).model
        yield from described(learner.frozen(model), [_drawn(sample, counts, apart=True)])


def _drawn(sample: Sample, counts: Ints, apart: bool) -> Sample:
    rows = np.repeat(np.arange(len(sample)), counts[sample.units])
    units = sample.units[rows]
    if apart:
        copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
        units = (np.cumsum(counts) - counts)[units] + copy
    return replace(sample.take(rows), groups=as_groups(units))
