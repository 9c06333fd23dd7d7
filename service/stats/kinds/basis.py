"""The design as the smooth losses' solvers take it: (1 + columns, n), with the ones first."""

from functools import reduce

import numpy as np
from scipy.linalg import lapack

from service.stats.arrays import Floats, chunks
from service.stats.lazy import lazy
from service.stats.products import gram
from service.stats.spectrum import Spectrum


class Basis:
    """A wide design is rotated into its row space, where its columns are orthogonal."""

    def __init__(self, z: Floats) -> None:
        self.spectrum = spectrum = Spectrum(z) if z.shape[1] > len(z) else None
        self.design = with_ones(z if spectrum is None else spectrum.u * spectrum.roots)

    def weights(self, coefficients: Floats) -> Floats:
        """(p, outputs), from (outputs, 1 + columns)."""
        slopes = coefficients[:, 1:].T
        return slopes if self.spectrum is None else self.spectrum.expand(slopes)

    @lazy
    def axes(self) -> tuple[Floats, Floats]:
        """The variances of an unrotated design along its principal axes, and those as columns."""
        columns, axes = self.design[1:], np.eye(len(self.design))
        values, axes[1:, 1:] = np.linalg.eigh(gram(columns.T) / columns.shape[1])
        return np.append(1, np.maximum(values, 1e-13)), axes


def with_ones(z: Floats) -> Floats:
    design = np.ones((z.shape[1] + 1, len(z)))
    for rows in chunks(len(z), z.shape[1], 1 << 14):  # a piece is transposed within the cache
        design[1:, rows] = z[rows].T
    return design


def cross_product(design: Floats, weights: Floats) -> Floats:
    """X diag(weights) X', for n weights that are not negative."""
    roots, step = np.sqrt(weights), max(2048, 2 * len(design))
    parts = (design[:, rows] * roots[..., rows] for rows in chunks(design.shape[1], 1, step))
    return reduce(np.add, (part @ part.T for part in parts))


def factorised(hessian: Floats, penalty: float, size: int) -> Floats:
    """Cholesky's lower factor, once the penalty is added to each block of `size` coefficients.

    It reads the upper triangle, and overwrites it.
    """
    diagonal = np.einsum("ii->i", hessian).reshape(-1, size)
    diagonal *= 1 + 1e-13
    diagonal[:, 1:] += penalty
    diagonal[:, 0] += 1e-9 * penalty
    factor: Floats = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)[0]
    return factor


def effective_parameters(factor: Floats, penalty: float) -> float:
    """The trace of the hat matrix, less the intercept's 1."""
    inverse = lapack.dtrtri(factor, lower=True)[0][:, 1:].T
    return len(inverse) - penalty * float(np.vdot(inverse, inverse))
