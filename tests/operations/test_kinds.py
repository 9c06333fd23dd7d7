"""Each kind against scikit-learn or statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import linear_model as sk
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVR, LinearSVC

from tests.simulated import frame, linear, table
from tests.studies import codes, values

SHAPES = [(80, 6), (25, 60)]


def fit(lab, x, y, **model):
    return lab("weights", data=table(x, y), target="y", model=model)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("model", "peer"),
    [
        ({"kind": "ridge", "penalty": 7}, sk.Ridge(7)),
        ({"kind": "lasso", "penalty": 0.05}, sk.Lasso(0.05, tol=1e-13, max_iter=10**6)),
        (
            {"kind": "elastic_net", "penalty": 0.1, "l1_ratio": 0.3},
            sk.ElasticNet(0.1, l1_ratio=0.3, tol=1e-13),
        ),
        ({"kind": "linear_svm", "penalty": 4}, SVR(kernel="linear", C=0.25, epsilon=0, tol=1e-9)),
    ],
    ids=lambda each: each["kind"] if isinstance(each, dict) else "",
)
def test_regressors_agree_with_scikit_learn(lab, rng, shape, model, peer):
    x, y = linear(rng, *shape, shared=0.4)
    x = x * rng.uniform(0.1, 50, shape[1]) + 20
    found = fit(lab, x, y, **model)
    peer.fit(scale(x), y)
    close = 1e-4 if model["kind"] == "linear_svm" else 1e-8
    assert values(found, "weight") == pytest.approx(peer.coef_.ravel(), abs=close)
    if model["kind"] != "linear_svm":
        raw = x @ values(found, "raw_weight") + found["outputs"][0]["intercept"]
        assert raw == pytest.approx(peer.predict(scale(x)), abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["logistic", "linear_svm"])
def test_classifiers_agree_with_scikit_learn(lab, rng, shape, classes, kind):
    x, y = linear(rng, *shape, shared=0.4)
    labels = np.array(list("abc"))[y.argsort().argsort() * classes // len(y)]
    peer = sk.LogisticRegression(C=0.5, tol=1e-12, solver="newton-cg")
    if kind == "linear_svm":
        peer = LinearSVC(C=0.5, tol=1e-12, intercept_scaling=1000, dual=False, max_iter=10**6)
    peer.fit(scale(x), labels)
    found = fit(lab, x, labels, kind=kind, penalty=2)
    assert [each["name"] for each in found["outputs"]] == list("abc")[classes == 2 : classes]
    assert values(found, "weight") == pytest.approx(peer.coef_.T.ravel(), abs=1e-4)
    if kind == "logistic":
        chances = values(
            lab("predictions", **found["recipe"], data=table(x, labels), new_data=table(x)),
            "probability",
        )
        assert chances == pytest.approx(
            peer.predict_proba(scale(x))[:, classes == 2 :].ravel(), abs=1e-6
        )


def test_the_positive_class_turns_the_output(lab, rng):
    x, y = linear(rng, 60, 3)
    request = {"data": table(x, (y > 0) * 1), "target": "y"}
    later, earlier = lab("weights", **request), lab("weights", **request, positive_class=0)
    assert [later["kind"], later["outputs"][0]["name"], earlier["outputs"][0]["name"]] == [
        "logistic",
        "1",
        "0",
    ]
    assert values(earlier, "weight") == pytest.approx(-values(later, "weight"))
    assert lab("weights", **request, model="ridge")["outputs"][0]["name"] == "y"


def test_least_squares_has_the_intervals_of_statsmodels(lab, rng):
    x, y = linear(rng, 30, 3)
    site = rng.choice(list("abc"), 30)
    data = frame(x * 9, y, site=site)
    peer = smf.ols("y ~ site + x0 + x1 + x2", data[:25]).fit()
    request = {"data": data[:25].to_dict("list"), "target": "y", "model": "ols", "level": 0.9}
    found = lab("weights", **request)["features"]
    for entry in (each for each in found if each.get("category") != "a"):
        name = f"site[T.{entry['category']}]" if "category" in entry else entry["name"]
        per_unit = entry["raw_weight"] / entry["weight"]
        ours = [
            entry["raw_weight"],
            entry["lower"] * per_unit,
            entry["se"] * per_unit,
            entry["p_value"],
        ]
        assert ours == pytest.approx(
            [peer.params[name], peer.conf_int(0.1)[0][name], peer.bse[name], peer.pvalues[name]]
        )
    predicted = lab("predictions", **request, new_data=data[25:].to_dict("list"))
    theirs = peer.get_prediction(data[25:]).summary_frame(0.1)
    assert values(predicted, "upper") == pytest.approx(theirs["obs_ci_upper"].to_numpy())
    assert values(predicted, "model_sd") == pytest.approx(theirs["mean_se"].to_numpy())


def test_grouped_least_squares_has_jackknife_errors(lab, rng):
    x, y = linear(rng, 60, 2)
    person = np.arange(60) // 3
    found = lab("weights", data=table(x, y, subject=person), target="y", model="ols")
    design = sm.add_constant(scale(x))
    moved = [sm.OLS(y[person != g], design[person != g]).fit().params[1:] for g in range(20)]
    expected = np.sqrt(19 / 20 * ((moved - values(found, "weight")) ** 2).sum(0))
    assert found["outputs"][0]["repeated_rows"] == "cluster_robust"
    assert values(found, "se") == pytest.approx(expected)


def test_empirical_bayes_agrees_with_bayesian_ridge(lab, rng):
    x, y = linear(rng, 80, 6)
    flat = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    peer = sk.BayesianRidge(tol=1e-14, compute_score=True, **flat).fit(scale(x), y)
    found = fit(lab, x, y, kind="bayesian_linear", inference="empirical_bayes")
    output = found["outputs"][0]
    assert values(found, "weight") == pytest.approx(peer.coef_)
    assert values(found, "se") == pytest.approx(np.diag(peer.sigma_) ** 0.5)
    ours = [output[key] for key in ("noise_precision", "weight_precision", "log_evidence")]
    assert ours == pytest.approx([peer.alpha_, peer.lambda_, peer.scores_[-1]])
    eigenvalues = np.array(output["eigenvalues"])
    assert output["effective_parameters"] == pytest.approx(
        (eigenvalues / (eigenvalues + output["penalty"])).sum()
    )


@pytest.mark.parametrize("shape", [(20, 4), (12, 30)], ids=str)
def test_the_marginalized_posterior_agrees_with_brute_force(lab, rng, shape):
    (n, p), (x, y) = shape, linear(rng, *shape)
    z, centred = scale(x), y - y.mean()
    logs, means, variances = [], [], []
    for share in (np.arange(4000) + 0.5) / 4000:
        inverse = np.linalg.inv(z.T @ z + p * (1 - share) / share * np.eye(p))
        mean = inverse @ z.T @ centred
        left = centred @ (centred - z @ mean)
        logs.append(
            -np.linalg.slogdet(np.eye(n) + z @ z.T * share / (p * (1 - share)))[1] / 2
            - (n - 1) / 2 * np.log(left)
        )
        means.append(mean)
        variances.append(np.diag(inverse) * left / (n - 3))
    mass = np.exp(logs - np.max(logs))
    mean = np.average(means, 0, mass)
    sd = np.average(np.add(variances, (means - mean) ** 2), 0, mass) ** 0.5
    found = fit(lab, x, y, kind="bayesian_linear")
    assert values(found, "weight") == pytest.approx(mean, abs=1e-5)
    assert values(found, "se") == pytest.approx(sd, rel=1e-4)
    steps = np.abs(mean) / sd / (1 - 2 / (n - 1)) ** 0.5
    assert values(found, "sign_probability") == pytest.approx(stats.t.cdf(steps, n - 1), abs=1e-4)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_listed_penalty_is_chosen_by_pooled_squared_error(lab, rng, shape):
    x, y = linear(rng, *shape, shared=0.3)
    penalties = np.logspace(-1, 4, 16)
    errors = [
        (
            (cross_val_predict(make_pipeline(StandardScaler(), sk.Ridge(a)), x, y, cv=KFold(4)) - y)
            ** 2
        ).sum()
        for a in penalties
    ]
    found = fit(
        lab, x, y, kind="ridge", penalty=penalties.tolist(), cv={"folds": 4, "shuffle": False}
    )
    assert found["outputs"][0]["penalty"] == penalties[np.argmin(errors)]
    by_one = sk.RidgeCV(np.logspace(-3, 6, 2000)).fit(scale(x), y).alpha_
    assert fit(lab, x, y, kind="ridge")["outputs"][0]["penalty"] == pytest.approx(by_one, rel=0.1)


def test_the_gain_comes_from_refits_without_each_group(lab, rng):
    x, y = linear(rng, 60, 5)
    person = rng.integers(0, 25, 60)
    found = lab(
        "weights",
        data=table(x, y, subject=person),
        target="y",
        model={"kind": "ridge", "penalty": 3},
    )
    held = cross_val_predict(sk.Ridge(3), scale(x), y, groups=person, cv=LeaveOneGroupOut())
    baseline = np.array([y[person != g].mean() for g in person])
    expected = 1 - ((y - held) ** 2).sum() / ((y - baseline) ** 2).sum()
    assert found["outputs"][0]["gain"]["estimate"] == pytest.approx(expected)


def test_imputing_and_removing_confounds_happen_with_the_fitted_rows_values(lab, rng):
    x, y = linear(rng, 70, 3)
    age, sex = rng.normal(size=70), rng.choice(["F", "M"], 70)
    x += age[:, None]
    x[rng.random(x.shape) < 0.1] = np.nan
    filled = pd.DataFrame(x).fillna(pd.DataFrame(x[:50]).mean()).to_numpy()
    confounds = np.column_stack([age, sex == "M"])
    left = filled - sk.LinearRegression().fit(confounds[:50], filled[:50]).predict(confounds)
    peer = make_pipeline(StandardScaler(), sk.Ridge(2)).fit(left[:50], y[:50])
    request = {
        "target": "y",
        "confounds": ["age", "sex"],
        "missing": "impute",
        "model": {"kind": "ridge", "penalty": 2},
    }
    model = lab("models", data=table(x[:50], y[:50], age=age[:50], sex=sex[:50]), **request)["id"]
    found = lab("predictions", model_id=model, new_data=table(x[50:], age=age[50:], sex=sex[50:]))
    assert values(found, "mean") == pytest.approx(peer.predict(left[50:]))
    assert "'age'" in lab.refusal(
        "missing_confound", "predictions", model_id=model, new_data=table(x)
    )


@pytest.mark.parametrize("kind", ["ridge", "lasso", "bayesian_linear", "gaussian_process"])
def test_several_targets_are_each_fitted_as_if_alone(lab, rng, kind):
    x, y = linear(rng, 50, 4)
    request = {
        "data": table(x, y, other=100 * x[:, 0] + 90 * rng.normal(size=50)),
        "features": "x*",
        "model": kind,
    }
    both = lab("patterns", **request, target=["y", "other"])
    for k, name in enumerate(["y", "other"]):
        assert values(both, "pattern")[k::2] == pytest.approx(
            values(lab("patterns", **request, target=name), "pattern")
        )


def test_bayesian_kinds_count_a_copied_record_once(lab, rng):
    x, y = linear(rng, 30, 3)
    rows = np.r_[np.arange(30), 3, 3, 7]
    request = {"target": "y", "model": "bayesian_linear"}
    once = lab("weights", data=table(x, y), **request)
    for named in ({"subject": rows}, {}):
        found = lab("weights", data=table(x[rows], y[rows], **named), **request)
        assert found["rows"]["dropped"] == [{"reason": "an exact copy of another row", "count": 3}]
        assert values(found, "se") == pytest.approx(values(once, "se"))
    assert "repeated_rows" in codes(found)


def test_rows_that_agree_by_chance_are_not_copies(lab, rng):
    x = rng.integers(0, 3, (200, 2))
    found = lab(
        "weights",
        data=table(x, x.sum(1) + rng.integers(0, 3, 200)),
        target="y",
        model="bayesian_linear",
    )
    assert found["rows"]["used"] == 200


@pytest.mark.parametrize(("kind", "close"), [("ols", 1e-9), ("bayesian_linear", 0.05)])
def test_a_confounds_share_of_the_target_is_no_noise_for_the_weights(lab, rng, kind, close):
    age = rng.normal(size=300)
    x = age[:, None] + rng.normal(size=(300, 2))
    y = x @ [0.5, 1] + 5 * age + rng.normal(size=300)
    request = {
        "data": table(x[:100], y[:100], age=age[:100]),
        "target": "y",
        "confounds": "age",
        "model": kind,
    }
    found = lab("weights", **request)
    peer = sm.OLS(y[:100], sm.add_constant(np.column_stack([x, age])[:100])).fit()
    assert values(found, "weight") / values(found, "se") == pytest.approx(
        peer.tvalues[1:3], rel=close
    )
    assert (
        lab("predictions", **request, new_data=table(x[100:], y[100:], age=age[100:]))["outputs"][
            0
        ]["coverage"]
        > 0.9
    )


@pytest.mark.parametrize("penalty", [2, [0.1, 10, 1000]], ids=str)
def test_a_large_multinomial_fit_agrees_with_a_small_ones_solver(lab, rng, monkeypatch, penalty):
    x, y = linear(rng, 90, 5)
    labels = np.array(list("abc"))[np.digitize(y, [-0.5, 0.5])]
    direct = fit(lab, x, labels, kind="logistic", penalty=penalty)
    monkeypatch.setattr("service.stats.kinds.hessian._LARGEST_HESSIAN", 0)
    found = fit(lab, x, labels, kind="logistic", penalty=penalty)
    assert values(found, "weight") == pytest.approx(values(direct, "weight"), abs=1e-6)
