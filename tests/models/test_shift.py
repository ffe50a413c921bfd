"""Shifted test inputs, the bootstrap, and the disagreement of two members."""

import json

import jax
import numpy as np
import pytest
from scipy import stats

import rftheory as rf
from rftheory.solvers.bootstrap import Weights
from rftheory.solvers.numerics import contours
from validation.references import shifts

RELU = (0.5, np.sqrt(0.25 - 0.5 / np.pi))
VARIANCES = np.repeat([1.8, 0.2], 100)
SIGNAL = np.sqrt(np.repeat([0.8, 0.2], 100) / VARIANCES / 100)
POINT = {"width": 250, "samples": 400, "ridge": 0.01, "k": 2, "split": False, "noise_std": 0.5}


def swapped(is_shifted=True, activation=RELU):
    tested = VARIANCES[::-1] if is_shifted else None
    return rf.Spectrum.gaussian(200, activation, SIGNAL, variances=VARIANCES, test_variances=tested)


SHIFTED, PLAIN = swapped(), swapped(False)


def fields(spectrum, names, **point):
    return rf.analysis.evaluate(spectrum.model, fields=names, **POINT | point)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ({}, [1.0373187366, 1.6076201028, 1.9890857643]),
        pytest.param(
            {"depth": 3, "shared_layers": 1}, [1.6224923161, 2.2427046547, 2.0331893342],
            marks=pytest.mark.slow,
        ),
    ],
)  # fmt: skip
def test_the_reference_values_of_a_shift(layers, expected):
    found = fields(SHIFTED, ["bias", "total", "disagreement", "train"], **layers)
    assert [*found.values()][:3] == pytest.approx(expected, abs=6e-11)
    assert found["train"] == pytest.approx(fields(PLAIN, ["train"], **layers)["train"], rel=1e-13)


