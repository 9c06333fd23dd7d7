"""Conjugate gradients for sum(loss(score)) + penalty |w|^2 / 2, on a stack of problems.

They are preconditioned by the Hessian that equal curvature in every row would give, which one
spectrum inverts at every penalty. A task's steps never depend on the others in its stack.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from service.stats.arrays import Bools, Floats, Ints
from service.stats.kinds.basis import fill
from service.stats.kinds.folded import Fold, Folded, Stack, padded
from service.stats.kinds.hessian import is_too_large, minima
from service.stats.kinds.smooth import Loss, SquaredHinge

_FEW_COLUMNS = 100
"""With so few, Newton's method is the quicker way wherever much of the gain is hidden."""


class Designs(NamedTuple):
    """Coefficients are (tasks, folds, outputs, d), and scores (tasks, folds, outputs, n)."""

    designs: Floats
    """(tasks, folds, d, n), or (tasks, 1, d, n) where the folds share one."""
    penalised: Floats
    """Each coefficient's share of the penalty. A penalty on a fold's own standardised weights
    is penalty * variance on a shared design."""
    variances: Floats
    """Along the principal axes."""
    axes: Floats | None
    """(tasks, 1, d, d), or None where the designs are rotated already."""

    @staticmethod
    def of(stack: Stack) -> "Designs":
        members, axes = stack.members, None
        designs = padded([_designs(each) for each in members])
        penalised = np.ones((*stack.train.shape[:3], designs.shape[2]))
        penalised[..., 0] = 0
        if members[0].task.wide:
            squares = np.vecdot(designs * stack.train, designs)[:, :, None]
            variances = squares / stack.train.sum(-1, keepdims=True)
            return Designs(designs, penalised, variances, None)
        for own, each in zip(penalised, members, strict=True):
            if each.moments is not None:
                own[:, 0, 1 : 1 + each.task.z.shape[1]] = each.moments[1]
        variances, axes = map(padded, zip(*(each.task.basis.axes for each in members), strict=True))
        return Designs(designs, penalised, variances[:, None, None], axes[:, None])

    @property
    def columns(self) -> Ints:
        """Each task's, without the padding."""
        columns: Ints = (self.variances[:, 0, 0] > 0).sum(-1)
        return columns

    def scores(self, w: Floats) -> Floats:
        return _product(w, self.designs)

    def gradient(self, slope: Floats) -> Floats:
        return _product(slope, self.designs.mT)

    def precondition(self, gradient: Floats, curvature: Floats, penalty: Floats) -> Floats:
        stiffness: Floats = curvature.sum(-1, keepdims=True) * self.variances + penalty
        stiffness[..., :1] -= (1 - 1e-9) * penalty
        if self.axes is None:
            return gradient / stiffness
        return _product(_product(gradient, self.axes) / stiffness, self.axes.mT)


def _product(rows: Floats, matrices: Floats) -> Floats:
    """Folds that share a matrix take one product together."""
    together = rows.reshape(*matrices.shape[:2], -1, rows.shape[-1]) @ matrices
    return together.reshape(*rows.shape[:-1], -1)


def _designs(folded: Folded) -> Floats:
    task = folded.task
    if folded.is_whole or (folded.moments is not None and not task.wide):
        return task.basis.design[None]
    n, p = task.z.shape
    designs = np.zeros((len(folded.splits), 1 + min(n, p), n))
    columns = map(Fold.rotated if task.wide else attrgetter("z"), folded.folds())
    for design in designs:
        fill(design, next(columns))  # one fold's copy at a time
    return designs


class Point(NamedTuple):
    w: Floats
    scores: Floats
    value: Floats
    slope: Floats
    curvature: Floats


class _Course(NamedTuple):
    """What conjugate gradients remember of their last step."""

    direction: Floats
    gradient: Floats
    size: Floats
    steps: Ints
    """How many more each task may take."""


def walk(
    designs: Designs, loss: Loss, penalties: Floats, tolerance: Floats, steps: Ints, wanted: Bools
) -> Iterator[Point]:
    """The solutions at each row of (steps, tasks) penalties.

    Each task stops after a step that was to gain less than its `tolerance` of the objective,
    and turns to Newton's method after its `steps`. The caller may change `wanted` between rows,
    and a task that is not wanted stays where it is.
    """
    start = loss.start()
    w = np.zeros((*start.shape, designs.designs.shape[2]))
    w[..., 0] = start
    scores = designs.scores(w)
    at, before = Point(w, scores, *loss(scores)), None
    for row in penalties:
        penalty, origin = row[:, None, None, None], at
        if before is not None:  # the path goes on much as it came
            onward = at.w - before.w, at.scores - before.scores
            at = _step(loss, penalty * designs.penalised, at, *onward, wanted)[0]
        course = _Course(np.zeros_like(w), np.zeros_like(w), np.ones_like(at.value), steps)
        at, before = _descend(designs, loss, penalty, at, tolerance, wanted, course), origin
        yield at


