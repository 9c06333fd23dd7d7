"""sum(|error|) + penalty |w|^2 / 2, by Mehrotra's interior-point method on a stack of problems.

An error is the first of two positive `parts` less the second. Its multiplier lies within
[-1, 1], with `room` to each end. At the optimum, each part or else its room is zero.
"""

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Floats
from service.stats.kinds.folded import Stack, padded
from service.stats.kinds.hessian import cross_product, effective_parameters, factorised
from service.stats.kinds.path import Solution
from service.stats.kinds.smooth import Hyperbola

_SIDES = np.array([[1.0], [-1.0]])
_GAP = 1e-12
"""For each row, in units of the target's spread."""


def least_absolute_error(stack: Stack, penalties: Floats) -> list[Solution]:
    bases = [each.task.basis for each in stack.members]
    target = Hyperbola(stack.y[:, 0], stack.train[:, 0])
    y = (target.y - target.median) / target.spread * target.train
    penalties = penalties * target.spread.ravel()
    problems = _Problems(padded([basis.design for basis in bases]), y, target.train, penalties)
    for _ in range(100):
        if not problems.advance():
            break
    w = problems.w * target.spread
    w[..., :1] += target.median
    curvature = np.minimum(1 / (problems.parts / problems.room).sum(1, keepdims=True), 1e7)
    solutions = []
    for k, basis in enumerate(bases):
        d, n = basis.design.shape
        hessian = cross_product(basis.design, curvature[k, :, :n])
        effective = effective_parameters(
            factorised(hessian, problems.ridge[k, 0, :d]), penalties[k]
        )
        weights, converged = basis.weights(w[k, :, :d]), not problems.moving[k]
        solutions.append(Solution(weights, w[k, :, 0], np.array([effective]), converged))
    return solutions


class _Problems:
    """Coefficients are (tasks, 1, d), and what belongs to rows is (tasks, 1 or 2, n)."""

    def __init__(self, designs: Floats, y: Floats, train: Floats, penalties: Floats) -> None:
        self.designs, self.y, self.train = designs, y, train
        self.w = np.zeros((len(y), 1, designs.shape[1]))
        self.ridge = penalties[:, None, None] * (np.arange(designs.shape[1]) > 0)
        self.parts = np.maximum(_SIDES * y, 0) + 0.5
        self.room = np.ones_like(self.parts)
        self.moving = np.ones(len(y), bool)

    def advance(self) -> bool:
        """A step towards the optimum, corrected towards the middle. False once all are there."""
        parts, room = self.parts, self.room
        products = parts * room
        gap = self._mean(products)
        self.moving &= gap.ravel() > _GAP
        if not self.moving.any():
            return False
        give = parts / room
        weights = self.train / give.sum(1, keepdims=True)
        factors = {}
        for k in np.flatnonzero(self.moving):
            hessian = cross_product(self.designs[k], weights[k])
            factors[k] = factorised(hessian, self.ridge[k, 0])
        errors = self.y - self.w @ self.designs
        multipliers = (room[:, 1:] - room[:, :1]) / 2

        def towards(aim: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            """Newton's step for parts = aim, and how far it can go."""
            left = weights * (errors - aim[:, :1] + aim[:, 1:])
            pull = (multipliers + left) @ self.designs.mT - self.ridge * self.w
            w = np.zeros_like(pull)
            for k, factor in factors.items():
                w[k] = lapack.dpotrs(factor, pull[k, 0], lower=True)[0]
            more_room = (weights * (w @ self.designs) - left) * _SIDES
            more_parts = (aim - parts - give * more_room) * self.train
            shrinking = np.minimum(more_parts / parts, more_room / room).min((1, 2), keepdims=True)
            return w, more_parts, more_room, 1 / np.maximum(-shrinking, 1)

        _, more_parts, more_room, length = towards(np.zeros_like(parts))
        reached = self._mean((parts + length * more_parts) * (room + length * more_room))
        aim = (gap * (reached / gap) ** 3 - more_parts * more_room) / room
        w, more_parts, more_room, length = towards(aim)
        length *= (1 - np.clip(gap, 1e-4, 5e-3)) * self.moving[:, None, None]
        self.w += length * w
        self.parts += length * more_parts
        self.room += length * more_room
        return True

    def _mean(self, values: Floats) -> Floats:
        mean: Floats = np.vecdot(values, self.train).mean(1) / self.train.sum((1, 2))
        return mean[:, None, None]
