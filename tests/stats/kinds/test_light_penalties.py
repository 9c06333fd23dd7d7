"""Penalties so light that the fit passes through its rows, or separates its classes."""

import numpy as np
import pytest
from scipy import optimize
from sklearn.linear_model import lars_path

from service.stats.kinds import hessian
from service.stats.kinds.elastic_net import ElasticNet
from service.stats.kinds.logistic import Logistic
from service.stats.kinds.svm import SupportVectorClassifier
from service.stats.learner import inner_splits
from service.stats.sample import Sample
from service.stats.scaler import standardise
from service.stats.splits import Plan


def spectra(seed, n, p):
    """Smooth curves, whose neighbouring columns are nearly equal, and a target."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(size=(n, 12))
    bands = np.exp(-(((np.linspace(0, 1, p) - rng.random((12, 1))) / 0.1) ** 2))
    x = amounts @ bands + 0.01 * rng.normal(size=(n, p))
    return x, amounts[:, 0] + 0.1 * rng.normal(size=n)


def classes_of(seed, n, p, classes):
    x = np.random.default_rng(seed).normal(size=(n, p))
    y = np.eye(classes)[x[:, 0].argsort().argsort() * classes // n]
    return Sample(x, y[:, int(classes == 2) :], classes=classes)


def by_the_dual(z, y, penalty):
    """A squared hinge's intercept and weights, by non-negative least squares.

    A large constant column stands for the free intercept.
    """
    signed = np.c_[np.full(len(z), 1e3), z] * (2 * y - 1)[:, None]
    root = (penalty / 2) ** 0.5
    matrix = np.vstack([signed.T, root * np.eye(len(z))])
    aim = np.r_[np.zeros(signed.shape[1]), np.full(len(z), 1 / root)]
    w = optimize.nnls(matrix, aim, maxiter=10**4)[0] @ signed
    return 1e3 * w[0], w[1:]


@pytest.mark.parametrize("penalty", [1e-4, 1e-8])
@pytest.mark.parametrize("shape", [(40, 60, 3), (60, 150, 2), (80, 20, 2)], ids=str)
def test_separable_classes_get_the_widest_margin_in_every_fold(shape, penalty):
    sample = classes_of(0, *shape)
    fit = SupportVectorClassifier((penalty,)).fit(sample)
    weights = [by_the_dual(fit.z, y, penalty)[1] for y in sample.y.T]
    assert fit.model.faults == ()
    assert fit.model.weights == pytest.approx(np.transpose(weights), abs=1e-5)
    scores = []
    for split in inner_splits(sample, Plan(), 0):
        scaler, z = standardise(sample.take(split.train))
        found = [by_the_dual(z, y, penalty) for y in sample.y[split.train].T]
        scores.append(np.transpose([b + scaler(sample.take(split.test)) @ w for b, w in found]))
    assert fit.held_out().predicted == pytest.approx(fit.model.respond(np.vstack(scores)), abs=1e-3)


def test_newtons_method_stops_where_rounding_hides_any_gain(monkeypatch):
    steps, factorised = [], hessian.factorised
    monkeypatch.setattr(hessian, "factorised", lambda *a: steps.append(1) or factorised(*a))
    for seed in range(4):
        assert Logistic((1e-8,)).fit(classes_of(seed, 40, 60, 3)).model.faults == ()
    assert len(steps) < 100


def test_a_lasso_through_every_row_of_spectra_is_exact():
    x, y = spectra(0, 50, 400)
    fit = ElasticNet((1e-7,)).fit(Sample(x, y[:, None]))
    path = lars_path(fit.z, 1e6 * (y - y.mean()), method="lasso", alpha_min=0.1, max_iter=5000)[2]
    assert fit.model.faults == ()
    assert fit.model.weights[:, 0] == pytest.approx(path[:, -1] / 1e6, abs=1e-6)