def _descend(
    designs: Designs,
    loss: Loss,
    penalty: Floats,
    at: Point,
    tolerance: Floats,
    moving: Bools,
    course: _Course,
) -> Point:
    ridge = penalty * designs.penalised
    direction, earlier, size, steps = course
    while moving.any():
        if 2 * np.count_nonzero(moving) <= len(moving):  # the rest go on as a smaller stack
            some = partial(_some, moving)
            course = _Course(some(direction), some(earlier), some(size), some(steps))
            rest = loss.of(moving), some(penalty), Point(*map(some, at))
            found = _descend(
                Designs(*map(some, designs)), *rest, some(tolerance), some(moving), course
            )
            at = Point(*map(np.copy, at))
            for every, own in zip(at, found, strict=True):
                every[moving] = own
            break
        gradient = designs.gradient(at.slope) + ridge * at.w
        steepest = designs.precondition(gradient, at.curvature, penalty)
        if loss.coupled:
            steepest -= steepest.mean(-2, keepdims=True)
        kept = loss.dot(steepest, gradient - earlier) / size  # Polak and Ribiere's
        direction = np.maximum(kept, 0) * direction - steepest
        earlier, size = gradient, np.abs(loss.dot(steepest, gradient)) + 1e-300
        at, gain = _step(loss, ridge, at, direction, designs.scores(direction), moving)
        if isinstance(loss, SquaredHinge):
            hidden = _hidden(designs, at, penalty)
            gain *= hidden
            steps = np.where((hidden > 10) & (designs.columns <= _FEW_COLUMNS), 1, steps)
        moving, steps = moving & (gain > tolerance), steps - 1
        if (slow := moving & (steps == 0)).any():
            at, moving = _by_newton(designs, loss, ridge, at, tolerance, slow), moving & ~slow
    return at


def _hidden(designs: Designs, at: Point, penalty: Floats) -> Floats:
    """How many times more than a step's gain each task may still have to gain.

    With few rows inside a hinge's margin, some directions are held by the penalty alone. The
    preconditioner takes them to be as stiff as the rest, and barely moves along them.
    """
    inside = at.curvature.sum(-1) / 2
    few = inside < 1.5 * designs.columns[:, None, None]
    hidden: Floats = np.maximum((few * inside).max((1, 2)) / 50 / penalty.ravel(), 1)
    return hidden


def _by_newton(
    designs: Designs, loss: Loss, ridge: Floats, at: Point, tolerance: Floats, slow: Bools
) -> Point:
    """For rows whose curvatures differ widely, as where a light penalty separates the classes."""
    w = at.w.copy()
    for task, fold in product(np.flatnonzero(slow), range(w.shape[1])):
        design = designs.designs[task, fold % designs.designs.shape[1]]
        if not is_too_large(loss, int(design.any(1).sum())):
            own = type(loss)(loss.y[task, 0], loss.train[task, fold])
            found = minima(design, own, ridge[task, fold, 0], w[task, fold], tolerance[task])
            w[task, fold] = np.vstack([each.w for each in found])
    scores = np.where(slow[:, None, None, None], designs.scores(w), at.scores)
    return Point(w, scores, *loss(scores))


def _some(which: Bools, values: Any) -> Any:
    return None if values is None else values[which]


def _step(
    loss: Loss, ridge: Floats, at: Point, direction: Floats, change: Floats, moving: Bools
) -> tuple[Point, Floats]:
    """Newton's step along a line, shortened until it gains. Also each task's promised gain."""
    pull = ridge * direction
    lean, stiffness = loss.dot(pull, at.w), loss.dot(pull, direction)
    slope = loss.dot(at.slope, change) + lean
    bend = loss.bend(at.slope, at.curvature, change) + stiffness
    usable = (bend > 0) & moving[:, None, None, None]
    length = np.divide(-slope, bend, out=np.zeros_like(slope), where=usable)
    value = at.value + loss.dot(ridge * at.w, at.w) / 2
    promised = -(slope * length).sum((1, 2, 3)) / (value.sum((1, 2, 3)) + 1e-300)
    for _ in range(60):
        scores = length * change
        scores += at.scores
        local = loss(scores)
        rise = local.value - at.value + length * (lean + length * stiffness / 2)
        overshot = rise > 0.1 * length * slope + 1e-13 * value
        if not overshot.any():
            break
        length = np.where(overshot, length / 2, length)
    return Point(at.w + length * direction, scores, *local), promised
