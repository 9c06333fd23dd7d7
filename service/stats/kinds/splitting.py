"""The elastic net near its optimum, by alternating directions (ADMM).

One inverse serves a run of neighbouring penalties, which are solved together. A problem is one
fold of one task. Its weights are (penalties, columns), and its L1 and L2 parts (penalties, 1).
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Bools, Floats, chunks
from service.stats.kinds.folded import Fold, Stack, padded

_RELAXATION = 1.7
_STEPS_BETWEEN_CHECKS = 4
_MOST_CHECKS = 250
_CELLS = 1 << 18
"""The matrices that are stepped together should stay in the cache."""


class Narrow:
    """Every fold of a stack, from its columns' correlations."""

    decades = 0.9
    """How far the penalties of a run may spread."""

    def __init__(self, stack: Stack) -> None:
        count = sum(len(each.splits) for each in stack.members)
        p = max(each.task.z.shape[1] for each in stack.members)
        self.grams, self.reach = np.zeros((count, p, p)), np.zeros((count, 1, p))
        self.tests = np.zeros((count, stack.most_tested, p))
        for k, fold in enumerate(stack.folds()):
            m, p = len(fold.split.test), len(fold.mean)
            self.grams[k, :p, :p], self.reach[k, 0, :p] = fold.gram(), fold.reach(fold.centred)
            self.tests[k, :m, :p] = fold.columns(fold.split.test)
        self.w, self.pull = np.zeros_like(self.reach), self.reach.copy()
        self.heaviest = np.abs(self.reach).max(-1, keepdims=True)
        self.l1 = self.heaviest.copy()
        self.schedule = 2.0, 0.9 if stack.members[0].task.wide else 0.55

    def advance(self, l1: Floats, l2: Floats, tolerance: float, wanted: Bools) -> Floats:
        """The test rows' centred scores, (problems, penalties, m)."""
        sparse, dense = np.zeros((2, *l1.shape[:2], self.w.shape[2]))
        for part in chunks(int(wanted.sum()), self.grams[0].size, _CELLS):
            at = np.flatnonzero(wanted)[part]
            rho, slack = _settings(l1[at], l2[at], self.heaviest[at], tolerance, self.schedule)
            inverses = self.grams[at] / rho
            for inverse in inverses:
                root = inverse_root(inverse, 1.0).copy()
                np.matmul(root.T, root, out=inverse)
            u = rho * self.w[at] + self.pull[at] * l1[at] / np.maximum(self.l1[at], l1[at])
            terms = (each / rho for each in (u, self.reach[at], l1[at], l2[at], slack))
            w, pull, dense[at] = _alternate(np.matmul, _Problems(inverses, *terms))
            sparse[at] = w
            self.w[at], self.pull[at], self.l1[at] = w[:, -1:], rho * pull[:, -1:], l1[at, -1:]
        return _scores(sparse, dense, self.tests)

    def weights(self) -> list[Floats]:
        """At the last penalty."""
        return list(self.w[:, 0])


