"""Climb the log evidence by bounded Newton steps on the average information.

Each step costs a factorisation and an inverse, so the aim is few steps:

- The overall scale of the covariance is set to its optimum, in closed form, at every point.
- A parameter that the data barely determine moves on the scale on which the covariance is linear
  (a variance, say), and not on the log scale, where zero is an endless plateau. So a term can be
  switched off, or back on, in one step.
- The last gradients correct the information where the model does not fit (BFGS updates).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, log

import numpy as np
from scipy.linalg import lapack

from service.stats.gp.arrays import Array
from service.stats.gp.evidence import Objective, Singular
from service.stats.gp.space import Space

_MAX_STEPS = 150
_MAX_RADIUS = 2.0
_WEAK = 2.0
"""Information under which a parameter counts as barely determined."""
_MEMORY = 3
_NEGLIGIBLE_GAIN = 0.1
_SURE_STEP = 0.05
"""A last step this short is taken on trust, which saves a factorisation and an inverse."""


@dataclass(frozen=True)
class Summit:
    vector: Array
    height: float
    converged: bool
    information: Array


@dataclass(frozen=True)
class Landscape:
    space: Space
    objective: Objective
    lift: float = 0.0
    """The height is the log evidence plus this times log(noise SD)."""


class Point:
    """The height at a vector, once its scale is made the best within the bounds."""

    def __init__(self, landscape: Landscape, vector: Array) -> None:
        space, self._lift = landscape.space, landscape.lift
        self.vector, self.height, self._scale = vector, -np.inf, 1.0
        try:
            evidence = landscape.objective(*space.unpack(vector))
        except Singular:
            return
        if not (np.isfinite(evidence.log()) and evidence.misfit >= 0):
            return
        if space.scale_is_free:
            shift = log(max(evidence.misfit, 1e-300) / max(evidence.n - self._lift, 1)) / 2
            shift = min(shift, (space.upper - vector)[space.scales].min())
            shift = max(shift, space.lower[-1] - vector[-1])
            self.vector, self._scale = vector + shift * space.scales, exp(2 * shift)
        self.height = evidence.log(self._scale) + self._lift * self.vector[-1]
        self._slopes = evidence.slopes

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """The gradient and the information."""
        slopes = self._slopes()
        del self._slopes  # and with it a rows x rows matrix
        gradient = (slopes.fit / self._scale - slopes.complexity) / 2
        information = slopes.curvature / (2 * self._scale)
        gradient[-1] += self._lift
        information[-1, -1] += 2 * self._lift
        return gradient, information


class _Model:
    """A quadratic model of the height, in x = (exp(power * step) - 1) / power."""

    def __init__(self, space: Space, point: Point, history: Sequence[Point]) -> None:
        self.space, self.origin = space, point.vector
        self.gradient, information = point.slopes
        own = np.maximum(information.diagonal(), 1e-30)
        self.weak = (own < _WEAK) & (space.powers != 0)
        self.powers = np.where(self.weak, space.powers, 1e-9)
        self.sizes = np.sqrt(own)
        for earlier in history:
            information = self._corrected(information, earlier)
        self.information = information

    def _local(self, step: Array) -> Array:
        return np.expm1(self.powers * step) / self.powers

    def _corrected(self, information: Array, earlier: Point) -> Array:
        step = earlier.vector - self.origin
        moved = self._local(step)
        change = (self.gradient - earlier.slopes[0] * np.exp(-self.powers * step)) * self.space.free
        expected = information @ moved
        assumed, found = moved @ expected, moved @ change
        if (
            not 0.05 * assumed < found < 1000 * assumed
            or np.abs(step[~self.weak]).max(initial=0) > 1
        ):
            return information
        update: Array = np.outer(change, change / found) - np.outer(expected, expected / assumed)
        return information + update

    def step(self, radius: float, stride: float = np.inf) -> tuple[Array, float]:
        """The best vector within the radius, and the gain that the model expects of it.

        No logarithm moves further than `stride`, however weak its parameter.
        """
        space = self.space
        reach = radius * np.where(self.weak, np.maximum(1, 1 / self.sizes), 1)
        low = np.maximum(self._local((space.lower - self.origin).clip(-stride, 0)), -reach)
        high = np.minimum(self._local((space.upper - self.origin).clip(0, stride)), reach)
        # Towards zero a weak parameter's whole range is 1 / |power|; a small radius allows part.
        part = radius / 2
        low = np.where(self.weak & (self.powers > 0), np.maximum(low, -part), low)
        high = np.where(self.weak & (self.powers < 0), np.minimum(high, part), high)
        x = _best_in_box(self.gradient, self.information, self.sizes, low, high)
        gain = float(x @ self.gradient - x @ self.information @ x / 2)
        step = np.log1p(np.maximum(self.powers * x, -1 + 1e-16)) / self.powers
        return space.clip(self.origin + step), gain


def _best_in_box(
    gradient: Array, information: Array, sizes: Array, low: Array, high: Array
) -> Array:
    """The x within the box that maximises gradient.x - x' information x / 2."""
    x = np.zeros(len(gradient))
    held = ((high <= 1e-9) & (gradient >= 0)) | ((low >= -1e-9) & (gradient <= 0))
    moving = np.flatnonzero(~held & (high > low))
    if not len(moving):
        return x
    sizes = sizes[moving]
    scaled, pull = (
        information[moving][:, moving] / (sizes[:, None] * sizes),
        gradient[moving] / sizes,
    )
    # With as many parameters as rows the information is singular, so many get a firmer ridge.
    for ridge in (1e-10, 1e-6, 1e-2, 1e2) if len(moving) < 20 else (1e-2, 1e2):
        firm = scaled + ridge * np.eye(len(moving))
        _, best, failed = lapack.dposv(firm, pull)
        if not failed:
            break
    else:
        return x
    x[moving] = _into_box(firm, pull, best, low[moving] * sizes, high[moving] * sizes) / sizes
    return x


