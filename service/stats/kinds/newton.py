"""The kinds that minimise sum(loss(score)) + penalty |w|^2 / 2, with a free intercept.

Conjugate gradients come near, and Newton's method finishes, most often in one step. The tests
hold each loss to scikit-learn's answer.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.kinds.descent import Designs, walk
from service.stats.kinds.folded import Stack, Task
from service.stats.kinds.hessian import (
    cross_product,
    effective_parameters,
    factorised,
    hessian_seconds,
    is_too_large,
    minima,
)
from service.stats.kinds.path import PathLearner, Solution
from service.stats.kinds.smooth import Loss
from service.stats.learner import Learner
from service.stats.spectrum import decomposition_seconds

_MOST_STEPS = 2000
_TOLERANCE = 0.002
"""Tuning stops at a step that gains this part of one row's loss."""


@dataclass(frozen=True)
class NewtonLearner(PathLearner):
    uses_threads = True

    @abstractmethod
    def objective(self, y: Floats, train: Floats) -> Loss: ...

    def grid(self, task: Task) -> Floats:
        n, p = task.z.shape
        top = np.log10(10 * max(n, p * n**0.5))
        return 10 ** np.arange(np.ceil(top), -4.1, -1 / 3)

    def path(self, stack: Stack, penalties: Floats, wanted: Bools) -> Iterator[Floats]:
        loss, rows = self.objective(stack.y, stack.train), stack.train.sum(-1).mean((1, 2))
        tolerance = _TOLERANCE / rows * (1 if len(penalties) > 1 else 1e-3)
        steps = _steps(stack, loss, 60)
        points = walk(Designs.of(stack), loss, penalties, tolerance, steps, wanted)
        return (stack.held(point.scores) for point in points)

    def solve(self, stack: Stack, penalties: Floats) -> list[Solution]:
        loss, tasks = self.objective(stack.y, stack.train), [each.task for each in stack.members]
        tolerance = np.array(
            [1e-22 if is_too_large(loss, task.columns) else 1e-13 for task in tasks]
        )
        steps, every = _steps(stack, loss, 16), np.ones(len(tasks), bool)
        near = next(walk(Designs.of(stack), loss, penalties[None], tolerance, steps, every))
        return list(map(self._finish, tasks, near.w[:, 0], penalties))

    def _finish(self, task: Task, near: Floats, penalty: float) -> Solution:
        design, y = task.basis.design, task.sample.y.T
        w, ridge = near[:, : len(design)].copy(), np.append(0.0, np.full(len(design) - 1, penalty))
        loss, found = self.objective(y, np.ones((1, y.shape[1]))), []
        if not is_too_large(loss, task.columns):
            found = minima(design, loss, ridge, w, 1e-12)
            w = np.vstack([each.w for each in found])
        converged, factors = all(each.converged for each in found), (each.factor for each in found)
        if loss.coupled:  # each class is counted as if against the rest
            local = loss(w @ design)
            converged = bool(np.abs(local.slope @ design.T + ridge * w).max() < 1e-6 * y.shape[1])
            factors = (factorised(cross_product(design, own), ridge) for own in local.curvature)
        effective = np.array([effective_parameters(factor, penalty) for factor in factors])
        return Solution(task.basis.weights(w), w[:, 0], effective, converged)

    def seconds(self, n: int, p: int, outputs: int) -> float:
        short, folds = min(n, p), self.searches(n)
        descent = 1e-4 + n * (7e-7 + short * 1.5e-8)
        spectra = (1 + folds * (p > n) / 3) * decomposition_seconds(n, p)
        return spectra + outputs * (descent * (0.5 + folds) + hessian_seconds(n, p))

    def alone(self) -> Learner:
        return self if self.is_fixed else replace(self, candidates=(1.0,))


def _steps(stack: Stack, loss: Loss, least: int) -> Ints:
    """After so many steps, conjugate gradients have cost about as much as Newton's method will."""
    columns = [each.task.columns for each in stack.members]
    return np.array([_MOST_STEPS if is_too_large(loss, d) else least + d // 4 for d in columns])