@pytest.mark.slow
def test_the_reference_values_of_the_bootstrap():
    found = rf.risk(2, 3, 0.01, 4, bootstrap=[True, False])
    terms = np.array([found.bias, found.samp, found.init, found.noise])
    expected = [0.1473314977, 0.02134653001, 0.1276370181, 0.3886511357]
    assert terms[:, 0] == pytest.approx(expected, abs=6e-11)
    assert found.total[1] == pytest.approx(rf.risk(2, 3, 0.01, 4).total, rel=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_deep", "is_timed", "count"),
    [(False, False, 20), (True, False, 14), (False, True, 6), (True, True, 2)],
)
def test_against_mpmath(is_deep, is_timed, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        point, found, expected = shifts.random_case(rng, is_deep, is_timed)
        assert max(shifts.errors(found, expected, is_timed).values()) < 1e-10, point


def test_one_mode_that_is_scaled_scales_every_term_at_each_limit():
    """Only the label noise enters the training error unscaled. The rank is 50."""
    plain, louder = (rf.Spectrum([0.02], [1], 1, 50, test_eigenvalues=[e]) for e in (0.02, 0.06))
    point = {
        "width": np.array([20, 50, 80])[:, None, None], "samples": np.array([20, 50, 80])[:, None],
        "ridge": [0, 0.1, np.inf], "noise_std": 0.5, "k": 3, "split": False,
    }  # fmt: skip
    names = ["bias", "samp", "init", "noise", "p", "px", "disagreement"]
    before, after = (fields(spectrum, names, **point) for spectrum in (plain, louder))
    for name in names:
        np.testing.assert_allclose(after[name], 3 * before[name], 1e-12, err_msg=name)


def test_a_linear_shift_is_the_risk_of_ordinary_least_squares():
    """Its variance is τ² tr(Σ′Σ⁻¹)/(N − D), whatever the total variance of the test inputs."""
    tested = np.linspace(0, 9, 200)
    spectrum = rf.Spectrum.gaussian(200, "linear", variances=VARIANCES, test_variances=tested)
    found = fields(spectrum, ["total"], width=np.inf, ridge=0)["total"]
    assert found == pytest.approx(0.25 * np.sum(tested / VARIANCES) / 200, rel=1e-12)


@pytest.mark.slow
def test_sgd_under_a_shift_is_a_sum_over_the_modes():
    """With endless rows and features, each mode is trained on its own."""
    sizes, tested, power = np.array([[3, 1, 0.2], [0.5, 1, 2], [1, 2, 3]]) * [[1e-12], [1e-12], [1]]
    spectrum = rf.Spectrum(sizes, power, test_eigenvalues=tested)
    step, start, batch = 0.1, 1e12, 4
    training = {"rate": step * 1e12 / 2e13, "iterations": 30, "readout_variance": start}
    found = rf.analysis.evaluate(
        spectrum.sgd_model, fields=["total", "train", "disagreement", "df", "df2"], width=1e13,
        samples=np.inf, ridge=0, noise_std=0.5, batch_size=batch, **training,
    )  # fmt: skip
    pull, missed, own = step * 1e12 * sizes, np.ones(3), start * sizes
    for _ in range(30):
        train = np.sum(power * missed**2 + own) + 0.25
        missed, own = (1 - pull) * missed, (1 - pull) ** 2 * own + pull**2 * train / batch
    expected = {
        "total": (power * missed**2 + own) @ (tested / sizes),
        "train": np.sum(power * missed**2 + own) + 0.25,
        "disagreement": 2 * own @ (tested / sizes),
        "df": np.sum(1 - missed), "df2": np.sum((1 - missed) ** 2),
    }  # fmt: skip
    assert found == pytest.approx(expected, rel=1e-6)


def test_the_disagreement_is_four_times_what_a_second_member_gains():
    design = {"subsample": [1, 0.5, 0.7], "shared_features": [0.3, 0, 1], "k": [[1], [2]]}
    found = fields(SHIFTED, ["total", "disagreement"], **design)
    gain = found["total"][0] - found["total"][1]
    np.testing.assert_allclose(found["disagreement"], [4 * gain] * 2, 1e-12)
    alike = fields(SHIFTED, ["disagreement"], shared_features=1, width=400, ridge=0)
    assert alike["disagreement"] == 0
    one_part = fields(SHIFTED, ["disagreement"], split_data=[True, False], k=1)["disagreement"]
    assert one_part[0] == one_part[1]


@pytest.mark.slow
def test_a_ridgeless_bootstrap_that_interpolates_is_a_subsample_of_its_distinct_rows():
    """The weights of rows that are all fitted exactly do not matter."""
    drawn = np.array([1, 0.3])
    found = rf.risk(9, 2, 0, 4, subsample=drawn, bootstrap=True)
    expected = rf.risk(9, 2, 0, 4, subsample=-np.expm1(-drawn))
    for name, values in vars(expected).items():
        np.testing.assert_allclose(vars(found)[name], values, 1e-13, err_msg=name)


def test_the_bootstraps_weights_keep_to_their_branch_at_complex_ridges(x64):
    """A row's pull c turns no further from the real axis than the ridge does."""
    widest = np.angle(contours.flow_rule()[0]).max()
    c = np.outer(np.logspace(-4, 4, 81), np.exp(-1j * np.linspace(0, widest, 12))).ravel()
    for share in (1.0, 0.3):
        draws = np.arange(1, 30)
        chances, shrunk = stats.poisson.pmf(draws, share), 1 / (1 + np.outer(c, draws / share))
        residual, nu = shrunk @ chances / chances.sum(), shrunk @ (chances * draws / share)
        found = Weights(np.float64(share), np.True_).scale(jax.numpy.asarray(residual))
        np.testing.assert_allclose(found, nu / residual, 1e-12)


@pytest.mark.slow
def test_the_slopes_of_a_shifted_bootstrap(x64):
    def total(logs):
        point = dict(zip(("width", "ridge", "subsample"), jax.numpy.exp(logs), strict=True))
        return SHIFTED.kernels.risk(samples=400, k=2, noise_std=0.5, bootstrap=True, **point).total

    logs = np.log([300, 0.01, 0.7])
    expected = [(total(logs + step) - total(logs - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(jax.grad(total)(logs), expected, 1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("time", [np.inf, 30])
def test_a_mixture_of_equal_members_is_their_ensemble_in_every_design(time):
    design = {"subsample": [0.6, 0.8, 1], "bootstrap": [0, 1, 0], "split_data": [0, 0, 1]}
    mixed = SHIFTED.mixture([90] * 3, 400, 0.01, noise_std=0.5, time=time, **design)
    expected = SHIFTED.risk(270, 400, 0.01, 3, noise_std=0.5, time=time, **design)
    for name, values in vars(expected).items():
        np.testing.assert_allclose(vars(mixed)[name], values, 1e-10, err_msg=name)


def test_a_shift_is_stored_under_a_version_of_its_own(tmp_path):
    SHIFTED.save(path := tmp_path / "shifted.json")
    assert json.loads(path.read_text())["format_version"] == 4
    loaded = rf.Spectrum.load(path)
    assert fields(loaded, ["total"]) == fields(SHIFTED, ["total"])
    assert loaded.moments == SHIFTED.moments
    assert loaded.phase_map(**POINT, fields=["total"]).test_inputs == "shifted"
    assert swapped().total_power == pytest.approx(0.8 / 9 + 0.2 * 9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rf.Spectrum.gaussian(4, test_variances=2), "needs them equal"),
        (lambda: rf.Spectrum.gaussian(4, "linear", 1, 0.5, test_variances=2), "needs them equal"),
        (lambda: rf.Spectrum.gaussian(2, (0, 1), test_variances=[0.5, 1.5]), "μ₁ = 0"),
        (lambda: rf.Spectrum.gaussian(4, test_variances=[1, 1]), "one for each of the 4 inputs"),
        (lambda: rf.Spectrum([1, 0], [1, 0], test_eigenvalues=[1, 1]), "small eigenvalue"),
        (lambda: rf.Spectrum([1, 2], [1, 0], test_eigenvalues=[1]), "has 1 values"),
        (lambda: rf.Spectrum([1], [1], test_eigenvalues=[-1]), r"test_eigenvalues\[0\] is -1"),
        (lambda: rf.risk(1, 1, 1, 2, bootstrap=True, split_data=True), "choose one of them"),
    ],
)
def test_what_has_no_theory_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
