import numpy as np
import pytest
from sklearn import linear_model

from service.stats.kinds.leave_out import LeaveOut
from service.stats.kinds.ridge import Ridge
from service.stats.sample import Sample
from service.stats.scaler import standardise
from service.stats.spectrum import Spectrum
from tests.simulated import linear


@pytest.mark.parametrize("p", [5, 120])
def test_groups_of_every_size_have_the_errors_of_refits_without_them(p):
    rng = np.random.default_rng(p)
    groups = rng.permutation(np.repeat(np.arange(14), [1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7, 7, 9, 12]))
    x, y = linear(rng, len(groups), p)
    sample = Sample(x, np.column_stack([y, x[:, 0] ** 2]), groups=groups)
    z, penalties = standardise(sample)[1], np.array([0.5, 40.0])
    expected = np.empty((2, *sample.y.shape))
    for k, penalty in enumerate(penalties):
        for out in (groups == g for g in range(14)):
            peer = linear_model.Ridge(penalty).fit(z[~out], sample.y[~out])
            expected[k, out] = sample.y[out] - peer.predict(z[out])
    spectrum = Spectrum(z)
    found = LeaveOut(spectrum, sample, spectrum.project(sample.y - sample.y.mean(0)))
    assert found.squared_errors(penalties) == pytest.approx((expected**2).sum(1))
    assert found.errors(penalties) == pytest.approx(expected.diagonal(0, 0, 2))


def test_a_columns_offset_has_no_say_in_the_penalty():
    """A row that alone sets a weight magnifies whatever rounding leaves of a column's mean."""
    rng = np.random.default_rng(1)
    for _ in range(20):
        x, y = linear(rng, 60, 10)
        x[:, 0] = np.arange(60) == 0
        shifted = x * 1e-3 + 1e6 * (np.arange(10) == 4)
        plain, moved = (Ridge().fit(Sample(each, y[:, None])).model for each in (x, shifted))
        assert moved.weights == pytest.approx(plain.weights, abs=1e-3)
