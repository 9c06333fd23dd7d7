"""The rows that a model is fitted on or applied to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from service.stats.arrays import Floats, Ints
from service.stats.products import taken


@dataclass(frozen=True)
class Blocks:
    """Sets of design columns that count as one feature: a category's levels, or a group."""

    columns: Ints
    """The columns of every block, one block after another."""
    bounds: Ints
    """(blocks + 1,) where each block starts in `columns`."""

    @staticmethod
    def of(members: list[Ints]) -> "Blocks":
        return Blocks(np.concatenate(members), np.cumsum([0, *map(len, members)]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, block: int) -> Ints:
        return self.columns[self.bounds[block] : self.bounds[block + 1]]

    @property
    def sizes(self) -> Ints:
        return np.diff(self.bounds)

    def part(self, which: slice) -> "Blocks":
        bounds = self.bounds[which.start : which.stop + 1]
        return Blocks(self.columns[bounds[0] : bounds[-1]], bounds - bounds[0])

    def total(self, values: Floats) -> Floats:
        """Sum within blocks, where the last axis of `values` follows `columns`."""
        if len(self.columns) == len(self):
            return values
        return np.add.reduceat(values, self.bounds[:-1], axis=-1)


@dataclass(frozen=True)
class Sample:
    x: Floats
    """(n, p) in raw units. NaN is imputed inside each fit."""
    y: Floats
    """(n, outputs). Two classes are one 0/1 column, and more are a 0/1 column each."""
    confounds: Floats | None = None
    groups: Ints | None = None
    """Codes from 0 in order of first appearance, or None where each row stands alone."""
    classes: int = 0
    time: Floats | None = None
    """What forward splits are ordered by."""
    references: Ints | None = None
    """The first column of each category that has a column for every level."""

    def __len__(self) -> int:
        return len(self.x)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Rows, columns and outputs."""
        return len(self.x), self.x.shape[1], self.y.shape[1]

    @cached_property
    def units(self) -> Ints:
        """Each row's independent unit: its group, or itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @cached_property
    def unit_count(self) -> int:
        return len(self) if self.groups is None else int(self.groups.max()) + 1

    @cached_property
    def labels(self) -> Ints:
        """Each row's class, from 0."""
        return self.y[:, 0].astype(np.intp) if self.classes == 2 else self.y.argmax(1)

    def has_classes_in(self, rows: Ints | slice = slice(None)) -> bool:
        """Whether every class is among those rows."""
        return not self.classes or bool(
            np.bincount(self.labels[rows], minlength=self.classes).all()
        )

    def take(self, rows: Ints) -> "Sample":
        return replace(
            self,
            x=taken(self.x, rows),
            y=self.y[rows],
            confounds=None if self.confounds is None else self.confounds[rows],
            groups=None if self.groups is None else as_groups(self.groups[rows]),
            time=None if self.time is None else self.time[rows],
        )

    def with_y(self, y: Floats) -> "Sample":
        return replace(self, y=y)

    def one_row_each(self) -> Ints:
        """A fixed random row of each unit: the first might always be the baseline visit."""
        if self.groups is None:
            return self.units
        order = np.random.default_rng(0).permutation(len(self))
        return order[np.unique(self.groups[order], return_index=True)[1]]


def as_groups(codes: Ints) -> Ints | None:
    """Renumber codes from 0 with no gaps, keeping their order; None if none repeats."""
    present = np.bincount(codes) > 0
    return None if present.sum() == len(codes) else (np.cumsum(present) - 1)[codes]
