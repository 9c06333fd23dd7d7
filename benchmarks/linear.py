"""Linear models against scikit-learn. IXI names a copy of the IXI table; else one is simulated."""

import os
from functools import partial

import numpy as np
import pandas as pd
from hidimstat import LOCO
from joblib import Parallel, delayed
from sklearn.inspection import permutation_importance
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Line, Service, best_of, in_turns
from tests.simulated import frame, linear

RIDGE = {"kind": "ridge", "penalty": 100}
BRAINS = "IXI" if "IXI" in os.environ else "638 x 68"


def _brains():
    if "IXI" not in os.environ:
        return linear(np.random.default_rng(0), 638, 68, shared=0.7)
    table = pd.read_csv(os.environ["IXI"]).sample(frac=1, random_state=42)
    return table.filter(like="_volume").to_numpy(float), table["Age"].to_numpy()


def _recipe(service, x, y):
    return {"data": service.upload(frame(x, y)), "target": "y", "group": False}


def _pipeline(estimator=None):
    return make_pipeline(StandardScaler(), estimator or Ridge(100))


def _column(result, key):
    return np.array([entry[key] for entry in result["features"]])


def _with_jobs(work):
    return best_of(partial(work, 1), partial(work, -1)).work


def _permutation(service, x, y, fitted, work, target):
    model_id = service.post("models", **_recipe(service, x[:fitted], y[:fitted]), model=RIDGE)["id"]
    new = service.upload(frame(x[fitted:], y[fitted:]))
    ask = partial(service.post, "importances", model_id=model_id, new_data=new)
    # The peer is spared its scaler: it gets rows that are already standardised.
    scaler, ridge = _pipeline().fit(x[:fitted], y[:fitted])
    options = {"scoring": "neg_mean_absolute_error", "n_repeats": 20, "random_state": 0}
    z = scaler.transform(x[fitted:])
    peer = _with_jobs(
        lambda jobs: permutation_importance(ridge, z, y[fitted:], n_jobs=jobs, **options)
    )
    ours, theirs = in_turns(ask, peer)
    r = np.corrcoef(_column(ours.answer, "importance"), theirs.answer.importances_mean)[0, 1]
    assert r > 0.98
    return Line(
        work, "scikit-learn, 20 repeats", target, ours.seconds, theirs.seconds, f"r = {r:.4f}"
    )


def permutation_small(service: Service) -> Line:
    return _permutation(
        service, *_brains(), 319, f"Permutation importance, halves of {BRAINS}", 150
    )


def permutation_large(service: Service) -> Line:
    x, y = linear(np.random.default_rng(1), 10_000, 200)
    return _permutation(service, x, y, 5000, "Permutation importance, 5,000 x 200", 300)


def _pair(x, y, seed):
    found = []
    for rows in np.array_split(np.random.default_rng(seed).permutation(len(y)), 2):
        z = StandardScaler().fit_transform(x[rows])
        weights = Ridge(100).fit(z, y[rows]).coef_
        found.append([weights, z.T @ (z @ weights)])
    return [np.corrcoef(a, b)[0, 1] for a, b in zip(*found, strict=True)]


def split_halves(service: Service) -> Line:
    x, y = _brains()
    recipe = _recipe(service, x, y)
    ask = partial(service.post, "stability", **recipe, model=RIDGE)
    peer = _with_jobs(lambda jobs: Parallel(jobs)(delayed(_pair)(x, y, s) for s in range(200)))
    ours, theirs = in_turns(ask, peer)
    means = [
        ours.answer["outputs"][0][key]["correlation"]["mean"] for key in ("weights", "patterns")
    ]
    gap = np.abs(means - np.mean(theirs.answer, axis=0)).max()
    assert gap < 0.03
    work = f"200 split-halves with patterns, {BRAINS}"
    return Line(
        work, "a scikit-learn loop", 15, ours.seconds, theirs.seconds, f"means within {gap:.3f}"
    )


