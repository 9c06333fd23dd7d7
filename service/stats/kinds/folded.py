"""Many small problems side by side, so that one call of NumPy serves them all."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from service.stats.arrays import Floats, Ints, chunks
from service.stats.kinds.basis import Basis
from service.stats.lazy import lazy
from service.stats.products import gram
from service.stats.sample import Sample
from service.stats.scaler import standardise
from service.stats.splits import Split

Value = TypeVar("Value")

STACK_CELLS = 1 << 21
"""Enough that NumPy's calls are long, and few enough for the cache."""
_NARROW = 200
"""So many columns have cheap cross-products, however few the rows."""
_BATCH_CELLS = 1 << 24
_FEW_FOLDS = 10
_LEAST_VARIANCE = 0.05
"""A fold that keeps less of a column's variance is too unlike the whole to be derived from it."""


@dataclass(frozen=True)
class Task:
    """What one penalty is chosen for: one regression target, or all the classes."""

    sample: Sample
    z: Floats
    first: "Task | None" = None
    """An earlier target of the same rows, whose work on z this one shares."""

    @property
    def wide(self) -> bool:
        return self.sample.shape[1] > len(self.z)

    @property
    def very_wide(self) -> bool:
        """Its columns' cross-products would cost much more than its rows'."""
        return self.sample.shape[1] > max(len(self.z), _NARROW)

    @property
    def columns(self) -> int:
        """The most that a design of its rows has, with the ones."""
        return 1 + min(self.sample.shape[:2])

    @lazy
    def basis(self) -> Basis:
        return Basis(self.z) if self.first is None else self.first.basis

    @lazy
    def gram(self) -> Floats:
        return gram(self.z) if self.first is None else self.first.gram

    def whole(self) -> "Folded":
        """As a single fold that holds no row out."""
        none = np.empty(0, np.intp)
        return Folded(self, [Split(none, none, len(self.z))])


@dataclass(frozen=True)
class Folded:
    """A task with some of its folds, each of which is standardised by its own training rows."""

    task: Task
    splits: list[Split]

    @property
    def is_whole(self) -> bool:
        return not len(self.splits[0].excluded)

    @lazy
    def train(self) -> Floats:
        """(folds, n): 1 for the rows that are trained on, and 0 for the rest."""
        train = np.ones((len(self.splits), len(self.task.z)))
        for own, split in zip(train, self.splits, strict=True):
            own[split.excluded] = 0
        return train

    @lazy
    def moments(self) -> tuple[Floats, Floats] | None:
        """Each fold's (folds, p) means and variances of the task's z, if those are all that
        its own standardising would change. A constant column has variance 1."""
        sample, z = self.task.sample, self.task.z
        if self.is_whole:
            return np.zeros((1, z.shape[1])), np.ones((1, z.shape[1]))
        if sample.confounds is not None or np.isnan(sample.x.sum()):
            return None
        shares = self.train / self.train.sum(1, keepdims=True)
        means = shares @ z
        variances = sum(shares[:, part] @ z[part] ** 2 for part in chunks(*z.shape)) - means**2
        if variances.min() < _LEAST_VARIANCE:
            variances[:, ~z.any(0)] = 1
        return (means, variances) if variances.min() >= _LEAST_VARIANCE else None

    def folds(self) -> Iterator["Fold"]:
        task, moments = self.task, self.moments
        for k, split in enumerate(self.splits):
            rows = np.flatnonzero(self.train[k])
            if moments is None:
                scaler, ones = standardise(task.sample.take(rows))[0], np.ones(task.z.shape[1])
                yield Fold(task, split, rows, scaler(task.sample), 0 * ones, ones)
            else:
                yield Fold(task, split, rows, task.z, moments[0][k], moments[1][k] ** -0.5)

    def batches(self) -> list[list[Split]]:
        """The folds, in runs that can be held at once. A few may share the task's rows."""
        shared = len(self.splits) <= _FEW_FOLDS and self.moments is not None
        cells = fold_cells(self.task.sample) - shared * self.task.z.size
        parts = chunks(len(self.splits), cells, max(_BATCH_CELLS, 3 * self.task.z.size))
        return [self.splits[part] for part in parts]

    @property
    def layout(self) -> tuple[object, ...]:
        """Those that agree in this can be stacked."""
        task, (_, p, outputs) = self.task, self.task.sample.shape
        sizes = len(self.splits), outputs, p.bit_length()
        return sizes, task.wide, task.very_wide, self.moments is None


