"""Folds, halves, bootstrap draws and shuffles. Each keeps a unit's rows together."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from service.errors import Invalid
from service.stats.arrays import Bools, Ints, means_by, sums_by
from service.stats.sample import Sample


@dataclass(frozen=True)
class Plan:
    scheme: str = "kfold"
    folds: int = 5
    repeats: int = 1
    shuffle: bool = True


@dataclass(frozen=True)
class Split:
    test: Ints
    excluded: Ints
    """The rows that are not trained on: `test`, and more in a forward split."""
    size: int
    repeat: int = 0

    @property
    def train(self) -> Ints:
        kept = np.ones(self.size, bool)
        kept[self.excluded] = False
        return kept.nonzero()[0]


def splits(sample: Sample, plan: Plan, rng: Generator) -> list[Split]:
    """Cross-validation splits; fewer than planned where there are fewer units than folds."""
    if plan.scheme == "forward":
        return _forward(sample, plan.folds)
    count = sample.unit_count
    folds = split_count(sample, plan) // plan.repeats
    found = []
    for repeat in range(plan.repeats):
        if folds == count:
            fold = np.arange(count)
        else:
            order = rng.permutation(count) if plan.shuffle else np.arange(count)
            fold = _assign(order, _strata(sample, plan.scheme, folds), folds)
        found += [
            Split(test, test, len(sample), repeat) for test in rows_by_unit(fold[sample.units])
        ]
    return found


def split_count(sample: Sample, plan: Plan) -> int:
    count = sample.unit_count
    return count if plan.scheme.startswith("leave_one") else min(plan.folds, count) * plan.repeats


def overlap(folds: list[Split]) -> float:
    """Rows tested over rows trained on, which sets how far the folds' scores move together."""
    return sum(len(f.test) for f in folds) / sum(f.size - len(f.excluded) for f in folds)


def halves(sample: Sample, count: int, rng: Generator) -> Bools:
    """(count, n): whether each row is in the first of two disjoint halves."""
    strata = _strata(sample, "kfold", 2)
    dealt, members = _assign(np.arange(len(strata)), strata, 2) == 0, rows_by_unit(strata)
    first = np.tile(dealt[np.concatenate(members)], (count, 1))
    for part in np.split(first, np.cumsum([len(each) for each in members[:-1]], dtype=int), axis=1):
        rng.permuted(part, axis=1, out=part)
    if len(members) == 1 and sample.groups is None:
        return first
    return first.take(np.concatenate(members).argsort()[sample.units], axis=1)


def bootstrap_counts(sample: Sample, rng: Generator) -> Ints:
    """How many times each unit is drawn. Classes keep their sizes."""
    strata = _strata(sample, "kfold", 2)
    drawn = [rng.choice(members, len(members)) for members in rows_by_unit(strata)]
    return np.bincount(np.concatenate(drawn), minlength=len(strata))


def shuffles(sample: Sample, count: int, rng: Generator) -> Ints:
    """(count, n) rows to take the target from, so that only its link to the features breaks.

    Each group takes another's targets in a random order: some of them, or some twice, where the
    two differ in size.
    """
    if sample.groups is None:
        return rng.permuted(np.tile(np.arange(len(sample)), (count, 1)), axis=1)
    sizes = np.bincount(sample.groups)
    starts = np.cumsum(sizes) - sizes
    donors = rng.permuted(np.tile(np.arange(len(sizes)), (count, 1)), axis=1)[:, sample.groups]
    places = np.argsort(np.argsort(sample.groups, kind="stable")) - starts[sample.groups]
    mixed = (sample.groups + rng.random(donors.shape) / 2).argsort()
    return np.take_along_axis(mixed, starts[donors] + places % sizes[donors], axis=1)


def rows_by_unit(units: Ints) -> list[Ints]:
    """The rows of each unit that has any."""
    parts = np.split(np.argsort(units, kind="stable"), np.cumsum(np.bincount(units))[:-1])
    return [rows for rows in parts if len(rows)]


def rows_by_size(units: Ints) -> list[Ints]:
    """For each size of unit, a (units, size) array of their rows."""
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.flatnonzero(np.bincount(sizes))]


def _strata(sample: Sample, scheme: str, folds: int) -> Ints:
    """Each unit's stratum: the rarest class that it holds, or a band of the target."""
    if sample.classes:
        # Numbered as they appear, so that the classes' names have no say in the folds.
        present, first = np.unique(sample.labels, return_index=True)
        members = sample.labels[:, None] == present[first.argsort()]
        holds = members if sample.groups is None else sums_by(sample.groups, members * 1.0) > 0
        rarest: Ints = np.where(holds, holds.sum(0), np.inf).argmin(1)
        return rarest
    if scheme == "stratified":
        return means_by(sample.units, sample.y)[:, 0].argsort().argsort() // folds
    return np.zeros(sample.unit_count, dtype=np.intp)


def _assign(order: Ints, strata: Ints, folds: int) -> Ints:
    """Each unit's fold: consecutive blocks of `order` within a stratum, as even as can be."""
    order = order[np.argsort(strata[order], kind="stable")]
    dealt = np.arange(len(order)) % folds
    fold = np.empty(len(order), dtype=np.intp)
    fold[order] = np.sort(strata[order] * folds + dealt) % folds
    return fold


def _forward(sample: Sample, folds: int) -> list[Split]:
    """Each span of time is predicted from earlier rows of other units. Ties stay together."""
    n = len(sample)
    time = np.arange(n) if sample.time is None else sample.time
    span = np.searchsorted(np.sort(time), time) * (folds + 1) // n
    found = []
    for current in np.unique(span)[1:]:
        test = np.flatnonzero(span == current)
        excluded = np.flatnonzero((span >= current) | np.isin(sample.units, sample.units[test]))
        if n - len(excluded) >= 2:
            found.append(Split(test, excluded, n))
    if not found:
        raise Invalid(
            "too_few_rows",
            "No forward split has earlier rows to train on. `order_by` needs several values, and "
            "a group that is predicted is left out of training: send `group: false` to predict "
            "the same subjects at later times.",
        )
    return found
