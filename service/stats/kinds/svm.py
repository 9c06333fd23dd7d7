"""Linear support vector machines, with scikit-learn's losses and a free intercept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from service.stats.arrays import Floats
from service.stats.kinds.absolute import least_absolute_error
from service.stats.kinds.folded import Stack, Task
from service.stats.kinds.hessian import hessian_seconds
from service.stats.kinds.newton import NewtonLearner
from service.stats.kinds.path import Solution
from service.stats.kinds.platt import platt_links
from service.stats.kinds.ridge import Ridge
from service.stats.kinds.smooth import Hyperbola, Loss, SquaredHinge
from service.stats.learner import HeldOut, Learner
from service.stats.model import Link
from service.stats.sample import Sample


@dataclass(frozen=True)
class SupportVectorClassifier(NewtonLearner):
    """The squared hinge loss, one class against the rest."""

    def objective(self, y: Floats, train: Floats) -> Loss:
        return SquaredHinge(y, train)

    def grid(self, task: Task) -> Floats:
        return 10 * super().grid(task)

    def loss(self, y: Floats, scores: Floats) -> Floats:
        short = np.maximum(1 - (2 * y - 1) * scores, 0)
        losses: Floats = np.einsum("ij,ij->i", short, short)
        return losses

    def links(self, samples: list[Sample], held_scores: Callable[[], list[HeldOut]]) -> list[Link]:
        return platt_links(samples, held_scores())

    def seconds(self, n: int, p: int, outputs: int) -> float:
        return super().seconds(n, p, outputs) * (3 if self.is_fixed else 1) + 3e-4


@dataclass(frozen=True)
class SupportVectorRegressor(NewtonLearner):
    """The absolute error. Tuning rounds its corner."""

    def objective(self, y: Floats, train: Floats) -> Loss:
        return Hyperbola(y, train)

    def grid(self, task: Task) -> Floats:
        y = task.sample.y.T
        return super().grid(task) / Hyperbola(y, np.ones_like(y)).spread.item()

    def solve(self, stack: Stack, penalties: Floats) -> list[Solution]:
        return least_absolute_error(stack, penalties)

    def seconds(self, n: int, p: int, outputs: int) -> float:
        return super().seconds(n, p, outputs) + 15 * outputs * hessian_seconds(n, p)

    def alone(self) -> Learner:
        return self if self.is_fixed else Ridge((0.0,))
