"""How much weights and patterns move from one sample to another.

Arrays follow `refits`: (3, p, outputs) for weights, patterns and target correlations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from service.stats.arrays import Bools, Floats, Progress, chunks, correlation, ratio
from service.stats.halves import Halves
from service.stats.learner import Learner
from service.stats.refits import CORRELATIONS, PATTERNS, WEIGHTS, on_draws
from service.stats.sample import Sample
from service.stats.splits import bootstrap_counts, shuffles
from service.stats.threads import mapped

MEASURES = ("correlation", "icc", "sign_flips", "top_overlap")
SHUFFLED_SPLITS = 50


@dataclass(frozen=True)
class Spread:
    estimate: Floats
    se: Floats
    sign_agreement: Floats
    units: int

    def interval(self, level: float) -> tuple[Floats, Floats]:
        reach = self.se * special.stdtrit(self.units - 1, (1 + level) / 2)
        return self.estimate - reach, self.estimate + reach

    def is_stable(self, level: float) -> Bools:
        return self.sign_agreement >= (1 + level) / 2 - 1e-12

    def directions(self, level: float, predicts: Bools) -> Floats:
        """+1, -1, or 0 for undetermined. A pattern also needs its target correlation's support."""
        lower, upper = self.interval(level)
        settled = self.is_stable(level) & ((lower > 0) | (upper < 0)) & predicts
        signs: Floats = np.where(settled, np.sign(self.estimate), 0.0)
        signs[PATTERNS] *= signs[PATTERNS] == signs[CORRELATIONS]
        return signs

    def unstable_share(self, level: float) -> Floats:
        """Of each output's squared weights, the share on features whose sign is not stable."""
        squares = self.estimate[WEIGHTS] ** 2
        return ratio((squares * ~self.is_stable(level)[WEIGHTS]).sum(0), squares.sum(0))


@dataclass(frozen=True)
class SplitHalf:
    spread: Spread
    agreement: Floats
    """(splits, measures, 3, outputs)"""
    shuffled: Floats
    first_pair: Floats
    """(2, 3, p, outputs)"""


class _Compared(NamedTuple):
    """Of some splits. Measures have no outputs for a target that was not fitted."""

    tally: "_Tally"
    real: Floats
    shuffled: Floats
    first_pair: Floats


def split_half(
    fits: Halves, full: Floats, first: Bools, top: int, rng: Generator, progress: Progress
) -> SplitHalf:
    """Halves shrink more than the whole, so their spread is divided by their slope on it."""
    sample, count = fits.sample, len(first)
    controls = SHUFFLED_SPLITS if count == 1 else min(count, SHUFFLED_SPLITS)
    outputs, together = sample.y.shape[1], fits.learner.shares_work
    paired = min(controls, count) * together  # the shuffled target is one more right-hand side

    def pieces() -> Iterator[tuple[Bools, Floats | None, bool]]:
        """Splits, any shuffled targets, and whether the real target is fitted."""
        for some, mixed, real in (
            (first[:paired], True, True),
            (first[paired:], False, True),
            (first[np.arange(controls - paired) % count], True, False),
        ):
            for part in chunks(len(some), 1, fits.at_once):
                yield some[part], _shuffled(sample, some[part], rng) if mixed else None, real

    def compare(piece: tuple[Bools, Floats | None, bool]) -> _Compared:
        inside, shuffled, real = piece
        targets = [np.broadcast_to(sample.y, (len(inside), *sample.y.shape))] * real
        targets += [] if shuffled is None else [shuffled]
        both = fits(inside, np.concatenate(targets, axis=2))
        measures, own = agreement(both[:, 0], both[:, 1], top), outputs * real
        pairs, tally = both[..., :own], _Tally(full)
        if real:
            tally.add(pairs.reshape(-1, *full.shape), (pairs[:, 0] - pairs[:, 1]) / 2)
        return _Compared(tally, measures[..., :own], measures[..., own:], pairs[0].copy())

    tally, measured, shuffled, done = _Tally(full), list[Floats](), list[Floats](), 0
    for found in (mapped if fits.has_shortcut else map)(compare, pieces()):
        if not measured:
            first_pair = found.first_pair
        tally.merge(found.tally)
        for kept, measures in ((measured, found.real), (shuffled, found.shuffled)):
            kept += [measures] * bool(measures.size)
            done += len(measures) * bool(measures.size)
        progress(done, count + controls)
    se = ratio(np.sqrt(tally.mean_square()), tally.slope())
    spread = Spread(
        full, se if count > 1 else se * np.nan, tally.sign_agreement(), sample.unit_count
    )
    return SplitHalf(spread, np.concatenate(measured), np.concatenate(shuffled), first_pair)


