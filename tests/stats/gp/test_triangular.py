"""Whole or in strips, factors and inverses agree with NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from service.stats.gp import triangular
from service.stats.gp.evidence import Singular


def series(n, noise):
    """Rows in order are the worst case for strips."""
    x = np.sort(np.random.default_rng(n).normal(size=n))
    return np.exp(-((x[:, None] - x) ** 2)), noise * np.eye(n)


@pytest.mark.parametrize("n", [1, 60, 145, 528, 529])
@pytest.mark.parametrize("noise", [1.0, 2e-5, 1e-9])
def test_factor_and_inverse(n, noise):
    signal, diagonal = series(n, noise)
    matrix = signal + diagonal
    factor = triangular.factorise(np.where(np.tri(n, k=-1), np.nan, matrix))
    assert not np.tril(factor, -1).any()
    assert_allclose(factor.T @ factor, matrix, atol=1e-14)
    inverse, expected = triangular.inverse(factor), np.linalg.inv(matrix)
    assert_allclose(inverse, expected, atol=1e-4 / noise)
    strengths = np.linalg.eigvalsh(signal)
    trace = (strengths / (strengths + noise)).sum()
    assert np.vdot(inverse, signal) == pytest.approx(trace, abs=1e-11 / noise + 1e-5)


@pytest.mark.parametrize("n", [60, 528])
@pytest.mark.parametrize("last", [-1.0, np.nan, np.inf])
def test_a_matrix_with_no_factor_is_singular(n, last):
    with pytest.raises(Singular):
        triangular.factorise(np.diag([*np.ones(n - 1), last]))
