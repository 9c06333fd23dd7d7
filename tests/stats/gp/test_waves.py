"""On one column, the sum of waves gives what a factorisation of the rows gives."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from service.stats.gp import exact, process
from service.stats.gp.kernel import Kernel
from service.stats.gp.waves import Line
from tests.stats.gp.cases import wavy

X, Y = wavy(300, 1)
Y = Y - Y.mean()
Z = np.column_stack([np.ones(len(X)), X, np.zeros(len(X))])
SETTINGS = [(1.0, 0.2, 0.3), (0.01, 1.0, 1.0), (30.0, 3.0, 0.1), (5.0, 100.0, 0.5)]


@pytest.mark.parametrize(("amplitude", "length", "noise_sd"), SETTINGS)
def test_a_fit_agrees_with_scikit_learn(amplitude, length, noise_sd):
    kernel = Kernel(amplitude=amplitude, length_scale=(length,))
    assert Line.of(kernel, Z, Y).solve(kernel, noise_sd)
    ours = process.fit(Z, Y, kernel, noise_sd, feature_sd=np.ones(3))
    twin = amplitude**2 * sk.RBF(length)
    theirs = GaussianProcessRegressor(twin, alpha=noise_sd**2, optimizer=None).fit(Z, Y)
    assert ours.log_evidence == pytest.approx(theirs.log_marginal_likelihood_value_, rel=1e-9)
    assert_allclose(ours.mean(2 * Z - 1), theirs.predict(2 * Z - 1), atol=1e-6)
    inverse = np.linalg.inv(twin(Z) + noise_sd**2 * np.eye(len(Z)))
    assert_allclose(ours.precisions, inverse.diagonal(), rtol=1e-7)


@pytest.mark.parametrize(("amplitude", "length", "noise_sd"), SETTINGS)
@pytest.mark.parametrize(
    "asked",
    [Kernel(), Kernel(ard=True), Kernel(amplitude=1.0), Kernel(features=(1,), length_scale=(1.0,))],
)
def test_slopes_agree_with_those_of_the_rows(asked, amplitude, length, noise_sd, monkeypatch):
    lengths = (7.0, length, 9.0) if asked.ard else (length,)
    kernel = replace(asked, amplitude=amplitude, length_scale=lengths)
    ours = Line.of(asked, Z, Y).evidence(asked, kernel, noise_sd).slopes()
    monkeypatch.setattr(Line, "of", lambda *_: None)
    plain = exact.objective(asked, Z, Y)(kernel, noise_sd).slopes()
    for own, expected in zip(astuple(ours), astuple(plain), strict=True):
        assert_allclose(own, expected, rtol=1e-6, atol=1e-5)


def test_two_columns_are_no_line_even_if_their_ends_agree():
    z = Z.copy()
    z[5, 2] = 1
    assert Line.of(Kernel(), z, Y) is None
    assert Line.of(Kernel(features=(1, 0)), z, Y)
