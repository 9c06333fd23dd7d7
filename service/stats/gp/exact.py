"""The exact process, by one rows x rows factorisation (Rasmussen and Williams, algorithm 2.1)."""

from collections.abc import Iterable, Iterator

import numpy as np

from service.stats.gp import derivative, triangular
from service.stats.gp.arrays import Array, blocks
from service.stats.gp.covariance import evaluate, values
from service.stats.gp.evidence import Evidence, Objective, Slopes
from service.stats.gp.kernel import Kernel
from service.stats.gp.pairs import Pairs
from service.stats.gp.waves import Line

MAX_ROWS = 8000
_KEEP_GEOMETRY_ROWS = 3000

Strips = Iterable[tuple[slice, Pairs]]


def _strips(z: Array) -> Iterator[tuple[slice, Pairs]]:
    """The upper triangle, a few rows at a time."""
    z = np.asfortranarray(z)  # so that NumPy's inner loops run along the rows, which are many
    for rows in blocks(len(z), len(z), cells=max(1 << 16, z.size)):
        yield rows, Pairs(z[rows], z[rows.start :])


def _factor(kernel: Kernel, noise_sd: float, n: int, strips: Strips) -> Array:
    matrix = np.empty((n, n))
    for rows, pairs in strips:
        matrix[rows, rows.start :] = values(kernel, pairs)
    matrix.flat[:: n + 1] += noise_sd**2
    return triangular.factorise(matrix)


def factor(kernel: Kernel, noise_sd: float, z: Array) -> Array:
    """The Cholesky factor of K + noise_sd^2 I."""
    return _factor(kernel, noise_sd, len(z), _strips(z))


def objective(asked: Kernel, z: Array, y: Array) -> Objective:
    n, line = len(y), Line.of(asked, z, y)
    kept = list(_strips(z)) if n <= _KEEP_GEOMETRY_ROWS or z.shape[1] > 100 else None

    def evidence(kernel: Kernel, noise_sd: float) -> Evidence:
        if line and (found := line.evidence(asked, kernel, noise_sd)):
            return found
        root = _factor(kernel, noise_sd, n, kept or _strips(z))
        weights = triangular.solve(root, y)
        return Evidence(
            n,
            float(y @ weights),
            triangular.log_determinant(root),
            lambda: _slopes(kernel, asked, noise_sd, kept or _strips(z), root, weights),
        )

    return evidence


def _slopes(
    kernel: Kernel, asked: Kernel, noise_sd: float, strips: Strips, root: Array, weights: Array
) -> Slopes:
    n = len(weights)
    precision = triangular.inverse(root)
    traces, moved = [], np.empty(0)
    for rows, pairs in strips:
        derivatives, height = evaluate(kernel, asked, pairs)[1], len(pairs.a)
        # Cells to the right of the strip's square stand for their mirror images too.
        halved = precision[rows, rows.start :].copy()
        halved[:, :height] /= 2
        traces.append(2 * derivative.against(derivatives, halved))
        if not rows.start:
            moved = np.zeros((n, len(traces[0]) + 1), order="F")  # dC a
        moved[rows, :-1] += derivative.times(derivatives, weights[rows.start :], height)
        if rows.stop < n:
            mirrored = [each.transposed() for each in derivatives]
            below = derivative.times(mirrored, weights[rows], len(pairs.b))[height:]
            moved[rows.stop :, :-1] += below
    moved[:, -1] = 2 * noise_sd**2 * weights
    curvature = moved.T @ (precision @ moved)
    complexity = np.append(np.sum(traces, axis=0), 2 * noise_sd**2 * precision.trace())
    return Slopes(weights @ moved, complexity, (curvature + curvature.T) / 2)
