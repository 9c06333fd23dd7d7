"""Convex losses with a first derivative, for any number of problems at once.

Scores and targets are (..., outputs, n). `train` is (..., 1, n), with 0 for a row left out.
"""

from abc import ABC, abstractmethod
from copy import copy
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from service.stats.arrays import Bools, Floats
from service.stats.lazy import lazy


class Local(NamedTuple):
    value: Floats
    """(..., problems, 1)"""
    slope: Floats
    """Each score's first derivative."""
    curvature: Floats
    """And its second."""


class Loss(ABC):
    """Each output is a problem of its own, unless they are `coupled` into one."""

    coupled: ClassVar[bool] = False

    def __init__(self, y: Floats, train: Floats) -> None:
        self.y, self.train = y, train

    @abstractmethod
    def __call__(self, scores: Floats) -> Local: ...

    @abstractmethod
    def start(self) -> Floats:
        """(..., outputs) intercepts that fit well without any weights."""

    def of(self, tasks: Bools) -> Self:
        """The loss of some along the first axis, with what it has worked out for them."""
        part = copy(self)
        vars(part).update({name: values[tasks] for name, values in vars(self).items()})
        return part

    def dot(self, a: Floats, b: Floats) -> Floats:
        """(..., problems, 1)"""
        if self.coupled:
            a, b = a.reshape(*a.shape[:-2], 1, -1), b.reshape(*b.shape[:-2], 1, -1)
        products: Floats = np.vecdot(a, b)[..., None]
        return products

    def bend(self, slope: Floats, curvature: Floats, change: Floats) -> Floats:
        """The second derivative along a change of the scores."""
        return self.dot(curvature * change, change)

    @lazy
    def shares(self) -> Floats:
        shares: Floats = np.vecdot(self.y, self.train) / self.train.sum(-1)
        return shares

    @lazy
    def signs(self) -> Floats:
        """The way in which each class's score goes wrong."""
        return (1 - 2 * self.y) * self.train


class LogLoss(Loss):
    def __call__(self, scores: Floats) -> Local:
        wrong = self.signs * scores
        odds = np.exp(np.minimum(wrong, 700))
        value = self.dot(np.maximum(np.log1p(odds), wrong), self.train)
        right = 1 / (1 + odds)
        odds *= right
        return Local(value, odds * self.signs, odds * right * self.train)

    def start(self) -> Floats:
        odds: Floats = special.logit(self.shares)
        return odds


class Multinomial(Loss):
    """Coefficients sum to zero over the classes."""

    coupled = True

    def __call__(self, scores: Floats) -> Local:
        logs = scores - scores.max(-2, keepdims=True)
        chances = np.exp(logs)
        total = chances.sum(-2, keepdims=True)
        chances *= self.train / total
        value = self.dot(np.log(total), self.train) - self.dot(logs, self._labels)
        curvature = np.subtract(1, chances, out=logs)
        curvature *= chances
        chances -= self._labels
        return Local(value, chances, curvature)

    def start(self) -> Floats:
        logs = np.log(self.shares)
        centred: Floats = logs - logs.mean(-1, keepdims=True)
        return centred

    def chances(self, slope: Floats) -> Floats:
        return slope + self._labels

    def bend(self, slope: Floats, curvature: Floats, change: Floats) -> Floats:
        weighted = self.chances(slope) * change
        mean = weighted.sum(-2, keepdims=True)
        return self.dot(weighted, change) - self.dot(mean, mean)

    @lazy
    def _labels(self) -> Floats:
        return self.y * self.train


class SquaredHinge(Loss):
    def __call__(self, scores: Floats) -> Local:
        short = self.signs * scores
        short += self.train
        curvature: Floats = np.multiply(short > 0, 2.0)
        short *= curvature
        return Local(self.dot(short, short) / 4, short * self.signs, curvature)

    def start(self) -> Floats:
        return 2 * self.shares - 1

    def best_length(self, scores: Floats, change: Floats, lean: float, bend: float) -> float | None:
        """Along a change of one problem's scores, or None if no row crosses the margin within it.

        `lean` and `bend` are the penalty's two derivatives along it.
        """
        short, rate = (self.signs * scores + self.train)[0], (self.signs * change)[0]
        inside = short > 0
        if (inside == (short + rate > 0)).all():
            return None
        lean, bend = lean + 2 * (short * inside) @ rate, bend + 2 * (rate * inside) @ rate
        crossing = np.flatnonzero(np.where(inside, rate < 0, rate > 0))
        knots = -short[crossing] / rate[crossing]
        order = knots.argsort()
        knots, rate = knots[order], rate[crossing[order]]
        more = 2 * rate * np.abs(rate)
        leans, bends = np.append(lean, -knots * more).cumsum(), np.append(bend, more).cumsum()
        piece = np.append(leans[:-1] + knots * bends[:-1] >= 0, True).argmax()
        return float(-leans[piece] / bends[piece]) if bends[piece] > 0 else None


class Hyperbola(Loss):
    """sqrt(error^2 + width^2) - width: the absolute error, rounded over a tenth of y's spread."""

    def __call__(self, scores: Floats) -> Local:
        errors = scores - self.y
        width, squares = self.spread / 10, errors * errors
        lengths = np.sqrt(squares + width**2)
        inverse = self.train / lengths
        value = self.dot(squares / (lengths + width), self.train)
        return Local(value, errors * inverse, (width * inverse) ** 2 * inverse)

    def start(self) -> Floats:
        return self.median[..., 0]

    @lazy
    def median(self) -> Floats:
        ordered = np.sort(np.where(self.train > 0, self.y, np.inf))
        count = np.count_nonzero(self.train, axis=-1, keepdims=True)
        low, high = (np.take_along_axis(ordered, k // 2, -1) for k in (count - 1, count))
        median: Floats = (low + high) / 2
        return median

    @lazy
    def spread(self) -> Floats:
        """The mean distance from the median, or 1 for a constant target."""
        total = self.dot(np.abs(self.y - self.median), self.train)
        return np.where(total > 0, total / self.train.sum(-1, keepdims=True), 1.0)
