"""Fits on both halves of a sample, many splits at a time."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from service.stats.arrays import Bools, Floats, Ints, chunks, ratio
from service.stats.lazy import lazy
from service.stats.learner import Learner
from service.stats.products import gram, grams_of
from service.stats.refits import described
from service.stats.sample import Sample
from service.stats.spectrum import Implied, Spectrum

_MOST_SPLITS = 25
_LEAST_VARIANCE = 1e-4
"""Of a column in a half, where the whole's is 1. Below it, subtraction would lose digits."""


class _NeedsRefit(Exception):
    pass


class Halves:
    """A kind that only shrinks along the spectrum needs no copy of a half, just its products."""

    def __init__(self, learner: Learner, sample: Sample, z: Floats) -> None:
        self.learner, self.sample, self.z = learner, sample, z
        self.has_shortcut = _has_shortcut(learner, sample)
        self.is_tall = _is_tall(learner, sample)
        self.gram = gram(z) if self.has_shortcut and self.is_tall else None

    @property
    def at_once(self) -> int:
        """How many splits to give a call."""
        n, p, outputs = self.sample.shape
        cells = 2 * max(n * outputs, 3 * p * outputs, 0 if self.gram is None else p * p)
        return int(np.clip(np.clip(n * p // 6, 1 << 20, 1 << 22) // cells, 1, _MOST_SPLITS))

    def __call__(self, first: Bools, y: Floats) -> Floats:
        """(splits, 2, 3, p, outputs), from (splits, n) halves and (splits, n, outputs) targets."""
        inside = np.stack([first, ~first], axis=1).reshape(2 * len(first), -1)
        found = None
        if self.has_shortcut:
            with suppress(_NeedsRefit):
                found = _Shortcut(self, inside, y).described()
        if found is None:
            parts = (
                self.sample.with_y(y[k // 2]).take(np.flatnonzero(rows))
                for k, rows in enumerate(inside)
            )
            found = np.array(list(described(self.learner, parts)))
        return found.reshape(len(first), 2, *found.shape[1:])


class _Shortcut:
    """Arrays are (halves, p, ...), in which a half's own SD is relative to the whole's."""

    def __init__(self, whole: Halves, inside: Bools, y: Floats) -> None:
        self.whole, self.z, self.inside, self.y = whole, whole.z, inside, y
        self.member = inside.astype(float)
        self.sizes = self.member.sum(1, keepdims=True)
        self.means = self.member @ self.z / self.sizes

    def described(self) -> Floats:
        member = self.member.reshape(len(self.y), 2, 1, -1)
        y = self.y.transpose(0, 2, 1)[:, None]
        means = np.vecdot(y, member)[..., None] / self.sizes.reshape(-1, 2, 1, 1)
        centred = np.subtract(y, means, order="C")
        centred *= member
        centred = centred.reshape(len(self.inside), -1, len(self.z))
        reach = self._against(centred)
        weights, products = self._wide() if self.whole.gram is None else self._tall(reach)
        pattern = ratio(products, (products * weights).sum(1, keepdims=True))
        spread = np.sqrt(np.vecdot(centred, centred) * self.sizes)[:, None]
        return np.stack([weights, pattern, ratio(reach, spread)], axis=1)

    def _against(self, values: Floats) -> Floats:
        """Each half's standardised columns times (halves, outputs, n) values that sum to 0."""
        found = (values.reshape(-1, len(self.z)) @ self.z).reshape(*values.shape[:2], -1)
        return found.transpose(0, 2, 1) * self.inverse_sd[:, :, None]

    @lazy
    def _grams(self) -> Floats:
        """Centred. One half's cross-products are the total less the other's."""
        assert self.whole.gram is not None
        first = grams_of(self.z, self.inside[::2])
        grams: Floats = (-self.sizes * self.means)[:, :, None] * self.means[:, None]
        grams[::2] += first
        grams[1::2] += np.subtract(self.whole.gram, first, out=first)
        return grams

    @lazy
    def inverse_sd(self) -> Floats:
        if self.whole.gram is not None:
            variance = self._grams.diagonal(0, 1, 2) / self.sizes
        else:
            blocks = (self.z[:, some] for some in chunks(self.z.shape[1], len(self.z), 1 << 17))
            squares = np.hstack([self.member @ (block * block) for block in blocks])
            variance = squares / self.sizes - self.means**2
        small = variance < _LEAST_VARIANCE
        for half in np.flatnonzero(small.any(1)):
            rows = self.whole.sample.x[np.ix_(self.inside[half], small[half])]
            if (rows != rows[0]).any():
                raise _NeedsRefit
        return ratio(1.0, np.sqrt(np.where(small, 0, variance)), 0.0)

    def _tall(self, reach: Floats) -> tuple[Floats, Floats]:
        """The weights, and each standardised column times their scores."""
        grams, scale = self._grams, self.inverse_sd[:, :, None]
        if penalty := self.whole.learner.ridge_penalty():
            # A penalty on standardised weights is penalty * variance on these columns.
            sd = ratio(1.0, scale, 0.0)
            added = np.where(sd > 0, penalty * sd**2, 1.0)
            np.einsum("hjj->hj", grams)[:] += added[:, :, 0]
            weights = np.linalg.solve(grams, reach * sd) * sd
            return weights, reach - penalty * weights
        grams *= scale * scale.transpose(0, 2, 1)
        weights = np.empty_like(reach)
        for half, eigen in enumerate(zip(*np.linalg.eigh(grams), strict=True)):
            rows = np.flatnonzero(self.inside[half])
            spectrum = self._spectrum(half, rows, eigen)
            projection = (spectrum.v / spectrum.roots).T @ reach[half]
            own = self._targets(half, rows)
            weights[half] = spectrum.v @ self._shrunk(half, spectrum, own, projection)
        return weights, grams @ weights

    def _wide(self) -> tuple[Floats, Floats]:
        """The same, from each half's products of row with row."""
        duals, scores = np.zeros((2, len(self.inside), self.y.shape[2], len(self.z)))
        for half, scale in enumerate(self.inverse_sd):
            rows = np.flatnonzero(self.inside[half])
            kernel = np.zeros((len(rows), len(rows)))
            for some in chunks(len(scale), len(rows)):
                block = self.z[rows, some]
                block *= scale[some]
                kernel += block @ block.T
            kernel -= kernel.mean(0)
            kernel -= kernel.mean(1, keepdims=True)
            spectrum = self._spectrum(half, rows, np.linalg.eigh(kernel), wide=True)
            own = self._targets(half, rows)
            shrunk = self._shrunk(half, spectrum, own, spectrum.project(own.y - own.y.mean(0))).T
            duals[half][:, rows] = (shrunk / spectrum.roots) @ spectrum.u.T
            scores[half][:, rows] = (shrunk * spectrum.roots) @ spectrum.u.T
        return self._against(duals), self._against(scores)

    def _spectrum(
        self, half: int, rows: Ints, eigen: tuple[Floats, Floats], wide: bool = False
    ) -> Spectrum:
        def design() -> Floats:
            z = self.z.take(rows, axis=0)
            z -= self.means[half]
            z *= self.inverse_sd[half]
            return z

        return Implied(eigen, wide, (len(rows), self.z.shape[1]), design)

    def _targets(self, half: int, rows: Ints) -> Sample:
        """The half without its features."""
        return replace(self.whole.sample, x=self.z[:, :0], y=self.y[half // 2]).take(rows)

    def _shrunk(self, half: int, spectrum: Spectrum, own: Sample, projection: Floats) -> Floats:
        """The weights' coordinates along the spectrum."""
        varying = int(np.count_nonzero(self.inverse_sd[half]))
        gains = self.whole.learner.gains(spectrum, own, projection, varying)
        if gains is None:
            raise _NeedsRefit
        return gains * projection


def half_seconds(learner: Learner, sample: Sample) -> float:
    """A rough cost of one half."""
    n, p, outputs = sample.shape
    if not _has_shortcut(learner, sample):
        return learner.seconds(n // 2 + 1, p, outputs)
    if _is_tall(learner, sample) and learner.ridge_penalty():
        return 4e-5 + n * p * (1e-9 + p * 1e-11) + p**3 * 2e-11
    return learner.seconds(n // 2 + 1, p, outputs) / 2


def _has_shortcut(learner: Learner, sample: Sample) -> bool:
    """Confounds and missing values must be dealt with afresh in each half."""
    return (
        learner.only_shrinks(sample) and sample.confounds is None and not np.isnan(sample.x.sum())
    )


def _is_tall(learner: Learner, sample: Sample) -> bool:
    """A p x p matrix is the cheaper one. A known penalty needs only to solve with it."""
    n, p, _ = sample.shape
    return p <= (n if learner.ridge_penalty() else n // 2)
