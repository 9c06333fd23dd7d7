"""The iterative kinds in stacks: against single fits, and against scikit-learn's refits."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special
from sklearn import linear_model as sk
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from service.stats.kinds.elastic_net import ElasticNet
from service.stats.kinds.logistic import Logistic
from service.stats.kinds.platt import platt_links
from service.stats.kinds.svm import SupportVectorClassifier, SupportVectorRegressor
from service.stats.learner import HeldOut, inner_splits
from service.stats.metrics import class_log_loss
from service.stats.sample import Sample, as_groups
from service.stats.scaler import standardise
from service.stats.splits import Plan
from tests.simulated import linear

KINDS = {
    "lasso": (ElasticNet(), 0),
    "elastic_net": (ElasticNet(l1_ratio=0.4), 0),
    "svr": (SupportVectorRegressor(), 0),
    "logistic": (Logistic(), 2),
    "multinomial": (Logistic(), 3),
    "svc": (SupportVectorClassifier(), 2),
    "svc of three": (SupportVectorClassifier(), 3),
}
TABLES = ["tall", "wide", "very wide", "missing", "confounded", "rare", "outlier", "grouped"]


@pytest.fixture
def rng():
    with threadpool_limits(1):
        yield np.random.default_rng(0)


def sample_of(rng, table, classes, n=60):
    p = {"wide": 70, "very wide": 220}.get(table, 6)
    x, y = linear(rng, n, p, 0.7, shared=0.3, weights=np.r_[1, -1, 0.5, np.zeros(p - 3)])
    more = {}
    if table == "missing":
        x[rng.random(x.shape) < 0.1] = np.nan
    elif table == "confounded":
        more["confounds"] = x[:, 3:4] + rng.normal(size=(n, 1))
    elif table == "rare":
        x[:, 4], x[:, 5] = np.arange(n) == 7, 3.0
    elif table == "outlier":
        x[3, 0] = 30
    elif table == "grouped":
        more["groups"] = as_groups(np.sort(rng.integers(0, n // 3, n)))
    if classes:
        y = np.eye(classes)[y.argsort().argsort() * classes // n][:, int(classes == 2) :]
    return Sample(x * 7 + 100, y.reshape(n, -1), classes=classes, **more)


@pytest.mark.parametrize("candidates", [None, (0.3,), (0.01, 0.1, 30.0)], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_a_stack_gives_what_single_fits_give(rng, kind, candidates):
    learner, classes = replace(KINDS[kind][0], candidates=candidates), KINDS[kind][1]
    samples = [sample_of(rng, table, classes, n) for n in (41, 52) for table in TABLES]
    samples.append(learner.restrict(samples[0], np.arange(4)))
    for sample, (same, fit) in zip(samples, learner.fit_all(iter(samples)), strict=True):
        alone = learner.fit(sample)
        assert same is sample
        assert fit.model.faults == alone.model.faults
        assert "not_converged" not in fit.model.faults
        for field in ("penalty", "weights", "intercept"):
            assert getattr(fit.model, field) == pytest.approx(getattr(alone.model, field), abs=1e-8)
        effective = alone.model.effective_parameters
        assert fit.model.effective_parameters == pytest.approx(effective, abs=1e-4)
        assert fit.held_out().predicted == pytest.approx(alone.held_out().predicted, abs=1e-4)


def refitted(kind, sample, penalty, plan):
    """scikit-learn's held-out scores, with each fold standardised by itself."""
    peer = {
        "lasso": sk.Lasso(penalty, tol=1e-9, max_iter=10**5),
        "elastic_net": sk.ElasticNet(penalty, l1_ratio=0.4, tol=1e-9, max_iter=10**5),
        "svc": LinearSVC(C=1 / penalty, tol=1e-9, intercept_scaling=300, dual=False),
    }.get(kind, sk.LogisticRegression(C=1 / penalty, tol=1e-9, solver="newton-cg"))
    scores = []
    for split in inner_splits(sample, plan, 0):
        train = sample.take(split.train)
        scaler, z = standardise(train)
        peer.fit(z, train.labels if sample.classes else train.y[:, 0])
        new = scaler(sample.take(split.test))
        scores.append(new @ np.atleast_2d(peer.coef_).T + peer.intercept_)
    return np.vstack(scores)


def check_choice(kind, sample, plan):
    learner, classes = KINDS[kind]
    candidates = (100.0, 10.0, 1.0) if classes else (0.6, 0.2, 0.05)
    fit = replace(learner, candidates=candidates, plan=plan).fit(sample)
    held = fit.held_out()
    scores, y = [refitted(kind, sample, each, plan) for each in candidates], sample.y[held.rows]
    if kind == "svc":
        losses = [(np.maximum(1 - (2 * y - 1) * each, 0) ** 2).sum() for each in scores]
    elif classes:
        chances = [fit.model.respond(each) for each in scores]
        losses = [class_log_loss(y, each).sum() for each in chances]
    else:
        losses = [((y - each) ** 2).sum() for each in scores]
    assert fit.model.penalty[0] == candidates[np.argmin(losses)]
    expected = fit.model.respond(scores[np.argmin(losses)])
    assert held.predicted == pytest.approx(expected, abs=5e-3, rel=5e-3)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("kind", ["lasso", "elastic_net", "logistic", "multinomial", "svc"])
