"""The design as the smooth losses' solvers take it: (1 + columns, n), with the ones first."""

import numpy as np

from service.stats.arrays import Floats, chunks
from service.stats.lazy import lazy
from service.stats.products import gram
from service.stats.spectrum import Spectrum


class Basis:
    """A wide design is rotated into its row space, where its columns are orthogonal."""

    def __init__(self, z: Floats) -> None:
        self.spectrum = spectrum = Spectrum(z) if z.shape[1] > len(z) else None
        self.design = np.empty(
            (1 + (z.shape[1] if spectrum is None else len(spectrum.roots)), len(z))
        )
        fill(self.design, z if spectrum is None else spectrum.u * spectrum.roots)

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


def fill(design: Floats, z: Floats) -> None:
    """Writes the ones and then z's columns, as the first rows of `design`."""
    design[0] = 1
    for rows in chunks(len(z), z.shape[1], 1 << 14):  # a piece is transposed within the cache
        design[1 : 1 + z.shape[1], rows] = z[rows].T
