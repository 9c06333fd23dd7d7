"""Each closed form for halves, held to a plain fit on each."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn import linear_model

from service.stats import halves, splits
from service.stats.kinds.bayesian import BayesianLinear
from service.stats.kinds.ols import LeastSquares
from service.stats.kinds.ridge import Ridge
from service.stats.refits import WEIGHTS, describe
from service.stats.sample import Sample, as_groups
from service.stats.scaler import standardise
from tests.simulated import linear

LEARNERS = {
    "tuned": Ridge(),
    "fixed": Ridge((7.0,)),
    "listed": Ridge((1.0, 10.0, 100.0)),
    "by_output": Ridge(by_output=(2.0, 50.0)),
    "bayesian": BayesianLinear(),
    "empirical": BayesianLinear(marginalized=False),
    "ols": LeastSquares(),
}
CASES = [
    (name, n, p, grouped)
    for name in LEARNERS
    for n, p in [(41, 5), (60, 45), (30, 200), (41_000, 4)]
    for grouped in (False, True)
    if not (name == "ols" and 2 * p > n)
    and not (grouped and name in ("bayesian", "empirical"))
    and not (name == "empirical" and 2 * p > n)  # its noise collapses, where rounding decides
]


def fit_halves(learner, sample, rng):
    first = splits.halves(sample, 3, rng)
    fits = halves.Halves(learner, sample, standardise(sample)[1])
    found = fits(first, np.broadcast_to(sample.y, (3, *sample.y.shape)))
    parts = [sample.take(np.flatnonzero(rows)) for each in first for rows in (each, ~each)]
    return found.reshape(6, *found.shape[2:]), parts


@pytest.mark.parametrize(("name", "n", "p", "grouped"), CASES)
def test_the_shortcut_gives_what_refits_give(monkeypatch, name, n, p, grouped):
    monkeypatch.setattr(halves, "described", None)  # so that it cannot fall back on refits
    rng, learner = np.random.default_rng(n), LEARNERS[name]
    x, y = linear(rng, n, p, shared=0.4)
    x[:, 0], x[:, 1] = np.arange(n) < 2, 300 + 20 * x[:, 1]  # the first is constant in some halves
    groups = as_groups(np.sort(rng.integers(n // 2, size=n))) if grouped else None
    sample = Sample(x, np.column_stack([y, rng.normal(size=n)]), groups=groups)
    found, parts = fit_halves(learner, sample, rng)
    expected = np.array([describe(learner.fit(part), part) for part in parts])
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("p", [6, 150])
@pytest.mark.parametrize("outlier", [1e3, 1e7, 1e9])
def test_an_outlier_in_one_half_does_not_hide_its_column_in_the_other(p, outlier):
    rng = np.random.default_rng(0)
    x, y = linear(rng, 80, p)
    x[5, 1] = outlier
    found, parts = fit_halves(Ridge((7.0,)), Sample(x, y[:, None]), rng)
    expected = [linear_model.Ridge(7).fit(zscore(part.x), part.y[:, 0]).coef_ for part in parts]
    assert found[:, WEIGHTS, :, 0] == pytest.approx(np.array(expected))
