"""The few factorisations and solves that everything here rests on, in place and without copies.

A factor is an upper-triangular U in row order with U'U = C, which LAPACK sees as a lower one.
SciPy's LAPACK calls hold the interpreter's lock. So a middling matrix is worked in strips of rows,
by NumPy's products, which are about as quick and let two fits run at once.
"""

import numpy as np
from scipy.linalg import blas, lapack

from service.stats.gp.arrays import Array, blocks, row_squares
from service.stats.gp.evidence import Singular
from service.stats.threads import shared_if_large

_FACTORISED_IN_STRIPS = range(500, 2500)
_INVERTED_IN_STRIPS = range(100, 2500)
_MOST_PIVOT_RATIO = 300
"""Strips multiply by inverses where LAPACK solves, which loses digits where there is no noise."""


def _strips(n: int) -> list[slice]:
    return list(blocks(n, n, cells=0))


def factorise(matrix: Array) -> Array:
    """The Cholesky factor, from the upper triangle of `matrix`, which it overwrites."""
    if len(matrix) not in _FACTORISED_IN_STRIPS:
        return _factorise_whole(matrix)
    for rows in _strips(len(matrix)):
        above, height = matrix[: rows.start, rows.start :], rows.stop - rows.start
        strip = above[:, :height].T @ above
        np.subtract(matrix[rows, rows.start :], strip, out=strip)
        corner = _factorise_whole(strip[:, :height].copy())
        solved = blas.dtrsm(1.0, corner.T, strip.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        matrix[rows, : rows.start] = 0
        matrix[rows, rows] = corner
        matrix[rows, rows.stop :] = solved.T[:, height:]
    return matrix


def _factorise_whole(matrix: Array) -> Array:
    with shared_if_large(len(matrix)):
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    factor: Array = lower.T
    if failed or not np.isfinite(factor.trace()):
        raise Singular
    return factor


def log_determinant(factor: Array) -> float:
    return 2 * float(np.log(np.abs(factor.diagonal())).sum())


def solve(factor: Array, right: Array) -> Array:
    """C^-1 right, for a vector."""
    half = blas.dtrsv(factor.T, right, lower=True)
    solution: Array = blas.dtrsv(factor.T, half, lower=True, trans=1, overwrite_x=True)
    return solution


def whiten(factor: Array, rows: Array) -> Array:
    """rows U^-1, whose rows have the products rows C^-1 rows'. It may overwrite `rows`."""
    with shared_if_large(len(factor)):
        whitened: Array = blas.dtrsm(1.0, factor.T, rows.T, lower=True, overwrite_b=True).T
    return whitened


def inverse_factor(factor: Array) -> Array:
    """U^-1, whose rows have the products C^-1."""
    with shared_if_large(len(factor)):
        inverse: Array = lapack.dtrtri(factor.T, lower=True)[0].T
    return inverse


def inverse_diagonal(factor: Array) -> Array:
    """The diagonal of C^-1, overwriting the factor."""
    with shared_if_large(len(factor)):
        return row_squares(lapack.dtrtri(factor.T, lower=True, overwrite_c=True)[0].T)


def inverse(factor: Array) -> Array:
    """C^-1, in place of the factor.

    In strips it is Takahashi's recurrence, U C^-1 = U'^-1, from the last rows up.
    """
    n, pivots = len(factor), factor.diagonal()
    if n not in _INVERTED_IN_STRIPS or pivots.max() > _MOST_PIVOT_RATIO * pivots.min():
        with shared_if_large(n):
            whole: Array = lapack.dpotri(factor.T, lower=True, overwrite_c=True)[0].T
        for rows in _strips(n):
            whole[rows.stop :, rows] = whole[rows, rows.stop :].T
            whole[rows, rows] += np.triu(whole[rows, rows], 1).T
        return whole
    for rows in reversed(_strips(n)):
        rest, corner = slice(rows.stop, n), inverse_factor(factor[rows, rows])
        pull = -corner @ factor[rows, rest]
        np.matmul(pull, factor[rest, rest], out=factor[rows, rest])
        factor[rest, rows] = factor[rows, rest].T
        factor[rows, rows] = corner @ corner.T + pull @ factor[rest, rows]
    return factor
