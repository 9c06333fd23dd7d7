"""The lasso and the elastic net: |y - Zw|^2 / 2n + penalty (r |w|_1 + (1 - r) |w|^2 / 2)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Bools, Floats, Ints, ratio
from service.stats.kinds.folded import Stack, Task
from service.stats.kinds.path import PathLearner, Solution
from service.stats.kinds.ridge import Ridge
from service.stats.kinds.splitting import Narrow, Wide, inverse_root
from service.stats.learner import Learner
from service.stats.spectrum import Spectrum

_STEPS_PER_DECADE = 8
_TOLERANCE = 1e-3
"""While tuning, the part of the penalty by which a weight's slope may miss it."""


@dataclass(frozen=True)
class ElasticNet(PathLearner):
    l1_ratio: float = 1.0

    def grid(self, task: Task) -> Floats:
        """On a tall table it ends where the penalty moves the fit by a tenth of its own error."""
        (n, p), y, decades = task.z.shape, task.sample.y, 2.5
        centred = y - y.mean()
        reach = task.z.T @ centred
        heaviest = max(np.abs(reach).max() / n, 1e-12 * _sd(task), 1e-300) / self.l1_ratio
        if n > 1.5 * p:
            unexplained, spread = _least_squares(task, centred, reach)
            lightest = 0.1 * np.sqrt(ratio(unexplained / (n - p) * p, n * n * spread, 0.0))
            decades = min(max(np.log10(heaviest) - np.log10(max(float(lightest), 1e-300)), 1), 6)
        return heaviest * 10 ** -np.arange(0, decades + 1e-9, 1 / _STEPS_PER_DECADE)

    def path(self, stack: Stack, penalties: Floats, wanted: Bools) -> Iterator[Floats]:
        solver, tasks, folds = _solver(stack), len(wanted), len(stack.members[0].splits)
        l1, l2 = (np.repeat(each, folds, axis=0) for each in self._parts(stack, penalties))
        means = np.vecdot(stack.y, stack.train) / stack.train.sum(-1)
        logs, start = np.log10(penalties), 0
        tolerance = _TOLERANCE * (5 if len(penalties) > 1 and not stack.members[0].task.wide else 1)
        while start < len(penalties):
            near = (logs[start] - logs[start : start + _STEPS_PER_DECADE]).max(1) < solver.decades
            run = slice(start, start := start + int(near.sum()))
            scores = solver.advance(l1[:, run], l2[:, run], tolerance, wanted.repeat(folds))
            for own in scores.swapaxes(0, 1):
                yield (own.reshape(tasks, folds, -1) + means)[..., None]

    def solve(self, stack: Stack, penalties: Floats) -> list[Solution]:
        """Alternating directions find the neighbourhood, and an active set the exact answer."""
        solver, (l1, l2) = _solver(stack), self._parts(stack, penalties[None])
        solver.advance(l1, l2, _TOLERANCE / 10, np.ones(len(l1), bool))
        tasks = [each.task for each in stack.members]
        return list(map(_solution, tasks, solver.weights(), l1.flat, l2.flat))

    def _parts(self, stack: Stack, penalties: Floats) -> tuple[Floats, Floats]:
        """The (tasks, steps, 1) L1 and L2 penalties.

        Tuning is that of the standardised target, or the two parts' balance would depend on its
        units. The penalty reported is then the one whose L1 part is the same.
        """
        l2 = penalties * (1 - self.l1_ratio)
        if self.candidates is None and self.l1_ratio < 1:
            l2 /= [_sd(each.task) or 1.0 for each in stack.members]
        return (penalties * self.l1_ratio).T[..., None], l2.T[..., None]

    def seconds(self, n: int, p: int, outputs: int) -> float:
        short = min(n, p)
        one = 2e-4 + 1.5e-3 * (p > n) + n * (6e-8 + p * 7e-9) + short**2 * (6e-8 + short * 3e-11)
        return one * outputs * (1 + self.searches(n))

    def alone(self) -> Learner:
        return self if self.is_fixed else Ridge((0.0,))


def _solver(stack: Stack) -> Narrow | Wide:
    return Wide(stack) if stack.members[0].task.very_wide else Narrow(stack)


def _sd(task: Task) -> float:
    return float(task.sample.y.std())


