"""The few LAPACK calls that everything here rests on, in place and without copies.

A factor is an upper-triangular U in row order with U'U = C, which LAPACK sees as a lower one.
"""

import numpy as np
from scipy.linalg import blas, lapack

from service.stats.gp.arrays import Array, row_squares
from service.stats.gp.evidence import Singular
from service.stats.threads import shared_if_large


def factorise(matrix: Array) -> Array:
    """The Cholesky factor, from the upper triangle of `matrix`, which it overwrites."""
    with shared_if_large(len(matrix)):
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    factor: Array = lower.T
    if failed or not np.isfinite(factor.diagonal()).all():
        raise Singular
    return factor


def log_determinant(factor: Array) -> float:
    return 2 * float(np.log(np.abs(factor.diagonal())).sum())


def solve(factor: Array, right: Array) -> Array:
    """C^-1 right"""
    solution: Array = lapack.dpotrs(factor.T, right, lower=True)[0]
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


def upper_inverse(factor: Array) -> Array:
    """The upper triangle of C^-1, in place of the factor."""
    with shared_if_large(len(factor)):
        inverse: Array = lapack.dpotri(factor.T, lower=True, overwrite_c=True)[0].T
    return inverse