class Wide:
    """The same for many columns. Each fold works on those that are near to entering."""

    decades = 0.2

    def __init__(self, stack: Stack) -> None:
        self.size, self.folds = stack.most_tested, list(map(_Screened, stack.folds()))

    def advance(self, l1: Floats, l2: Floats, tolerance: float, wanted: Bools) -> Floats:
        scores = np.zeros((*l1.shape[:2], self.size))
        runs = (
            self.folds[k].rounds(l1[k], l2[k], tolerance, scores[k]) for k in np.flatnonzero(wanted)
        )
        together = max(1, _CELLS // len(self.folds[0].fold.rows) ** 2)
        while some := list(islice(runs, together)):
            while asked := [each for run in some if (each := next(run, None))]:
                problems = zip(*(problem for problem, _ in asked), strict=True)
                found = _alternate(_by_woodbury, _Problems(*map(padded, problems)))
                for (_, answer), own in zip(asked, found.swapaxes(0, 1), strict=True):
                    answer[:] = own[..., : answer.shape[-1]]
        return scores

    def weights(self) -> list[Floats]:
        return [fold.w for fold in self.folds]


class _Problems(NamedTuple):
    """All but the matrices are divided by ADMM's own penalty."""

    matrices: Floats
    u: Floats
    """The start: the weights plus their `pull`, which is the slope of the fit."""
    reach: Floats
    """Z'y/n"""
    l1: Floats
    l2: Floats
    slack: Floats


class _Screened:
    def __init__(self, fold: Fold) -> None:
        self.fold, self.pull = fold, fold.reach(fold.centred)
        self.w = np.zeros_like(self.pull)
        self.l1 = self.heaviest = np.abs(self.pull).max()

    def rounds(
        self, l1: Floats, l2: Floats, tolerance: float, scores: Floats
    ) -> Iterator[tuple[_Problems, Floats]]:
        """Problems on ever more columns, each with the place for its answer, until no other
        column would enter. Then it writes the test rows' `scores`."""
        fold, y, n = self.fold, self.fold.centred, len(self.fold.rows)
        rho, slack = _settings(l1, l2, self.heaviest, tolerance, (0.6, 0.55))
        w, pull = np.tile(self.w, (len(l1), 1)), self.pull * l1 / np.maximum(self.l1, l1)
        inside, urge = self.w != 0, np.abs(self.pull) / l1[-1]
        if not inside.any() and urge.max() <= 1:
            return
        while True:
            near = np.flatnonzero(~inside & (urge > 0.8))
            most = 5 + int(0.4 * max(n, int(inside.sum())))
            if len(near) > most:  # equal columns come together
                near = near[urge[near] >= np.partition(urge[near], -most)[-most] * (1 - 1e-12)]
            inside[near] = True
            used = np.flatnonzero(inside)
            z, answer = fold.columns(fold.rows, used), np.empty((3, len(l1), len(used)))
            u = rho * w[:, used] + np.clip(pull[:, used], -l1, l1) + l2 * w[:, used]
            terms = (each / rho for each in (u, y[None] @ z / n, l1, l2, slack))
            yield _Problems(inverse_root(z @ z.T, n * rho.item()) @ z, *terms), answer
            pull = fold.reach(y - answer[2] @ z.T)
            w[:, used], pull[:, used] = answer[0], rho * answer[1]
            urge = (np.abs(pull) / (l1 + slack)).max(0)
            if not (urge[~inside] > 1).any():
                break
        self.w, self.pull, self.l1 = w[-1], pull[-1], l1[-1, 0]
        test = fold.columns(fold.split.test, used)
        scores[:, : len(test)] = _scores(answer[0], answer[2], test)


def inverse_root(gram: Floats, ridge: float) -> Floats:
    """The lower triangular R for which R'R inverts gram + ridge I. It overwrites `gram`."""
    np.einsum("ii->i", gram)[:] += ridge
    factor = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
    root: Floats = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return root


def _scores(sparse: Floats, dense: Floats, rows: Floats) -> Floats:
    """The dense weights predict more nearly, unless an outlier meets one that should be zero."""
    scores: Floats = sparse @ rows.mT + (dense - sparse) @ rows.clip(-5, 5).mT
    return scores


def _by_woodbury(rows: Floats, factor: Floats) -> Floats:
    return rows - (rows @ factor.mT) @ factor


def _settings(
    l1: Floats, l2: Floats, heaviest: Floats, tolerance: float, schedule: tuple[float, float]
) -> tuple[Floats, Floats]:
    """ADMM's own penalty, which sets only how soon it converges, and how far a weight's slope
    may miss its optimum.

    The best penalty falls as weights enter: by `schedule`, a factor times a power of the L1 part.
    """
    middle = np.sqrt(l1[..., :1, :]) * np.sqrt(l1[..., -1:, :])
    share = np.maximum(middle / np.maximum(heaviest, middle), 1e-6)
    rho = np.maximum(schedule[0] * share ** schedule[1], l2[..., -1:, :])
    return rho, tolerance * np.maximum(l1, 1e-6 * heaviest)


def _alternate(smooth: Callable[[Floats, Floats], Floats], problems: _Problems) -> Floats:
    """Stacked: the sparse weights, their pull, and the dense weights that fit the rows better.

    `smooth` multiplies by the inverse of I + Z'Z/n. Each problem leaves when it has converged.
    """
    matrices, u, slack = problems.matrices, problems.u.copy(), problems.slack
    found, left = np.empty((3, *u.shape)), np.arange(len(u))
    base, high, kept = (
        np.broadcast_to(each, u.shape).copy()  # short rows are slow to broadcast
        for each in (smooth(problems.reach, matrices), problems.l1, 1 / (1 + problems.l2))
    )
    low = -high
    for check in range(1, _MOST_CHECKS + 1):
        for _ in range(_STEPS_BETWEEN_CHECKS):
            w = u - u.clip(low, high)
            w *= kept
            change = w - u
            change += w
            change = smooth(change, matrices)
            change += base
            change -= w
            change *= _RELAXATION
            u += change
        done = ~(np.abs(change) > slack).any((1, 2)) | (check == _MOST_CHECKS)
        if done.any():
            w, change = w[done], change[done]
            dense = (w + change / _RELAXATION) * w.any(-1, keepdims=True)
            found[:, left[done]] = w, u[done] - change - w, dense
            if done.all():
                break
            left, going = left[~done], ~done
            matrices, u, base, low, high, kept, slack = (
                each[going] for each in (matrices, u, base, low, high, kept, slack)
            )
    return found