def penalty_search(service: Service) -> Line:
    x, y = _brains()
    penalties = list(range(1, 300, 2))
    model = {"kind": "ridge", "penalty": penalties, "cv": {"folds": 5, "shuffle": False}}
    recipe = _recipe(service, x, y)
    ask = partial(service.post, "weights", **recipe, model=model)
    options = {"scoring": "neg_mean_squared_error", "cv": KFold(5)}
    grid = {"ridge__alpha": penalties}
    peer = _with_jobs(
        lambda jobs: GridSearchCV(_pipeline(), grid, n_jobs=jobs, **options).fit(x, y)
    )
    ours, theirs = in_turns(ask, peer)
    chosen = ours.answer["outputs"][0]["penalty"], theirs.answer.best_params_["ridge__alpha"]
    assert abs(chosen[0] - chosen[1]) <= 2
    check = "penalties {:g} and {:g}".format(*chosen)
    return Line(
        f"150 penalties x 5 folds, {BRAINS}",
        "`GridSearchCV`",
        150,
        ours.seconds,
        theirs.seconds,
        check,
    )


def _fit(service, shape, kind, estimator, work, target):
    x, y = linear(np.random.default_rng(2), *shape, shared=0.3)
    recipe = {"data": service.upload(frame(x, y)), "target": "y"}
    ask = partial(service.post, "weights", **recipe, model=kind)
    peer = best_of(lambda: _pipeline(estimator).fit(x, y)).work
    ours, theirs = in_turns(ask, peer)
    r = np.corrcoef(_column(ours.answer, "weight"), theirs.answer[-1].coef_)[0, 1]
    assert r > 0.98
    work, name = "{}, {:,} x {:,}".format(work, *shape), f"`{type(estimator).__name__}`"
    return Line(work, name, target, ours.seconds, theirs.seconds, f"weights' r = {r:.4f}")


def tuned_ridge_tall(service: Service) -> Line:
    return _fit(service, (100_000, 200), "ridge", RidgeCV(np.logspace(-1, 6, 20)), "Tuned ridge", 4)


def tuned_ridge_wide(service: Service) -> Line:
    return _fit(service, (1000, 20_000), "ridge", RidgeCV(np.logspace(-1, 6, 20)), "Tuned ridge", 2)


def bayesian_tall(service: Service) -> Line:
    return _fit(service, (100_000, 200), "bayesian_linear", BayesianRidge(), "Bayesian fit", 10)


def bayesian_wide(service: Service) -> Line:
    return _fit(service, (500, 5000), "bayesian_linear", BayesianRidge(), "Bayesian fit", 60)


def _without(x, y, columns):
    errors = np.empty(len(y))
    for train, test in KFold(5).split(x):
        model = _pipeline().fit(x[train][:, columns], y[train])
        errors[test] = np.abs(model.predict(x[test][:, columns]) - y[test])
    return errors.mean()


def _loco(x, y, jobs):
    rises = np.zeros(x.shape[1])
    for train, test in KFold(5).split(x):
        model = _pipeline().fit(x[train], y[train])
        loco = LOCO(model, loss=mean_absolute_error, n_jobs=jobs).fit(x[train], y[train])
        rises += loco.importance(x[test], y[test]) * len(test) / len(y)
    return rises


def drop_column(service: Service) -> Line:
    x, y = _brains()
    request = _recipe(service, x, y) | {"model": RIDGE, "cv": {"folds": 5, "shuffle": False}}
    ask = partial(service.post, "importances", **request, method="drop_column")
    every = np.arange(x.shape[1])
    sets = [every, *(np.delete(every, j) for j in every)]

    def loop(jobs):
        errors = np.array(Parallel(jobs)(delayed(_without)(x, y, each) for each in sets))
        return errors[1:] - errors[0]

    ours, *peers = in_turns(ask, _with_jobs(loop), _with_jobs(partial(_loco, x, y)))
    found = _column(ours.answer, "importance")
    gap = max(np.abs(found - each.answer).max() for each in peers)
    assert gap < 1e-8
    names = ["a scikit-learn loop", "hidimstat's `LOCO`"]
    peer = ", ahead of ".join(names[:: 1 if peers[0].seconds < peers[1].seconds else -1])
    work = f"Drop-column importance, 5 folds, {BRAINS}"
    return Line(work, peer, 100, ours.seconds, min(p.seconds for p in peers), f"within {gap:.0e}")


CASES = (
    permutation_small,
    permutation_large,
    split_halves,
    penalty_search,
    tuned_ridge_tall,
    tuned_ridge_wide,
    drop_column,
    bayesian_tall,
    bayesian_wide,
)
