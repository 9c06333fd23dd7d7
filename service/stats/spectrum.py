"""One decomposition Z = U diag(sqrt(s)) V', which serves ridge at every penalty."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from service.stats.arrays import Floats, ratio
from service.stats.lazy import lazy
from service.stats.products import gram, product
from service.stats.sample import Blocks

_EPSILON = float(np.finfo(float).eps)


class Spectrum:
    """Of a centred design. The longer of U and V is formed only if it is asked for."""

    def __init__(self, z: Floats, precise: bool = False) -> None:
        """`precise` takes the SVD itself: a cross-product squares the condition number."""
        self.z = z
        wide = z.shape[1] > z.shape[0]
        if not precise:
            self._keep(np.linalg.eigh(gram(z.T if wide else z)), wide, z.shape)
            return
        u, roots, vt = linalg.svd(z, full_matrices=False, check_finite=False)
        keep = roots > roots[0] * _EPSILON * max(*z.shape, 100)
        keep[len(z) - 1 :] = False
        self.shape, self._has_u, self._has_v = z.shape, True, True
        self.values: Floats = roots[keep] ** 2
        self.roots: Floats = np.sqrt(self.values)
        self.u, self.v = u[:, keep], vt[keep].T

    def _keep(self, eigen: tuple[Floats, Floats], wide: bool, shape: tuple[int, ...]) -> None:
        values, vectors = eigen
        rank = min(int((values > values[-1] * 1e-13).sum()), shape[0] - 1)
        self.shape, self._has_u, self._has_v = shape, wide, not wide
        self.values = values[::-1][:rank].copy()
        self.roots = np.sqrt(self.values)
        setattr(self, "u" if wide else "v", vectors[:, ::-1][:, :rank].copy())

    @lazy
    def u(self) -> Floats:
        return product(self.z, self.v / self.roots)

    @lazy
    def v(self) -> Floats:
        return product(self.z.T, self.u / self.roots)

    def project(self, y: Floats) -> Floats:
        """U'y, (rank, outputs)."""
        return self.u.T @ y if self._has_u else (self.v / self.roots).T @ (self.z.T @ y)

    def expand(self, coordinates: Floats) -> Floats:
        """V coordinates, (p, outputs)."""
        if self._has_v:
            return self.v @ coordinates
        return self.z.T @ (self.u @ (coordinates / self.roots[:, None]))

    def rotate(self, z: Floats) -> Floats:
        """z V, (rows, rank)."""
        return z @ self.v if self._has_v else (z @ self.z.T) @ (self.u / self.roots)

    def gains(self, penalties: Floats) -> Floats:
        """(rank, penalties): ridge weights are V (gain * U'y)."""
        return self.roots[:, None] / (self.values[:, None] + penalties)

    def effective_parameters(self, penalties: Floats) -> Floats:
        kept: Floats = self.roots @ self.gains(penalties)
        return kept

    def unexplained(self, y: Floats, projection: Floats) -> Floats:
        """The sum of squares of each centred output that lies outside the design's span."""
        total: Floats = (y * y).sum(0)
        if len(self.values) == len(y) - 1:
            return np.zeros_like(total)
        left: Floats = total - (projection**2).sum(0)
        if (left < 1e-6 * total).any():
            left = ((y - self.u @ projection) ** 2).sum(0)
        return left

    def residualise(self, z: Floats, rotated: Floats, penalty: float, blocks: Blocks) -> Floats:
        """Each block's columns of new rows, less their ridge prediction from all the others.

        With P = (Z'Z + penalty I)^-1 that is z P[:, B] P[B, B]^-1. Columns follow `blocks`.
        `rotated` is z V.
        """
        v = self.v[blocks.columns]
        if len(self.values) == self.z.shape[1]:
            inside, outside = 1 / (self.values + penalty), 0.0
        else:
            penalty = max(penalty, 1e-8 * self.values.min(initial=1.0))
            inside, outside = -self.values / (self.values + penalty), 1.0
        whitened = (rotated * inside) @ v.T
        if outside:
            whitened += z[:, blocks.columns]
        left = ratio(whitened, (v * v) @ inside + outside, 0.0)
        for block in np.flatnonzero(blocks.sizes > 1):
            at = slice(blocks.bounds[block], blocks.bounds[block + 1])
            rows = v[at]
            if outside and len(rows) > len(inside):  # Woodbury, so that no p x p matrix is formed
                core = np.diag(1 / inside) + rows.T @ rows
                left[:, at] = whitened[:, at] - whitened[:, at] @ rows @ np.linalg.solve(
                    core, rows.T
                )
            else:
                corner = (rows * inside) @ rows.T + outside * np.eye(len(rows))
                left[:, at] = np.linalg.solve(corner, whitened[:, at].T).T
        return left


class Implied(Spectrum):
    """From the eigenvalues and vectors of Z'Z or, if `wide`, ZZ'. Z is made only if needed."""

    def __init__(
        self,
        eigen: tuple[Floats, Floats],
        wide: bool,
        shape: tuple[int, int],
        design: Callable[[], Floats],
    ) -> None:
        self._keep(eigen, wide, shape)
        self._design = design

    @lazy
    def z(self) -> Floats:
        return self._design()


def decomposition_seconds(n: int, p: int) -> float:
    """A rough cost of standardising and decomposing, for deciding where work runs."""
    short = min(n, p)
    return 3e-4 + n * p * (6e-9 + short * 4e-11) + short**2 * 1e-7 + short**3 * 2e-10