def bootstrap(
    learner: Learner, sample: Sample, full: Floats, repeats: int, rng: Generator, progress: Progress
) -> Spread:
    """The draws' SD about their mean, corrected for the shrinkage that their repeats bring.

    A draw holds 63.2% of the units. In the limit of a wide table that is its slope on the full
    fit, and its SD is sqrt(0.632 * 0.368) = 0.482 of the true error; with no shrinkage both are 1.
    """
    tally = _Tally(full)
    draws = (bootstrap_counts(sample, rng) for _ in range(repeats))
    for done, drawn in enumerate(on_draws(learner, sample, draws)):
        tally.add(drawn[None], drawn[None] - full)
        progress(done + 1, repeats)
    variance = np.maximum(tally.mean_square() - (tally.mean() - full) ** 2, 0)
    units = sample.unit_count
    variance *= repeats / (repeats - 1) * units / (units - 1)
    se = np.sqrt(variance) / np.interp(tally.slope(), [0.632, 1], [0.482, 1])
    return Spread(full, se, tally.sign_agreement(), units)


def agreement(a: Floats, b: Floats, top: int) -> Floats:
    """(splits, measures, ...) between (splits, ..., p, outputs); NaN where a side is all zero."""
    a, b = (np.ascontiguousarray(each.swapaxes(-1, -2)) for each in (a, b))  # quicker to reduce
    p = a.shape[-1]
    between = (a + b).var(-1) / 2 * ratio(p, p - 1)
    within = np.vecdot(a - b, a - b) / (2 * p)
    sizes = np.abs(a), np.abs(b)
    measures = np.stack(
        [
            correlation(a, b, -1) if p > 2 else within * np.nan,
            ratio(between - within, between + within),
            (a * b < 0).sum(-1),
            (_strongest(sizes[0], top) & _strongest(sizes[1], top)).sum(-1) / min(top, p),
        ],
        axis=1,
    )
    defined = (sizes[0].sum(-1) > 0) & (sizes[1].sum(-1) > 0)
    return np.where(defined[:, None], measures, np.nan)


def _strongest(sizes: Floats, top: int) -> Bools:
    """Marks the `top` largest along the last axis, but never a zero. Ties go to the first."""
    place = max(sizes.shape[-1] - top, 0)
    least = np.partition(sizes, place)[..., place, None]
    marked: Bools = (sizes >= least) & (sizes > 0)
    if (marked.sum(-1) > top).any():
        ties = sizes == least
        marked &= ~ties | (ties.cumsum(-1) <= top - (sizes > least).sum(-1, keepdims=True))
    return marked


def _shuffled(sample: Sample, first: Bools, rng: Generator) -> Floats:
    """Classes are shuffled within each half, so that both halves keep all of them."""
    if not sample.classes:
        return sample.y[shuffles(sample, len(first), rng)]
    targets = np.empty((len(first), *sample.y.shape))
    for target, inside in zip(targets, first, strict=True):
        for rows in (np.flatnonzero(inside), np.flatnonzero(~inside)):
            half = sample.take(rows)
            order = shuffles(half, 1, rng)[0]
            target[rows] = half.y[
                order if half.has_classes_in(order) else rng.permutation(len(rows))
            ]
    return targets


class _Tally:
    """Running sums over refits, so that none has to be kept. A refit's NaN is passed over."""

    def __init__(self, full: Floats) -> None:
        self.full, self.refits = full, 0
        self.totals = np.zeros((5, *full.shape))
        self.sum, self.known, self.squares, self.deviations, self.same = self.totals

    def merge(self, other: "_Tally") -> None:
        self.refits += other.refits
        self.totals += other.totals

    def add(self, refits: Floats, deviations: Floats) -> None:
        self.refits += len(refits)
        self.sum += np.nansum(refits, axis=0)
        self.known += (~np.isnan(refits)).sum(0)
        self.same += (refits * np.sign(self.full) > 0).sum(0)
        self.squares += np.nansum(deviations**2, axis=0)
        self.deviations += (~np.isnan(deviations)).sum(0)

    def mean(self) -> Floats:
        return ratio(self.sum, self.known)

    def mean_square(self) -> Floats:
        return ratio(self.squares, self.deviations)

    def slope(self) -> Floats:
        """Of the mean refit on the full fit, through the origin."""
        slope = ratio((self.mean() * self.full).sum(1), (self.full**2).sum(1))
        return np.where(slope > 0, slope, np.nan)[:, None]

    def sign_agreement(self) -> Floats:
        return np.where(np.abs(self.full) > 0, self.same / self.refits, np.nan)
