"""Tuning for the kinds that are solved iteratively, from heavy penalties to light ones.

Samples are fitted in stacks, and a single fit is a stack of one.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import ClassVar

import numpy as np

from service.errors import Invalid
from service.stats.arrays import Bools, Floats, Ints
from service.stats.kinds.folded import (
    STACK_CELLS,
    Folded,
    Stack,
    Task,
    by_layout,
    fold_cells,
    padded,
)
from service.stats.kinds.penalised import Penalised
from service.stats.kinds.ranking import Ranking
from service.stats.learner import Fit, HeldOut, inner_splits
from service.stats.model import Link, Model
from service.stats.sample import Sample
from service.stats.scaler import standardise
from service.stats.splits import Plan, Split
from service.stats.threads import mapped


@dataclass(frozen=True)
class Solution:
    weights: Floats
    intercept: Floats
    effective_parameters: Floats
    converged: bool


@dataclass(frozen=True)
class _Choice:
    penalty: float
    splits: list[Split]
    scores: Floats
    """Held out, one split's after another."""


@dataclass(frozen=True)
class PathLearner(Penalised):
    uses_threads: ClassVar[bool] = False
    """Enough of its time is in calls that release the interpreter's lock."""

    @abstractmethod
    def grid(self, task: Task) -> Floats:
        """Penalties to try, heaviest first."""

    @abstractmethod
    def path(self, stack: Stack, penalties: Floats, wanted: Bools) -> Iterator[Floats]:
        """The test rows' (tasks, folds, m, outputs) scores at each row of (steps, tasks)
        penalties, solved just well enough to rank them. Tasks leave `wanted` as it goes."""

    @abstractmethod
    def solve(self, stack: Stack, penalties: Floats) -> list[Solution]:
        """Exactly, for a stack of whole tasks."""

    def loss(self, y: Floats, scores: Floats) -> Floats:
        """Of each of (rows, outputs)."""
        return (y - scores)[:, 0] ** 2

    def links(
        self, samples: list[Sample], held_scores: Callable[[], list[HeldOut]]
    ) -> Sequence[Link | None]:
        """For a classifier whose scores are not log odds."""
        return [None] * len(samples)

    def fit(self, sample: Sample) -> Fit:
        return self._fit_together([sample])[0][1]

    def fit_all(self, samples: Iterable[Sample]) -> Iterator[tuple[Sample, Fit]]:
        stacks = self._stacks(samples)
        for first in stacks:
            cells = self._cells(first[0])
            every = chain(iter([first]), stacks)  # unlike a list, its iterator lets go at the end
            del first
            share = partial(mapped, cells=cells) if self.uses_threads else map
            yield from chain.from_iterable(share(self._fit_together, every))

    def _cells(self, sample: Sample) -> int:
        """A fit at a fixed penalty also holds several copies of its rows."""
        return fold_cells(sample) * (1 + max(self.searches(len(sample)), 5))

    def _stacks(self, samples: Iterable[Sample]) -> Iterator[list[Sample]]:
        """Runs of samples that fill a stack. Nothing is read beyond a large one."""
        stack, cells = [], 0
        for sample in samples:
            stack.append(sample)
            cells += self._cells(sample)
            del sample
            if cells >= STACK_CELLS:
                yield stack
                stack, cells = [], 0
        if stack:
            yield stack

    def _fit_together(self, samples: list[Sample]) -> list[tuple[Sample, Fit]]:
        if not all(sample.has_classes_in() for sample in samples):
            raise Invalid(
                "missing_class",
                "A split leaves a class with no rows to learn from. Use other folds or another "
                "`group`, or leave the class out with `where`.",
            )
        scalers, zs = zip(*map(standardise, samples), strict=True)
        parts = list(map(_tasks, samples, zs))
        tasks = list(chain.from_iterable(parts))
        choices = None if self.is_fixed else self._search(tasks, self.listed())
        if choices is None:
            fixed = zip(samples, parts, strict=True)
            penalties = np.concatenate([self.fixed(s.shape[2])[: len(own)] for s, own in fixed])
        else:
            penalties = np.array([choice.penalty for choice in choices])
        wholes = [task.whole() for task in tasks]
        solutions = by_layout(wholes, lambda stack, at: self.solve(stack, penalties[at]))
        ends = np.cumsum([0, *map(len, parts)])
        spans = list(map(slice, ends, ends[1:]))

        def held_scores() -> list[HeldOut]:
            found = choices or self._search(tasks, penalties[:, None])
            return [_held_out(s, found[span]) for s, span in zip(samples, spans, strict=True)]

        fits = []
        for k, link in enumerate(self.links(samples, held_scores)):
            sample, own = samples[k], solutions[spans[k]]
            penalty = np.resize(penalties[spans[k]], sample.shape[2])
            converged = all(solution.converged for solution in own)
            weights = np.hstack([solution.weights for solution in own])
            weights[scalers[k].sd == 0] = 0
            model = Model(
                scalers[k],
                np.concatenate([solution.intercept for solution in own]),
                weights=weights,
                penalty=penalty,
                effective_parameters=np.concatenate([s.effective_parameters for s in own]),
                classes=sample.classes,
                link=link,
                faults=self.edge_faults(penalty) + (() if converged else ("not_converged",)),
            )
            held = partial(self._held, sample, zs[k], model, choices and choices[spans[k]])
            fits.append((sample, Fit(model, zs[k], held)))
        return fits

    def _held(
        self, sample: Sample, z: Floats, model: Model, found: list[_Choice] | None
    ) -> HeldOut:
        assert model.penalty is not None
        held = _held_out(sample, found or self._search(_tasks(sample, z), model.penalty[:, None]))
        return replace(held, predicted=model.respond(held.predicted))

    def _search(self, tasks: list[Task], listed: Floats | None) -> list[_Choice]:
        """The best of `listed` penalties, or of each task's row of them, or else of its grid."""
        if listed is None:
            grids = [self.grid(task) for task in tasks]
        else:
            grids = list(listed) if listed.ndim > 1 else [listed] * len(tasks)
        plan = self.plan or Plan()
        folded = [Folded(task, inner_splits(task.sample, plan, self.seed)) for task in tasks]

        def choose(stack: Stack, at: Ints) -> list[_Choice]:
            return self._choose(stack, [grids[k] for k in at], listed is None)

        if all(len(each.batches()) == 1 for each in folded):
            return by_layout(folded, choose)
        return list(map(partial(self._choose_in_turn, stops=listed is None), folded, grids))

    def _choose(self, stack: Stack, grids: list[Floats], stops: bool) -> list[_Choice]:
        """Walks every fold down the penalties together, so that all can stop early."""
        penalties = padded(grids).T
        penalties = np.where(penalties > 0, penalties, [grid[-1] for grid in grids])
        ranking, y = Ranking(grids, stops), stack.held(stack.y)
        best = np.zeros_like(y)
        for scores in self.path(stack, penalties, ranking.wanted):
            better = ranking.add(self._pooled(stack, y, scores))
            best[better] = scores[better]
            if not ranking.wanted.any():
                break
        return [
            _Choice(ranking.chosen(k), each.splits, best[k][stack.counted[k]])
            for k, each in enumerate(stack.members)
        ]

    def _choose_in_turn(self, folded: Folded, grid: Floats, stops: bool) -> _Choice:
        """For more folds than can be held at once: each batch walks the whole grid."""
        y = folded.task.sample.y[np.concatenate([split.test for split in folded.splits])]
        found, rows = np.empty((len(grid), *y.shape)), slice(0, 0)
        for splits in folded.batches():
            stack = Stack([Folded(folded.task, splits)])
            rows = slice(rows.stop, rows.stop + int(stack.counted.sum()))
            for step, scores in enumerate(self.path(stack, grid[:, None], np.ones(1, bool))):
                found[step, rows] = scores[stack.counted]
        ranking = Ranking([grid], stops)
        for scores in found:
            ranking.add(self.loss(y, scores).sum(keepdims=True))
        return _Choice(ranking.chosen(0), folded.splits, found[ranking.best[0]].copy())

    def _pooled(self, stack: Stack, y: Floats, scores: Floats) -> Floats:
        rows = self.loss(*(each.reshape(-1, y.shape[-1]) for each in (y, scores)))
        losses: Floats = np.where(stack.counted, rows.reshape(y.shape[:-1]), 0).sum((1, 2))
        return losses


def _tasks(sample: Sample, z: Floats) -> list[Task]:
    if sample.classes or sample.shape[2] == 1:
        return [Task(sample, z)]
    first, *others = (sample.with_y(y[:, None]) for y in sample.y.T)
    task = Task(first, z)
    return [task, *(Task(other, z, task) for other in others)]


def _held_out(sample: Sample, choices: list[_Choice]) -> HeldOut:
    """Targets may have different folds, so scores are put in the order of the first one's."""
    scores = np.hstack([choice.scores for choice in choices])
    if len(choices) > 1:
        tests = (np.concatenate([split.test for split in each.splits]) for each in choices)
        orders = np.column_stack([rows.argsort(kind="stable") for rows in tests])
        scores[orders[:, 0]] = np.take_along_axis(scores, orders, axis=0)
    return HeldOut.by_fold(sample, choices[0].splits, scores)