def _into_box(curvature: Array, pull: Array, best: Array, low: Array, high: Array) -> Array:
    """From the peak `best` to the highest point within the box, by the active-set method."""
    x = best.clip(low, high)
    held = x != best
    for _ in range(10 * len(x) if held.any() else 0):
        step, free = np.zeros(len(x)), ~held
        if free.any():
            step[free] = lapack.dposv(curvature[free][:, free], (pull - curvature @ x)[free])[1]
        wall = np.where(step > 0, high, low)
        room = np.divide(wall - x, step, out=np.ones(len(x)), where=step != 0)
        if room[first := room.argmin()] < 1:
            x = (x + room[first] * step).clip(low, high)
            x[first], held[first] = wall[first], True
            continue
        x += step
        inward = (pull - curvature @ x) * np.where(x < high, held, -1.0 * held)
        if not inward.max() > 1e-10:
            break
        held[inward.argmax()] = False
    return x


def climb(
    landscape: Landscape, start: Array, tolerance: float, known: Sequence[Summit] = ()
) -> Summit | None:
    """The summit above `start`. None if there is no height there, or it leads to a `known` one.

    It has converged when the gradient at its last point promises less than `tolerance`.
    """
    point = Point(landscape, start)
    if not np.isfinite(point.height):
        return None
    history: list[Point] = []
    radius, stride, converged = 1.0, np.inf, False
    for _ in range(_MAX_STEPS):
        if any(_leads_to(summit, point) for summit in known):
            return None
        model = _Model(landscape.space, point, history[-_MEMORY:])
        vector, gain = model.step(radius, stride)
        if gain < tolerance:
            best, promised = (vector, gain) if radius >= 1 and stride > 20 else model.step(1.0)
            if promised < tolerance and np.abs(best - point.vector).max() < _SURE_STEP:
                return Summit(best, point.height + promised, True, point.slopes[1])
            if promised < tolerance / 10 or radius < 1e-3:
                # Without noise, rounding in the height ends the climb.
                noiseless = "noise_sd" in landscape.space.at_bound(point.vector)
                converged = noiseless or promised < max(tolerance, _NEGLIGIBLE_GAIN)
                break
        trial = Point(landscape, vector)
        achieved = (trial.height - point.height) / max(gain, 1e-300)
        if achieved < 0.2:
            longest = float(np.abs(vector - point.vector).max())
            radius, stride = min(radius, longest) / 3, longest / 2
        elif achieved > 0.6:
            radius, stride = min(2 * radius, _MAX_RADIUS), 2 * stride
        if achieved > 0:
            history.append(point)
            point = trial
        del trial
    return Summit(point.vector, point.height, converged, point.slopes[1])


def _leads_to(summit: Summit, point: Point) -> bool:
    return point.height <= summit.height and np.abs(point.vector - summit.vector).max() < 0.3
