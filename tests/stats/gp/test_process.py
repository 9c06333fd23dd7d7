"""With its parameters fixed, a process is plain linear algebra."""

from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct

from service.errors import Invalid
from service.stats.gp import exact, process
from service.stats.gp.kernel import Kernel
from tests.stats.gp.cases import FIXED, wavy

NOISE = 0.3


def fixed(z, y, kernel, noise_sd=NOISE):
    return process.fit(z, y, kernel, noise_sd, feature_sd=np.ones(z.shape[1]))


def peer(z, y, kernel):
    return GaussianProcessRegressor(kernel, alpha=NOISE**2, optimizer=None).fit(z, y)


@pytest.fixture(params=["exact", "weight_space", "inducing_points"])
def each_method(request, monkeypatch):
    """A process, its data and its scikit-learn kernel."""
    z, y = wavy(90)
    if request.param == "inducing_points":
        monkeypatch.setattr(exact, "MAX_ROWS", 50)
    kernel, twin = FIXED["finite sum" if request.param == "weight_space" else "sum"]
    found = fixed(z, y, kernel)
    assert found.method == request.param
    return found, z, y, twin


@pytest.mark.parametrize("name", FIXED)
def test_each_kernel_agrees_with_scikit_learn(name):
    kernel, twin = FIXED[name]
    (z, y), new = wavy(260), wavy(30, seed=1)[0]
    ours, theirs = fixed(z, y, kernel), peer(z, y - y.mean(), twin)
    mean, joint = theirs.predict(new, return_cov=True)
    close = {"rtol": 1e-8, "atol": 1e-9}
    assert_allclose(ours.mean(new), mean + y.mean(), **close)
    assert_allclose(ours.covariance(new), joint, **close)
    assert_allclose(ours.variance(new), joint.diagonal(), **close)
    assert_allclose(ours.log_evidence, theirs.log_marginal_likelihood_value_, **close)
    gram = twin(z)
    hat = np.linalg.solve(gram + NOISE**2 * np.eye(len(z)), gram)
    assert_allclose(ours.effective_parameters, hat.trace(), **close)


@pytest.mark.parametrize("offset", [0.0, 2.0])
def test_a_polynomial_with_more_monomials_than_rows_is_solved_in_the_dual(offset):
    (z, y), new = wavy(40, 30), wavy(5, 30, seed=1)[0]
    ours = fixed(z, y, Kernel("polynomial", amplitude=0.1, offset=offset))
    mean, sd = peer(z, y - y.mean(), 0.01 * DotProduct(offset, "fixed") ** 2).predict(
        new, return_std=True
    )
    assert ours.method == "exact"
    assert_allclose(ours.mean(new), mean + y.mean(), rtol=1e-8)
    assert_allclose(ours.variance(new), sd**2, rtol=1e-8)


def test_a_period_is_in_its_features_units():
    z, y = wavy(50)
    kernel = FIXED["periodic"][0]
    wide = replace(kernel, period=kernel.period * 40)
    found = process.fit(z, y, wide, NOISE, feature_sd=np.array([1.0, 40.0, 1.0]))
    assert found.kernel.period == wide.period
    assert_allclose(found.mean(z), fixed(z, y, kernel).mean(z))


@pytest.mark.parametrize("sizes", [[1] * 90, [1, 2, 3, 4] * 9, [45, 30, 15]])
def test_held_out_equals_a_refit_without_each_unit(each_method, sizes):
    found, z, y, twin = each_method
    units = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    residuals, variances = found.held_out(units, z, y)
    for unit in range(3):
        out = units == unit
        mean, sd = peer(z[~out], y[~out] - y.mean(), twin).predict(z[out], return_std=True)
        assert_allclose(residuals[out], y[out] - y.mean() - mean, atol=1e-3)
        assert_allclose(variances[out], sd**2 + NOISE**2, rtol=3e-3)


def test_average_is_the_mean_of_the_joint_distribution(each_method):
    found, new = each_method[0], wavy(70, seed=1)[0]
    expected = found.mean(new).mean(), found.covariance(new).mean()
    assert_allclose(found.average(new), expected, rtol=1e-6)


