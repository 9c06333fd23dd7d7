"""Each closed form against the brute-force shuffle or the plain refit."""

from itertools import permutations

import numpy as np
import pytest
from sklearn import linear_model as sk
from sklearn import metrics
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from tests.simulated import linear, table
from tests.studies import by_name, values

RIDGE = {"kind": "ridge", "penalty": 4}
LOGISTIC = {"kind": "logistic", "penalty": 2}
LOSSES = {
    "mae": metrics.mean_absolute_error,
    "mse": metrics.mean_squared_error,
    "r2": lambda y, s: -metrics.r2_score(y, s),
    "log_loss": metrics.log_loss,
    "brier": metrics.brier_score_loss,
    "accuracy": lambda y, s: -metrics.accuracy_score(y, s > 0.5),
    "balanced_accuracy": lambda y, s: -metrics.balanced_accuracy_score(y, s > 0.5),
}


def peer(model):
    estimator = {
        "ridge": lambda: sk.Ridge(model["penalty"]),
        "ols": sk.LinearRegression,
        "lasso": lambda: sk.Lasso(model["penalty"], tol=1e-12, max_iter=10**5),
        "logistic": lambda: sk.LogisticRegression(C=1 / model["penalty"], tol=1e-10),
    }[model["kind"]]()
    return make_pipeline(StandardScaler(), estimator)


def predict(fitted, x):
    return fitted.predict_proba(x)[:, 1] if hasattr(fitted, "predict_proba") else fitted.predict(x)


def ask(lab, x, y, fitted, **options):
    halves = {"data": table(x[:fitted], y[:fitted]), "new_data": table(x[fitted:], y[fitted:])}
    return lab("importances", **halves, target="y", **options)


@pytest.mark.parametrize("metric", LOSSES)
def test_permutation_is_the_mean_over_every_order(lab, rng, metric):
    x, y = linear(rng, 45, 3, shared=0.4)
    model = RIDGE if metric in ("mae", "mse", "r2") else LOGISTIC
    y = y if model is RIDGE else np.r_[y[:40] > 0, [0, 1, 1, 0, 1]]
    fitted, loss = peer(model).fit(x[:40], y[:40]), LOSSES[metric]
    orders = np.array(list(permutations(range(40, 45)))).ravel()
    expected = []
    for columns in ([0, 2], [1]):
        mixed = np.tile(x[40:], (120, 1))
        mixed[:, columns] = x[orders][:, columns]
        expected.append(
            loss(np.tile(y[40:], 120), predict(fitted, mixed))
            - loss(y[40:], predict(fitted, x[40:]))
        )
    found = ask(lab, x, y, 40, model=model, metric=metric, feature_groups={"ends": ["x0", "x2"]})
    assert list(by_name(found)) == ["ends", "x1"]
    assert values(found, "importance") == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["permutation", "conditional"])
@pytest.mark.parametrize("shape", [(120, 4), (75, 90)], ids=str)
def test_shuffles_across_folds_agree_with_brute_force(lab, rng, method, shape):
    x, y = linear(rng, *shape, shared=0.6)
    rises = np.empty((3, 4))
    for fold, (train, test) in enumerate(KFold(3).split(x)):
        scaler, ridge = peer(RIDGE).fit(x[train], y[train])
        z, new = scaler.transform(x[train]), scaler.transform(x[test])
        residuals = y[test] - ridge.predict(new)
        for j in range(4):
            others = (
                sk.Ridge(shape[1]).fit(np.delete(z, j, 1), z[:, j]).predict(np.delete(new, j, 1))
            )
            part = ridge.coef_[j] * (new[:, j] - (method == "conditional") * others)
            rises[fold, j] = (
                np.abs((residuals + part)[:, None] - part).mean() - np.abs(residuals).mean()
            )
    found = lab(
        "importances",
        data=table(x, y),
        target="y",
        model=RIDGE,
        method=method,
        cv={"folds": 3, "shuffle": False},
    )
    reach = 4.302653 * np.sqrt((1 / 3 + 1 / 2) * rises.var(0, ddof=1))
    assert values(found, "importance")[:4] == pytest.approx(rises.mean(0))
    assert values(found, "upper")[:4] == pytest.approx(rises.mean(0) + reach, rel=1e-5)


