"""What is learned: as likely as scikit-learn's best, in any units, with intervals that hold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import lsq_linear
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from service.errors import Invalid
from service.stats.gp import ascent, process
from service.stats.gp.kernel import Kernel
from tests.stats.gp.cases import Fitted, wavy

SCALE = sk.ConstantKernel()
LINE = SCALE * sk.DotProduct(1e-9, "fixed")
SIGNALS = {
    "wave": lambda x: np.sin(2 * x[:, 0]) + 0.3 * x[:, -1],
    "ripple": lambda x: np.abs(x[:, 0]) + 0.3 * np.sin(12 * x[:, 0]),
    "saddle": lambda x: x[:, 0] * x[:, -1],
    "step": lambda x: np.sign(x[:, 0] - 0.3),
    "plane": lambda x: x.sum(1),
    "cycle": lambda x: np.exp(np.sin(7 * x[:, 0])),
}


def sum_of(*types):
    return Kernel("sum", terms=tuple(map(Kernel, types)))


def draw(signal, n, p, noise, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, p))
    return x, SIGNALS[signal](x) + noise * rng.normal(size=n)


@pytest.mark.parametrize(
    ("problem", "kernel", "twin"),
    [
        (("wave", 40, 1, 0.3), Kernel(), SCALE * sk.RBF()),
        (("ripple", 90, 1, 0.1), Kernel(), SCALE * sk.RBF()),
        (("plane", 80, 6, 1.0), Kernel(), SCALE * sk.RBF()),
        (("saddle", 80, 2, 0.0), Kernel(), SCALE * sk.RBF()),
        (("wave", 80, 4, 0.3), Kernel(ard=True), SCALE * sk.RBF(np.ones(4))),
        (("ripple", 100, 5, 0.1), Kernel(ard=True), SCALE * sk.RBF(np.ones(5))),
        (("wave", 100, 2, 0.05), Kernel("matern", nu=0.5), SCALE * sk.Matern(nu=0.5)),
        (("step", 80, 1, 0.2), Kernel("matern"), SCALE * sk.Matern()),
        (("saddle", 70, 3, 0.3), Kernel("matern", nu=2.5), SCALE * sk.Matern(nu=2.5)),
        (("ripple", 80, 1, 0.2), Kernel("rational_quadratic"), SCALE * sk.RationalQuadratic()),
        (("cycle", 80, 1, 0.3), Kernel("periodic"), SCALE * sk.ExpSineSquared()),
        (("plane", 60, 4, 1.0), Kernel("linear"), LINE),
        (("saddle", 80, 3, 0.5), Kernel("polynomial"), SCALE * sk.DotProduct() ** 2),
        (("wave", 80, 2, 0.3), sum_of("rbf", "linear"), SCALE * sk.RBF() + LINE),
        (
            ("cycle", 70, 1, 0.3),
            Kernel("product", terms=(Kernel(), Kernel("periodic"))),
            SCALE * sk.RBF() * sk.ExpSineSquared(),
        ),
    ],
)
def test_evidence_is_no_worse_than_scikit_learns_with_five_restarts(problem, kernel, twin):
    ours = Fitted(*draw(*problem), kernel)
    theirs = GaussianProcessRegressor(
        twin + sk.WhiteKernel(), n_restarts_optimizer=5, normalize_y=True, random_state=0
    ).fit(ours.z, ours.y)
    in_units = theirs.log_marginal_likelihood_value_ - len(ours.y) * np.log(ours.y.std())
    assert ours.process.converged
    assert ours.process.log_evidence > in_units - 0.02


KERNELS = [
    Kernel(),
    Kernel(ard=True),
    Kernel("matern", nu=0.5),
    Kernel("rational_quadratic"),
    Kernel("polynomial"),
    sum_of("rbf", "linear"),
]
POWERS = st.floats(-8, 8)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from(KERNELS),
    st.lists(POWERS, min_size=4, max_size=4),
    st.floats(-1e3, 1e3),
    st.permutations(range(3)),
    st.integers(0, 20),
)
def test_units_and_column_order_change_nothing(kernel, powers, shift, order, seed):
    (x, y), new = wavy(50, seed=seed), wavy(10, seed=99)[0]
    *factors, unit = 10.0 ** np.array(powers)

    def moved(rows):
        return ((rows + shift) * factors)[:, order]

    plain, other = Fitted(x, y, kernel), Fitted(moved(x), (y - shift) * unit, kernel)
    assert_allclose(other.mean(moved(new)) / unit + shift, plain.mean(new), atol=1e-5)
    assert_allclose(other.sd_at(moved(new)) / unit, plain.sd_at(new), rtol=1e-5)
    evidence = other.process.log_evidence + len(y) * np.log(unit)
    assert evidence == pytest.approx(plain.process.log_evidence, abs=1e-5)


@pytest.mark.parametrize("unit", [1e-4, 1.0, 3e7])
def test_a_period_is_found_in_its_features_units(unit):
    x, y = draw("cycle", 120, 1, 0.2)
    found = Fitted(x * unit, y + x[:, 0], sum_of("linear", "periodic")).process
    assert found.kernel.terms[1].period / unit == pytest.approx(2 * np.pi / 7, rel=0.01)


def test_a_polynomial_fits_a_straight_line():
    x = np.linspace(-1.5, 1.5, 7)
    y = 10 + 4 * x + 0.05 * np.random.default_rng(0).normal(size=7)
    assert_allclose(Fitted(x, y, Kernel("polynomial")).mean([-1.5, 0, 1.5]), [4, 10, 16], atol=0.15)


def test_a_polynomial_fits_a_feature_in_thousands():
    x = 1000.0 * np.arange(1, 9)
    y = (x / 1000) ** 2 + 0.05 * np.random.default_rng(0).normal(size=8)
    assert_allclose(Fitted(x, y, Kernel("polynomial")).mean([4500]), 20.25, atol=0.1)


def test_an_rbf_kernel_fits_a_wave_in_large_units():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1100)
    y = np.sin(x) + 0.3 * rng.normal(size=len(x))
    errors = Fitted(1e4 * x[:100], y[:100]).mean(1e4 * x[100:]) - y[100:]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(0.31, abs=0.02)


def test_a_start_from_fewer_rows_without_noise_is_given_some():
    x = np.random.default_rng(904).normal(size=(900, 4))
    y = np.sin(1.5 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.3 * x[:, 3]
    assert_allclose(Fitted(x, y, Kernel(ard=True)).mean(x), y, atol=0.01)


def test_copies_of_rows_do_not_pass_for_a_lack_of_noise():
    x, y = wavy(120, 8, noise=0.5)
    rows = np.r_[:120, :20, :20]
    noise_sds = [Fitted(x[some], y[some]).process.noise_sd for some in (slice(None), rows)]
    assert noise_sds[1] == pytest.approx(noise_sds[0], rel=0.1)


@pytest.mark.parametrize("n", [10, 20, 50])
def test_intervals_hold_on_small_samples(n):
    covered, noise_sds = [], []
    for seed in range(60):
        signal, p = [("wave", 1), ("plane", 4), ("saddle", 2)][seed % 3]
        x, y = draw(signal, n + 200, p, 0.5, seed)
        fitted = Fitted(x[:n], y[:n])
        reach = stats.t.ppf(0.975, fitted.process.df) * fitted.sd_at(x[n:])
        covered.append(np.abs(y[n:] - fitted.mean(x[n:])) < reach)
        noise_sds.append(fitted.process.noise_sd)
    assert 0.92 < np.mean(covered) < 0.98
    assert min(noise_sds) > 0.05


@pytest.mark.parametrize("kernel", [Kernel(), Kernel("linear"), Kernel("polynomial", degree=1)])
@pytest.mark.parametrize(("n", "p"), [(30, 29), (30, 200), (60, 900), (280, 900)])
def test_the_noise_does_not_collapse_on_a_wide_table(kernel, n, p):
    for seed in range(5):
        x, y = draw("wave", n, p, 0.5, seed)
        assert Fitted(x, y, kernel).process.noise_sd > 0.1 * y.std()


@pytest.mark.parametrize(
    ("p", "kernel", "frequency"), [(1, Kernel(), 150), (6, Kernel(ard=True), 25)]
)
def test_detail_is_found_that_a_subsample_would_take_for_noise(p, kernel, frequency):
    x, y = draw("plane", 900, p, 0.05)
    found = Fitted(x, y + 0.4 * np.sin(frequency * x[:, -1]), kernel).process
    assert found.noise_sd < 0.09


def test_ard_ranks_the_features_that_matter_and_reports_those_switched_off():
    found = Fitted(*draw("wave", 150, 5, 0.1), Kernel(ard=True)).process
    assert list(np.argsort(-found.relevance)[:2]) == [0, 4]
    assert found.at_bound
    assert set(found.at_bound) <= {f"length_scale[{j}]" for j in (1, 2, 3)}


@pytest.mark.parametrize(
    ("kernel", "noise_sd"),
    [(Kernel(amplitude=3.0), None), (Kernel(length_scale=(0.7,)), None), (Kernel(), 0.5)],
)
def test_what_is_given_stays_and_the_rest_is_at_its_peak(kernel, noise_sd):
    ours = Fitted(*draw("wave", 80, 2, 0.3), kernel, noise_sd)
    found, asked = ours.process, (kernel.amplitude, kernel.length_scale, noise_sd)
    learned = found.kernel.amplitude, found.kernel.length_scale, found.noise_sd
    assert all(given in (None, own) for given, own in zip(asked, learned, strict=True))
    bounds = [(1e-5, 1e5) if given is None else "fixed" for given in asked]
    twin = sk.ConstantKernel(learned[0] ** 2, bounds[0]) * sk.RBF(learned[1][0], bounds[1])
    theirs = GaussianProcessRegressor(twin + sk.WhiteKernel(learned[2] ** 2, bounds[2]))
    theirs.fit(ours.z, ours.y - ours.y.mean())
    assert found.log_evidence == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_warm_start_reaches_the_same_peak(kernel):
    x, y = wavy(200)
    warm = Fitted(x[:100], y[:100], kernel, start=Fitted(x, y, kernel).process).process
    assert warm.log_evidence > Fitted(x[:100], y[:100], kernel).process.log_evidence - 0.1


@pytest.mark.parametrize("size", [1, 3, 12, 40])
def test_a_step_is_the_bounded_least_squares_solution(size):
    rng = np.random.default_rng(size)
    for _ in range(30):
        root = rng.normal(size=(size + 1, size)) + rng.normal(size=(size + 1, 1))
        target, (low, high) = 3 * rng.normal(size=size + 1), rng.random((2, size)) * [[-1], [1]]
        peak = np.linalg.lstsq(root, target)[0]
        ours = ascent._into_box(root.T @ root, target @ root, peak, low, high)
        assert_allclose(ours, lsq_linear(root, target, (low, high), "bvls", 1e-14).x, atol=1e-8)


def test_a_climb_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(ascent, "_MAX_STEPS", 1)
    assert not Fitted(*wavy(100)).process.converged


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("case", ["constant target", "constant features", "two values", "outlier"])
def test_degenerate_resamples_give_finite_answers(kernel, case):
    z, y = wavy(12)
    z, y = {
        "constant target": (z, np.full(12, 0.1)),
        "constant features": (0 * z, y),
        "two values": (np.sign(z[:, :1]), np.sign(z[:, 0])),
        "outlier": (z, np.r_[1e9, y[1:]]),
    }[case]
    found = process.fit(z, y, kernel, None, feature_sd=z.std(0))
    held = found.held_out(np.arange(12), z, y)
    assert np.isfinite([found.mean(z + 1), found.variance(z + 1), *held]).all()


def test_too_many_length_scales_are_refused():
    with pytest.raises(Invalid, match="601 parameters"):
        Fitted(*wavy(20, 600), Kernel(ard=True))