@pytest.mark.parametrize("name", FIXED)
@pytest.mark.parametrize("columns", [[1], [2, 0]])
def test_averages_equal_one_average_at_a_time(name, columns):
    (z, y), new = wavy(60), wavy(25, seed=1)[0]
    found, settings = fixed(z, y, FIXED[name][0]), z[:3, columns]
    together = np.column_stack(found.averages(new, np.array(columns), settings))
    for setting, own in zip(settings, together, strict=True):
        new[:, columns] = setting
        assert_allclose(own, found.average(new), rtol=1e-8)


CHANGED = {name: kernel for name, (kernel, _) in FIXED.items()} | {
    "short rbf": Kernel("rbf", None, 1.5, (0.05,)),
    "rbf on some": Kernel("rbf", (2, 1), 1.5, (0.7, 2.0), True),
}


@pytest.mark.parametrize("name", CHANGED)
def test_a_walk_equals_a_prediction_after_each_step(name):
    (z, y), new = wavy(60), wavy(25, seed=1)[0]
    found, mixed = fixed(z, y, CHANGED[name]), np.tile(z[0], (len(new), 1))
    groups = [np.array([1]), np.array([2, 0])]
    steps = np.diff(found.walker(new, groups)(z[0], np.array([1, 0])))
    for columns, step in zip(groups[::-1], steps.T, strict=True):
        before = found.mean(mixed)
        mixed[:, columns] = new[:, columns]
        assert_allclose(step, found.mean(mixed) - before, atol=1e-7)


def test_a_process_is_rebuilt_from_its_fields(each_method):
    found, z, _, _ = each_method
    copy = process.Process(**{each.name: getattr(found, each.name) for each in fields(found)})
    assert (copy.mean(z) == found.mean(z)).all()
    assert (copy.variance(z) == found.variance(z)).all()


@pytest.mark.parametrize("name", CHANGED)
@pytest.mark.parametrize("columns", [[1], [2, 0]])
@pytest.mark.parametrize(("rows", "share"), [(25, 0.0), (700, 0.6)])
def test_shuffled_equals_a_prediction_from_the_changed_rows(name, columns, rows, share):
    (z, y), new = wavy(120), wavy(rows, seed=1)[0]
    found, changed = fixed(z, y, CHANGED[name]), new.copy()
    kept, given = share * new[:, columns], wavy(2 * rows, len(columns), seed=2)[0]
    draws = np.random.default_rng(0).integers(len(given), size=(3, rows))
    together = found.shuffled(new)(np.array(columns), kept, given, draws)
    for donors, means in zip(draws, together, strict=True):
        changed[:, columns] = kept + given[donors]
        assert_allclose(means, found.mean(changed), atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "p"),
    [
        *((FIXED[name][0], 3) for name in ("linear", "polynomial 2 0.0", "finite sum")),
        (FIXED["polynomial 1 1.2"][0], 3),
        (FIXED["polynomial 2 1.2"][0], 25),
        (FIXED["linear"][0], 250),
    ],
)
def test_quadratic_form_gives_the_mean(kernel, p):
    (z, y), new = wavy(40, p), wavy(9, p, seed=1)[0]
    found = fixed(z, y, kernel)
    b, a = found.quadratic_form()
    expected = found.mean(new) - found.mean(np.zeros((1, p)))
    assert_allclose(new @ b + ((new @ a) * new).sum(1), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["rbf", "polynomial 3 0.7", "sum"])
def test_other_kernels_have_no_quadratic_form(name):
    assert fixed(*wavy(20), FIXED[name][0]).quadratic_form() is None


@pytest.mark.parametrize("name", ["rbf", "polynomial 2 1.2", "product"])
@pytest.mark.parametrize(("amplitude", "noise_sd"), [(1e200, 1.0), (1.0, 1e200), (1e-200, 1e-200)])
def test_absurd_parameters_give_numbers_or_a_clear_error(name, amplitude, noise_sd):
    z, y = wavy(30)
    try:
        found, code = fixed(z, y, replace(FIXED[name][0], amplitude=amplitude), noise_sd), None
    except Invalid as error:
        found, code = None, error.code
    assert code == "singular_kernel" or np.isfinite([found.mean(z), found.variance(z)]).all()


def test_too_little_noise_for_repeated_rows_is_refused():
    z = np.repeat(np.linspace(-1, 1, 20), 2)[:, None]
    with pytest.raises(Invalid, match="larger `noise_sd`"):
        fixed(z, np.arange(40.0), FIXED["rbf"][0], 1e-12)