@pytest.mark.parametrize("method", ["drop_column", "single_feature"])
@pytest.mark.parametrize(
    ("model", "p"),
    [
        (RIDGE, 5),
        (RIDGE, 70),
        ({"kind": "ols"}, 5),
        ({"kind": "lasso", "penalty": 0.05}, 5),
        (LOGISTIC, 5),
    ],
    ids=str,
)
def test_refitting_methods_agree_with_plain_refits(lab, rng, method, model, p):
    x, y = linear(rng, 90, p, shared=0.5)
    y, loss = (
        ((y > 0) * 1, metrics.log_loss)
        if model is LOGISTIC
        else (y, metrics.root_mean_squared_error)
    )

    def score(columns):
        return loss(y[50:], predict(peer(model).fit(x[:50, columns], y[:50]), x[50:, columns]))

    every, sets = np.arange(p), ([0, 1], [2], [3])
    expected = [score(np.delete(every, own)) - score(every) for own in sets]
    if method == "single_feature":
        expected = [loss(y[50:], np.full(40, y[:50].mean())) - score(own) for own in sets]
    metric = "log_loss" if model is LOGISTIC else "rmse"
    found = ask(
        lab, x, y, 50, model=model, method=method, metric=metric, feature_groups={"pair": "x[01]"}
    )
    assert values(found, "importance")[:3] == pytest.approx(expected, abs=1e-6)
    assert found["outputs"][0]["score"] == pytest.approx(score(every), abs=1e-6)


def test_sampled_shuffles_of_a_linear_process_come_near_the_exact_ones(lab, rng):
    x, y = linear(rng, 300, 3, weights=[1, 0.5, 0])
    exact = ask(lab, x, y, 150, model="bayesian_linear")
    sampled = ask(lab, x, y, 150, model={"kind": "gaussian_process", "kernel": "linear"})
    for key in ("importance", "upper"):
        assert values(sampled, key) == pytest.approx(values(exact, key), abs=0.03)


@pytest.mark.parametrize(("metric", "n"), [("mae", 80), ("mse", 150), ("mae", 1500), ("auc", 120)])
def test_intervals_on_a_cohort_cover_the_populations_value(lab, rng, metric, n):
    weights = np.array([1, 0.5, 0.3])
    classes = {"classes": ["false", "true"]} if metric == "auc" else {}
    model = lab(
        "models/import",
        target="y",
        weights={f"x{j}": w for j, w in enumerate(weights)},
        intercept=0,
        **classes,
    )

    def importance(rows):
        x, y = linear(rng, rows, 3, weights=weights)
        return lab(
            "importances",
            model_id=model["id"],
            new_data=table(x, y > 0 if classes else y),
            metric=metric,
        )

    truth = values(importance(20_000 if classes else 100_000), "importance")
    found = [importance(n) for _ in range(80)]
    assert (
        0.89
        < np.mean([(values(f, "lower") <= truth) & (truth <= values(f, "upper")) for f in found])
        < 0.995
    )


def test_a_category_is_one_feature_and_correlated_ones_cluster(lab, rng):
    base = rng.normal(size=(150, 2))
    x, site = base[:, [0, 0, 0, 1]] + 0.3 * rng.normal(size=(150, 4)), rng.choice(list("abc"), 150)
    request = {
        "data": table(x, base[:, 0] + 2 * (site == "b") + scale(rng.normal(size=150)), site=site),
        "target": "y",
    }
    single = by_name(lab("importances", **request))
    assert list(single) == ["x0", "x1", "x2", "x3", "site"]
    assert single["site"]["lower"] > 0
    grouped = lab("importances", **request, feature_groups="auto")["features"]
    assert [entry["members"] for entry in grouped] == [["x0", "x1", "x2"], ["x3"], ["site"]]
    assert grouped[0]["importance"] > sum(single[f"x{j}"]["importance"] for j in range(3))


def test_dropping_from_collinear_least_squares_agrees_with_plain_refits(lab, rng):
    x, y = linear(rng, 120, 8, shared=0.9)
    x[:, 2] = x[:, 3] + x[:, 4]
    new = table(x[60:], y[60:])
    request = {"data": table(x[:60], y[:60]), "new_data": new, "target": "y", "model": "ols"}
    found = lab("importances", **request, method="drop_column")

    def error(columns):
        design = np.column_stack([np.ones(120), columns])
        weights = np.linalg.lstsq(design[:60], y[:60], rcond=1e-10)[0]
        return np.abs(design[60:] @ weights - y[60:]).mean()

    expected = [error(np.delete(x, j, axis=1)) - error(x) for j in range(8)]
    assert values(found, "importance") == pytest.approx(expected, abs=2e-7)