@dataclass(frozen=True)
class Fold:
    """Its standardised columns are (z - mean) * scale, where z may be the task's own."""

    task: Task
    split: Split
    rows: Ints
    """The training rows."""
    z: Floats
    mean: Floats
    scale: Floats

    @lazy
    def centred(self) -> Floats:
        """The training rows' one target."""
        y = self.task.sample.y[self.rows, 0]
        centred: Floats = y - y.sum() / len(y)
        return centred

    def columns(self, rows: Ints, which: Ints | slice = slice(None)) -> Floats:
        part = self.z[:, which][rows]
        part -= self.mean[which]
        part *= self.scale[which]
        return part

    def rotated(self) -> Floats:
        """Every row's coordinates along the training rows' principal axes, for a wide table."""
        kernel = np.zeros((len(self.z),) * 2)
        for part in chunks(self.z.shape[1], 1, max(1024, len(self.z))):
            kernel += gram(((self.z[:, part] - self.mean[part]) * self.scale[part]).T)
        values, vectors = np.linalg.eigh(kernel[self.rows][:, self.rows])
        kept = values > 1e-13 * values[-1]
        coordinates: Floats = kernel[:, self.rows] @ (vectors[:, kept] / np.sqrt(values[kept]))
        return coordinates

    def reach(self, residuals: Floats) -> Floats:
        """Each column's mean product with (..., training rows) that sum to zero."""
        spread = np.zeros((*residuals.shape[:-1], len(self.z)))
        spread[..., self.rows] = residuals / len(self.rows)
        return spread @ self.z * self.scale

    def gram(self) -> Floats:
        """The columns' correlations: the task's cross-products, less those of the rows left out."""
        if self.z is not self.task.z:
            return gram(self.z[self.rows]) / len(self.rows)
        out = self.z[self.split.excluded]
        own = (self.task.gram - gram(out)) / len(self.rows) - self.mean[:, None] * self.mean
        return own * (self.scale[:, None] * self.scale)


class Stack:
    """Tasks of one layout. Arrays start (tasks, folds), and are padded with zeros."""

    def __init__(self, members: Sequence[Folded]) -> None:
        self.members = members
        self.train = padded([each.train for each in members])[:, :, None]
        """(tasks, folds, 1, n)"""
        self.y = padded([each.task.sample.y.T for each in members])[:, None]
        """(tasks, 1, outputs, n)"""
        tests = [split.test for each in members for split in each.splits]
        sizes = np.reshape([len(test) for test in tests], (len(members), -1, 1))
        self.most_tested = int(sizes.max())
        self.counted = np.arange(self.most_tested) < sizes
        """(tasks, folds, m): whether each place holds a test row."""
        self.test: Ints = np.zeros(self.counted.shape, np.intp)
        self.test[self.counted] = np.concatenate(tests)

    def folds(self) -> Iterator[Fold]:
        return (fold for each in self.members for fold in each.folds())

    def held(self, values: Floats) -> Floats:
        """(tasks, folds, m, outputs) at the test rows, from (tasks, folds or 1, outputs, n)."""
        tasks, folds = (np.arange(size) for size in values.shape[:2])
        return values[tasks[:, None, None], folds[:, None], :, self.test]


def by_layout(folded: list[Folded], work: Callable[[Stack, Ints], list[Value]]) -> list[Value]:
    """Each one's answer from `work`, which is given a stack and its members' places."""
    places, found = defaultdict(list), dict[int, Value]()
    for place, each in enumerate(folded):
        places[each.layout].append(place)
    for alike in places.values():
        cells = fold_cells(folded[alike[0]].task.sample) * len(folded[alike[0]].splits)
        for part in chunks(len(alike), cells, 2 * STACK_CELLS):
            at = alike[part]
            found.update(zip(at, work(Stack([folded[k] for k in at]), np.array(at)), strict=True))
    return [found[place] for place in range(len(folded))]


def fold_cells(sample: Sample) -> int:
    """About what one fold may hold in memory. A tiny table still has its matrices."""
    n, p, outputs = sample.shape
    cells = max(n, min(p, _NARROW)) * p
    return cells * (1 if sample.classes else outputs) + 20 * n * outputs


def padded(arrays: Sequence[Floats]) -> Floats:
    """The arrays along a new first axis, with zeros after each one's end. One is not copied."""
    if len(arrays) == 1:
        return arrays[0][None]
    shapes = {each.shape for each in arrays}
    if len(shapes) == 1:
        return np.array(arrays)
    stack = np.zeros((len(arrays), *np.max(list(shapes), axis=0)))
    for place, each in zip(stack, arrays, strict=True):
        place[tuple(map(slice, each.shape))] = each
    return stack
