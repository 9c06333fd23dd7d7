"""The kinds that minimise sum(loss(score)) + penalty |w|^2 / 2, with a free intercept.

Conjugate gradients come near, and Newton's method finishes, most often in one step. The tests
hold each loss to scikit-learn's answer.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Bools, Floats
from service.stats.kinds.basis import cross_product, effective_parameters, factorised
from service.stats.kinds.descent import Designs, walk
from service.stats.kinds.folded import Stack, Task
from service.stats.kinds.path import PathLearner, Solution
from service.stats.kinds.smooth import Local, Loss, Multinomial
from service.stats.learner import Learner
from service.stats.spectrum import decomposition_seconds

_LARGEST_HESSIAN = 800
"""Beyond so many coefficients of coupled outputs, conjugate gradients go all the way."""
_MOST_STEPS = 2000
_TOLERANCE = 0.002
"""Tuning stops at a step that gains this part of one row's loss."""


@dataclass(frozen=True)
class NewtonLearner(PathLearner):
    @abstractmethod
    def objective(self, y: Floats, train: Floats) -> Loss: ...

    def grid(self, task: Task) -> Floats:
        n, p = task.z.shape
        top = np.log10(10 * max(n, p * n**0.5))
        return 10 ** np.arange(np.ceil(top), -4.1, -1 / 3)

    def path(self, stack: Stack, penalties: Floats, wanted: Bools) -> Iterator[Floats]:
        loss, rows = self.objective(stack.y, stack.train), stack.train.sum(-1).mean((1, 2))
        tolerance = _TOLERANCE / rows * (1 if len(penalties) > 1 else 1e-3)
        steps = np.full(len(wanted), _MOST_STEPS)
        points = walk(Designs.of(stack), loss, penalties, tolerance, steps, wanted)
        return (stack.held(point.scores) for point in points)

    def solve(self, stack: Stack, penalties: Floats) -> list[Solution]:
        loss, designs = self.objective(stack.y, stack.train), Designs.of(stack)
        tasks = [each.task for each in stack.members]
        large = [loss.coupled and _is_large(task) for task in tasks]
        tolerance, every = np.where(large, 1e-22, 1e-13), np.ones(len(tasks), bool)
        # Where they are slow, they give way at the cost of a few Newton steps.
        steps = np.where(large, _MOST_STEPS, [16 + len(task.basis.design) // 4 for task in tasks])
        near = next(walk(designs, loss, penalties[None], tolerance, steps, every)).w[:, 0]
        return list(map(self._finish, tasks, near, penalties))

    def _finish(self, task: Task, near: Floats, penalty: float) -> Solution:
        design, y = task.basis.design, task.sample.y.T
        w, train = near[:, : len(design)].copy(), np.ones((1, y.shape[1]))
        loss, converged, effective = self.objective(y, train), True, []
        if not loss.coupled:
            for k in range(len(y)):
                own = self.objective(y[k : k + 1], train)
                w[k], settled, factor = _minimise(design, own, penalty, w[k : k + 1])
                converged &= settled
                effective.append(effective_parameters(factor, penalty))
        else:
            if not _is_large(task):
                w = _minimise(design, loss, penalty, w)[0]
            local = loss(w @ design)
            gradient = local.slope @ design[1:].T + penalty * w[:, 1:]
            converged = bool(np.abs(gradient).max(initial=0) < 1e-6 * y.shape[1])
            for curvature in local.curvature:
                factor = factorised(cross_product(design, curvature), penalty, len(design))
                effective.append(effective_parameters(factor, penalty))
        return Solution(task.basis.weights(w), w[:, 0], np.array(effective), converged)

    def seconds(self, n: int, p: int, outputs: int) -> float:
        short = min(n, p)
        step = 6e-5 + n * short * (3e-9 + short * 4e-11) + short**3 * 2e-11
        folds = self.searches(n)
        return (1 + folds) * decomposition_seconds(n, p) + outputs * step * (5 + 12 * folds)

    def alone(self) -> Learner:
        return self if self.is_fixed else replace(self, candidates=(1.0,))


def _is_large(task: Task) -> bool:
    return len(task.basis.design) * (task.sample.shape[2] - 1) > _LARGEST_HESSIAN


def _minimise(design: Floats, loss: Loss, penalty: float, w: Floats) -> tuple[Floats, bool, Floats]:
    """One problem's (outputs, d) coefficients, whether they converged, and the Hessian's factor."""
    ridge = np.full(len(design), penalty)
    ridge[0] = 0

    def at(w: Floats) -> tuple[float, Local]:
        local = loss(w @ design)
        return local.value.item() + float(np.vdot(ridge * w, w)) / 2, local

    value, local = at(w)
    for _ in range(200):
        gradient = local.slope @ design.T + ridge * w
        factor = factorised(_hessian(design, loss, local), penalty, len(design))
        step = lapack.dpotrs(factor, gradient.ravel(), lower=True)[0].reshape(w.shape)
        if loss.coupled:
            step -= step.mean(0)
        promised = float(np.vdot(gradient, step))
        if promised <= 1e-12 * value:
            return w - step, True, factor
        for halvings in range(60):
            trial = w - step / 2**halvings
            reached, local = at(trial)
            if reached <= value - 0.1 * promised / 2**halvings:
                break
        else:
            return w, promised <= 1e-8 * value, factor
        w, value = trial, reached
    return w, False, factor


def _hessian(design: Floats, loss: Loss, local: Local) -> Floats:
    """With several classes, only the upper blocks are filled."""
    if not isinstance(loss, Multinomial):
        return cross_product(design, local.curvature)
    chances, d = loss.chances(local.slope), len(design)
    hessian = np.zeros((len(chances), d, len(chances), d))
    for j, k in combinations(range(len(chances)), 2):
        block = cross_product(design, chances[j] * chances[k])
        hessian[j, :, k] = -block
        hessian[j, :, j] += block
        hessian[k, :, k] += block
    return hessian.reshape(len(chances) * d, -1)
