"""Logistic regression: sum(log loss) + penalty |w|^2 / 2. Many classes are multinomial."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from service.stats.arrays import Floats
from service.stats.kinds.newton import NewtonLearner
from service.stats.kinds.smooth import LogLoss, Loss, Multinomial
from service.stats.model import probabilities
from service.stats.sample import Sample


@dataclass(frozen=True)
class Logistic(NewtonLearner):
    def objective(self, y: Floats, train: Floats) -> Loss:
        return (LogLoss if y.shape[-2] == 1 else Multinomial)(y, train)

    def loss(self, y: Floats, scores: Floats) -> Floats:
        chances = probabilities(np.asfortranarray(scores))  # short rows are slow to sum
        own = (
            np.abs(1 - y - chances)[:, 0] if y.shape[1] == 1 else np.einsum("ij,ij->i", y, chances)
        )
        losses: Floats = -np.log(np.maximum(own, 1e-15))
        return losses

    def fit_each(self, z: Floats, sample: Sample) -> tuple[Floats, Floats] | None:
        """Newton steps on every column's two coefficients at once, each step of bounded length."""
        if sample.classes != 2 or not self.is_fixed:
            return None
        y, penalty = sample.y, self.fixed(1)[0]
        slope, intercept = np.zeros(z.shape[1]), np.full(z.shape[1], special.logit(y.mean()))
        for _ in range(100):
            chances = special.expit(z * slope + intercept)
            errors, curvature = chances - y, chances * (1 - chances)
            weighted = curvature * z
            a, b, c = (weighted * z).sum(0) + penalty, weighted.sum(0), curvature.sum(0) + 1e-12
            up, level = (errors * z).sum(0) + penalty * slope, errors.sum(0)
            steps = np.array([c * up - b * level, a * level - b * up]) / (a * c - b * b)
            steps /= np.maximum(np.abs(steps).max(0), 1)
            slope, intercept = slope - steps[0], intercept - steps[1]
            if np.abs(steps).max() < 1e-5:
                break
        return slope[:, None], intercept[:, None]