def _least_squares(task: Task, centred: Floats, reach: Floats) -> tuple[float, float]:
    """The sum of squares that least squares leaves, and the trace of the inverse of Z'Z."""
    n, total = len(centred), float(np.vdot(centred, centred))
    root = inverse_root(task.gram.copy(), 1e-12 * n)
    spread, left = float((root * root).sum()), total - float(((root @ reach) ** 2).sum())
    if spread * n < 1e6 and left > 1e-5 * total:
        return left, spread
    spectrum = Spectrum(task.z)  # some columns, or the target, nearly follow from the rest
    return spectrum.unexplained(centred, spectrum.project(centred))[0], (1 / spectrum.values).sum()


def _solution(task: Task, near: Floats, l1: float, l2: float) -> Solution:
    mean = task.sample.y.mean(0)
    w, converged = _polish(task, task.sample.y[:, 0] - mean, near[: task.z.shape[1]].copy(), l1, l2)
    active = np.flatnonzero(w)
    effective = float(len(active))
    if l2 and len(active):
        ridge = l2 + 1e-11
        root = inverse_root(_short_product(task, active), ridge)
        effective = max(len(root) - ridge * float((root * root).sum()), 0.0)
    return Solution(w[:, None], mean, np.array([effective]), converged)


def _short_product(task: Task, active: Ints) -> Floats:
    """Z'Z/n of those columns, or ZZ'/n if that is smaller."""
    n = len(task.z)
    if not task.wide:
        return task.gram[active][:, active] / n
    columns = task.z[:, active]
    return (columns @ columns.T if len(active) > n else columns.T @ columns) / n


def _newton_step(task: Task, active: Ints, slope: Floats, ridge: float) -> Floats:
    product = _short_product(task, active)
    np.einsum("ii->i", product)[:] += ridge
    step: Floats
    if len(product) == len(active):
        step = lapack.dposv(product, slope, lower=True)[1]
    else:  # Woodbury
        columns = task.z[:, active]
        inner = lapack.dposv(product, columns @ slope / len(columns), lower=True)[1]
        step = (slope - inner @ columns) / ridge
    return step


def _polish(task: Task, y: Floats, w: Floats, l1: float, l2: float) -> tuple[Floats, bool]:
    """Newton steps on the active weights, until the optimality conditions hold.

    A step stops where a weight would change sign, so each of the start's may take one to leave.
    """
    z, n = task.z, len(y)
    tolerance = 1e-9 * l1 + 1e-14 * np.sqrt(y @ y / n)
    w[np.abs(w) * (1 + l2) <= tolerance] = 0
    for _ in range(100 + 20 * min(z.shape) + np.count_nonzero(w)):
        slope = z.T @ (y - z @ w) / n - l2 * w
        signs = np.sign(w)
        if np.abs(slope - l1 * signs)[w != 0].max(initial=0) <= tolerance:
            excess = np.where(w == 0, np.abs(slope) - l1, 0)
            if excess.max() <= tolerance:
                tied = np.flatnonzero(np.abs(slope) > l1 - 2 * tolerance)
                return _shared_by_twins(z, w, tied), True
            signs[excess.argmax()] = np.sign(slope[excess.argmax()])
        active = np.flatnonzero(signs)
        step = _newton_step(task, active, (slope - l1 * signs)[active], l2 + 1e-11)
        room = np.divide(-w[active], step, out=np.ones(len(step)), where=step * w[active] < 0)
        w[active] += min(room.min(), 1) * step
        if room.min() < 1:
            w[active[room.argmin()]] = 0
    return w, False


def _shared_by_twins(z: Floats, w: Floats, tied: Ints) -> Floats:
    """Equal columns fit equally well in any mix, so give them equal shares.

    Only those with the same product with a fixed random vector need to be compared.
    """
    marks = np.abs(np.sin(np.arange(len(z)) ** 2.0) @ z)[tied]
    order = marks.argsort()
    close = np.flatnonzero(np.diff(marks[order]) < 1e-6 * len(z) ** 0.5)
    if len(close):
        tied = tied[order[np.union1d(close, close + 1)]]
        alike = z[:, tied].T @ z[:, tied] / len(z)
        twins = np.sign(alike) * (np.abs(alike) > 1 - 1e-13)
        w[tied] = twins @ w[tied] / np.maximum(np.abs(twins).sum(1), 1)
    return w