def test_tuning_is_that_of_refitting_each_fold(rng, kind, table):
    check_choice(kind, sample_of(rng, table, KINDS[kind][1]), Plan())


@pytest.mark.parametrize("plan", [Plan("forward", 3), Plan("leave_one_out"), Plan(repeats=3)])
@pytest.mark.parametrize("kind", ["lasso", "logistic"])
def test_other_folds_are_walked_in_batches(rng, monkeypatch, kind, plan):
    monkeypatch.setattr("service.stats.kinds.folded._BATCH_CELLS", 1)
    check_choice(kind, sample_of(rng, "tall", KINDS[kind][1], 36), plan)


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "svc"])
def test_newtons_method_takes_over_from_slow_conjugate_gradients(rng, monkeypatch, kind):
    monkeypatch.setattr("service.stats.kinds.newton._steps", lambda *_: np.array([1]))
    check_choice(kind, sample_of(rng, "tall", KINDS[kind][1]), Plan())


def test_an_outlier_in_a_column_without_weight_moves_no_prediction(rng):
    sample = sample_of(rng, "tall", 0)
    sample.x[3, 5] = 1e12
    held = ElasticNet((0.4,)).fit(sample).held_out()
    assert held.predicted == pytest.approx(refitted("lasso", sample, 0.4, Plan()), abs=5e-3)


@pytest.mark.parametrize("kind", ["lasso", "svr"])
def test_targets_with_different_folds_keep_their_rows(rng, kind):
    sample = sample_of(rng, "tall", 0)
    other = sample.x[:, 4:5] + rng.normal(size=(60, 1))
    learner = replace(KINDS[kind][0], plan=Plan("stratified"))
    both = learner.fit(sample.with_y(np.hstack([sample.y, other]))).held_out()
    alone = learner.fit(sample.with_y(other)).held_out()
    expected = alone.predicted[alone.rows.argsort(), 0]
    assert both.predicted[both.rows.argsort(), 1] == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(50, 8), (30, 400)], ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.01])
def test_equal_columns_share_an_exact_weight(rng, shape, l1_ratio):
    x, y = linear(rng, *shape, shared=0.5)
    x[:, 1] = -3 * x[:, 0]
    y += 2 * x[:, 0]
    w = ElasticNet((0.1,), l1_ratio=l1_ratio).fit(Sample(x, y[:, None])).model.weights[:, 0]
    slope = scale(x).T @ (y - scale(x) @ w) / len(y) - 0.1 * (1 - l1_ratio) * w
    assert w[0] == pytest.approx(-w[1]) and w[0] > 0
    assert slope[w != 0] == pytest.approx(0.1 * l1_ratio * np.sign(w[w != 0]), rel=1e-8)
    assert np.abs(slope).max() <= 0.1 * l1_ratio * (1 + 1e-8)


@pytest.mark.parametrize("penalty", [1e-8, 5.0])
def test_the_absolute_error_meets_its_optimality_conditions(rng, penalty):
    x, y = linear(rng, 81, 6, shared=0.5)
    fit = SupportVectorRegressor((penalty,)).fit(Sample(x, y[:, None]))
    errors, design = y - fit.model.scores(fit.z)[:, 0], np.c_[fit.z, np.ones(81)]
    on = np.abs(errors) < 1e-8
    needed = np.r_[penalty * fit.model.weights[:, 0], 0] - np.sign(errors[~on]) @ design[~on]
    assert optimize.lsq_linear(design[on].T, needed, (-1, 1), "bvls").cost < 1e-14
    assert fit.model.effective_parameters[0] == pytest.approx(on.sum() - 1, abs=1e-3)


@pytest.mark.parametrize("strength", [-1, 1, 50])
@pytest.mark.parametrize("classes", [2, 4])
def test_platts_scaling_is_the_best_with_a_slope_that_is_not_negative(rng, classes, strength):
    labels = np.r_[np.arange(classes), rng.binomial(classes - 1, 0.2, 70)]
    y = np.eye(classes)[labels]
    doubt = np.minimum(classes / (y.sum(0)[labels, None] + 2), 0.9)
    soft, y = y + doubt * (1 / classes - y), y[:, int(classes == 2) :]
    scores = strength * y + rng.normal(size=y.shape) + 3

    def loss(v):
        odds = v[0] * scores + v[1:]
        return -(soft * special.log_softmax(np.c_[0 * odds, odds][:, -classes:], 1)).sum()

    held = HeldOut(np.arange(len(y)), scores, y)
    [link] = platt_links([Sample(y, y, classes=classes)], [held])
    bounds = [(0, None)] + [(None, None)] * y.shape[1]
    best = optimize.minimize(loss, np.zeros(len(bounds)), bounds=bounds, tol=1e-14)
    assert loss(np.r_[link.slope, link.offsets]) <= best.fun + 1e-9
    assert link.slope == pytest.approx(best.x[0], abs=1e-3)


def test_a_large_sample_is_not_read_ahead_or_kept(rng, monkeypatch):
    monkeypatch.setattr("service.stats.kinds.path.fold_cells", lambda _: 1 << 30)
    made = []

    def make(_):
        gc.collect()
        assert not any(each() for each in made)
        sample = sample_of(rng, "tall", 2)
        made.append(weakref.ref(sample))
        return sample

    fits = Logistic().fit_all(map(make, range(3)))
    for count in (1, 2, 3):
        next(fits)
        assert len(made) == count
