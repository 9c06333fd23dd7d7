"""A model's weights, patterns and target correlations, refitted on parts of its sample.

Each function gives them stacked in that order, as (..., 3, p, outputs).
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Bools, Floats, Ints, ratio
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


class Halves:
    """Fits on both halves of a sample, in closed form where the learner allows."""

    def __init__(self, learner: Learner, sample: Sample, z: Floats) -> None:
        self.learner, self.sample, self.z = learner, sample, z
        self.penalty = learner.ridge_penalty() if has_shortcut(learner, sample) else None
        if self.penalty is not None:
            self.gram = z.T @ z

    def __call__(self, first: Bools, y: Floats) -> Floats:
        """(splits, 2, 3, p, outputs), from (splits, n) halves and (splits, n, outputs) targets."""
        if self.penalty is not None:
            return self._ridge(first, y, self.penalty)
        parts = (
            self.sample.with_y(target).take(np.flatnonzero(rows))
            for inside, target in zip(first, y, strict=True)
            for rows in (inside, ~inside)
        )
        found = np.array(list(described(self.learner, parts)))
        return found.reshape(len(first), 2, *found.shape[1:])

    def _ridge(self, first: Bools, y: Floats, penalty: float) -> Floats:
        """One half's cross-products are the total less the other's.

        A penalty on a half's own standardised weights is penalty * variance on these columns.
        """
        z, (splits, p) = self.z, (len(first), self.z.shape[1])
        member = np.stack([first, ~first], axis=1).astype(float)
        sizes = member.sum(2, keepdims=True)
        means = (member.reshape(2 * splits, -1) @ z).reshape(splits, 2, p) / sizes
        centred = member[..., None] * (y[:, None] - (member @ y / sizes)[:, :, None])
        reach = np.moveaxis(np.tensordot(z, centred, (0, 2)), 0, 2)
        weights, variance = np.empty_like(reach), np.empty_like(means)
        for split, inside in enumerate(first):
            rows = z[inside]
            own = rows.T @ rows
            for half, gram in enumerate((own, self.gram - own)):
                mean, size = means[split, half], sizes[split, half, 0]
                gram -= (size * mean)[:, None] * mean
                diagonal = gram.ravel()[:: p + 1]
                varies = diagonal > 1e-11 * size
                variance[split, half] = diagonal * varies / size
                diagonal += np.where(varies, penalty * variance[split, half], 1.0)
                weights[split, half] = lapack.dposv(gram.T, reach[split, half], overwrite_a=True)[1]
        sd = np.sqrt(variance)[..., None]
        products = reach - penalty * variance[..., None] * weights
        pattern = ratio(ratio(products, sd, 0.0), (products * weights).sum(2, keepdims=True))
        spread = np.sqrt((centred**2).sum(2) * sizes)[:, :, None]
        return np.stack([weights * sd, pattern, ratio(ratio(reach, sd, 0.0), spread)], axis=2)


def half_seconds(learner: Learner, sample: Sample) -> float:
    """A rough cost of one half."""
    n, p, outputs = sample.shape
    if has_shortcut(learner, sample):
        return 4e-5 + n * p * (2e-9 + p * 2e-11) + p**3 * 2e-11
    return learner.seconds(n // 2 + 1, p, outputs)


def has_shortcut(learner: Learner, sample: Sample) -> bool:
    """A fixed ridge penalty, neither so light nor so heavy that the algebra would lose digits."""
    n, p = sample.x.shape
    return (
        1e-9 * n * p <= (learner.ridge_penalty() or 0.0) <= 1e6 * n
        and p <= n
        and sample.confounds is None
        and not np.isnan(sample.x.sum())
    )
