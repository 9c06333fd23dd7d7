"""Newton's method on one (d, n) design. `ridge` is each coefficient's penalty: 0 for the first."""

from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Floats, chunks
from service.stats.kinds.smooth import Local, Loss, Multinomial, SquaredHinge

_LARGEST_HESSIAN = 800
"""Beyond so many coefficients of coupled outputs, conjugate gradients go all the way."""


class Minimum(NamedTuple):
    w: Floats
    """(outputs of the problem, d)"""
    converged: bool
    factor: Floats
    """Of the Hessian."""


def is_too_large(loss: Loss, columns: int) -> bool:
    return loss.coupled and columns * (np.size(loss.y, -2) - 1) > _LARGEST_HESSIAN


def minima(design: Floats, loss: Loss, ridge: Floats, w: Floats, tolerance: float) -> list[Minimum]:
    """Of each problem, from (outputs, d) coefficients.

    It stops after a step that was to gain less than `tolerance` of the objective.
    """
    if loss.coupled or len(w) == 1:
        return [_minimise(design, loss, ridge, w, tolerance)]
    return [
        _minimise(design, type(loss)(y[None], loss.train), ridge, own[None], tolerance)
        for y, own in zip(loss.y, w, strict=True)
    ]


def _minimise(design: Floats, loss: Loss, ridge: Floats, w: Floats, tolerance: float) -> Minimum:
    def at(w: Floats) -> tuple[float, Local]:
        local = loss(w @ design)
        return local.value.item() + float(np.vdot(ridge * w, w)) / 2, local

    value, local = at(w)
    for _ in range(200 + 4 * len(design)):
        gradient = local.slope @ design.T + ridge * w
        factor = factorised(_hessian(design, loss, local), ridge)
        step = lapack.dpotrs(factor, gradient.ravel(), lower=True)[0].reshape(w.shape)
        if loss.coupled:
            step -= step.mean(0)
        promised = float(np.vdot(gradient, step))
        if isinstance(loss, SquaredHinge) and promised > 1e-24 * value:
            lean, bend = -np.vdot(ridge * step, w), np.vdot(ridge * step, step)
            if length := loss.best_length(w @ design, -step @ design, lean, bend):
                w = w - length * step  # rows cross the margin, so the promise says little
                value, local = at(w)
                continue
        if promised <= tolerance * value:
            return Minimum(w - step, True, factor)
        for halvings in range(60):
            trial = w - step / 2**halvings
            reached, local = at(trial)
            if reached < value - 0.1 * promised / 2**halvings:
                break
        else:
            return Minimum(w, promised <= 1e-8 * value, factor)
        w, value = trial, reached
    return Minimum(w, False, factor)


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


def cross_product(design: Floats, weights: Floats) -> Floats:
    """X diag(weights) X', for n weights that are not negative."""
    roots, step = np.sqrt(weights), max(2048, 2 * len(design))
    parts = (design[:, rows] * roots[..., rows] for rows in chunks(design.shape[1], 1, step))
    return reduce(np.add, (part @ part.T for part in parts))


def factorised(hessian: Floats, ridge: Floats) -> Floats:
    """Cholesky's lower factor, once the penalties are added to each output's block.

    It reads the upper triangle, and overwrites it.
    """
    diagonal = np.einsum("ii->i", hessian).reshape(-1, len(ridge))
    diagonal *= 1 + 1e-13
    diagonal += ridge
    diagonal[:, 0] += 1e-9 * (ridge[-1] or 1)
    factor: Floats = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)[0]
    return factor


def effective_parameters(factor: Floats, penalty: float) -> float:
    """The trace of the hat matrix, less the intercept's 1."""
    inverse = lapack.dtrtri(factor, lower=True)[0][:, 1:].T
    return max(len(inverse) - penalty * float(np.vdot(inverse, inverse)), 0.0)


def hessian_seconds(n: int, p: int) -> float:
    """A rough cost of one step."""
    short = min(n, p)
    return 5e-5 + n * (3e-8 + short * (2e-9 + short * 2e-11)) + short**3 * 1e-11
