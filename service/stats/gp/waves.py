"""An RBF kernel on one column as a short sum of waves, exact to rounding and linear in the rows.

The kernel is the Fourier transform of a normal density. The trapezoid rule for that integral gives
the kernel plus copies of it a period apart, so a period well past the column's range leaves only
the kernel. The process is then Bayesian linear regression on those sines and cosines.
"""

from dataclasses import dataclass
from math import ceil, log, pi, sqrt
from typing import cast

import numpy as np

from service.stats.gp import triangular, weight_space
from service.stats.gp.arrays import Array, row_squares
from service.stats.gp.evidence import Evidence, Slopes
from service.stats.gp.kernel import Kernel
from service.stats.gp.pairs import coordinates

_REACH = 8.5
"""The SDs at which a normal density is lost to rounding."""
_MOST_CONDITION = 1e9
"""Of the covariance. Past it, weights on the rows are too rough when taken from residuals."""
_LONGEST = 30
"""In ranges of the column. Past it, rounding hides the information on the length scale."""


@dataclass(frozen=True)
class Waves:
    """The regression at one setting of the parameters."""

    basis: Array
    """(rows, waves), whose weights have the prior N(0, I)."""
    by_length: Array
    """d log(a wave's prior variance) / d log(length scale)"""
    noise_sd: float
    residuals: Array
    solution: weight_space.Solution

    def precisions(self) -> Array:
        """The diagonal of C^-1."""
        leverages = row_squares(triangular.whiten(self.solution.root, self.basis / self.noise_sd))
        return (1 - leverages) / self.noise_sd**2


@dataclass(frozen=True)
class Line:
    """The only one of a kernel's columns that varies, and the targets."""

    place: int
    """Among the kernel's columns."""
    x: Array
    """From 0 up."""
    y: Array

    @staticmethod
    def of(kernel: Kernel, z: Array, y: Array) -> "Line | None":
        if kernel.type != "rbf":
            return None
        own = coordinates(z, kernel.features)
        if np.count_nonzero(own[0] != own[-1]) > 1:
            return None
        varying = np.flatnonzero((own != own[0]).any(axis=0))
        if len(varying) != 1:
            return None
        x = own[:, varying[0]]
        return Line(int(varying[0]), x - x.min(), y)

    def _length(self, kernel: Kernel) -> float:
        return cast(tuple[float, ...], kernel.length_scale)[self.place if kernel.ard else 0]

    def solve(self, kernel: Kernel, noise_sd: float) -> Waves | None:
        """None where a factorisation of the rows is quicker, or more precise."""
        amplitude, length, n = cast(float, kernel.amplitude), self._length(kernel), len(self.y)
        period = self.x.max() / length + _REACH  # in length scales
        count = _REACH * period / (2 * pi) + 1
        if not (4 * count < n and amplitude < noise_sd * sqrt(_MOST_CONDITION / n)):
            return None
        step = 2 * pi / period
        squares = np.repeat(step * np.arange(ceil(count)), 2) ** 2
        turns = np.empty((n, ceil(count)), complex)
        turns[:, 0] = 1
        turns[:, 1:] = np.exp(self.x * (1j * step / length))[:, None]
        basis = turns.cumprod(axis=1, out=turns).view(float)
        sds = amplitude * sqrt(step * sqrt(2 / pi)) * np.exp(squares / -4)
        sds[0] /= sqrt(2)  # a constant has no twin of negative frequency
        basis *= sds

        noise = noise_sd**2
        root = triangular.factorise(basis.T @ basis / noise + np.eye(len(sds)))
        mean = triangular.solve(root, self.y @ basis / noise)
        residuals = self.y - basis @ mean
        misfit = float(residuals @ residuals / noise + mean @ mean)
        complexity = triangular.log_determinant(root) + 2 * n * log(noise_sd)
        solution = weight_space.Solution(mean, root, misfit, complexity)
        return Waves(basis, 1 - squares, noise_sd, residuals, solution)

    def evidence(self, asked: Kernel, kernel: Kernel, noise_sd: float) -> Evidence | None:
        flat = self._length(kernel) > _LONGEST * self.x.max()
        if flat or (waves := self.solve(kernel, noise_sd)) is None:
            return None
        solution, by_length, n = waves.solution, waves.by_length, len(self.y)

        def slopes() -> Slopes:
            lengths = len(cast(tuple[float, ...], kernel.length_scale))
            by_parameter = np.zeros((len(by_length), 1 + lengths))
            by_parameter[:, 0] = 2
            by_parameter[:, 1 + self.place * kernel.ard] = by_length
            learned = slice(asked.amplitude is not None, 1 if asked.length_scale else None)
            return weight_space.slopes(solution, by_parameter[:, learned], n)

        return Evidence(n, solution.misfit, solution.complexity, slopes)
