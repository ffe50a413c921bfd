"""The simulators, against closed forms that are exact at finite size, and against plain NumPy."""

import inspect
import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy as sp
import xarray as xr
from scipy import stats

import rftheory as rf
from rftheory import validation
from rftheory.validation.features import features, readouts
from tests.activations.test_activations import NAMED

SMALL = {
    "input_dim": 10,
    "samples": 12,
    "widths": [4, 12, 40],
    "ridge": 0.1,
    "trials": 3,
    "test_points": 20,
}
TERMS = ("bias", "samp", "init", "noise", "variance", "total", "train", "chi")


def least_squares_terms(dim, samples, width, k):
    """Linear features at λ = 0 are least squares on a random subspace: a Wishart moment."""
    missed = 1 - width / dim
    overfit = width / (samples - width - 1)
    single = missed + (missed + 1) * overfit
    exact = {"bias": missed**2}
    if k == 1:
        exact |= {"noise": overfit, "total": single, "train": (missed + 1) * (1 - width / samples)}
    return exact


@pytest.mark.slow
def test_intervals_cover_at_the_stated_rate():
    sizes = {"input_dim": 12, "samples": 32, "widths": [6], "ks": [1, 2], "test_points": 50}
    sizes |= {"ridge": 0, "activation": "linear"}
    repeats, trials = 120, 12
    runs = xr.concat(
        [validation.simulate_ridge(**sizes, trials=trials, seed=seed) for seed in range(repeats)],
        "run",
    ).squeeze("width")
    for k in (1, 2):
        cells, exact = runs.sel(k=k), least_squares_terms(12, 32, 6 // k, k)
        for term in TERMS[: 7 + (k > 1)]:
            truth = exact.get(term, cells[term].mean())
            assert abs(cells[term].mean() - truth) < 4 * cells[term].std() / math.sqrt(repeats), (
                term
            )
            covered = (
                abs(cells[term] - truth) < stats.t.ppf(0.95, trials - 1) * cells[f"{term}_se"]
            ).sum()
            assert stats.binomtest(int(covered), repeats, 0.9).pvalue > 1e-3, (
                term,
                k,
                int(covered),
            )


def test_a_shared_test_set_adds_its_own_error():
    """With every test row scored in every trial, more trials cannot shrink this part."""
    rng = np.random.default_rng(0)
    data = rf.Data(
        rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(size=(25, 3)), rng.normal(size=25)
    )
    found = validation.bias_variance(
        lambda x, y, test, rng: np.zeros(len(test)), data=data, samples=10
    )
    assert found.total == pytest.approx(np.mean(data.y_test**2))
    assert found.total_se == pytest.approx(stats.sem(data.y_test[:, 0] ** 2))


def test_algorithm_1_is_unbiased_for_a_users_learner():
    def noisy_least_squares(x, y, x_test, rng):
        return 0.5 * x_test @ np.linalg.lstsq(x, y)[0] + rng.normal(size=len(x_test))

    found = validation.bias_variance(noisy_least_squares, input_dim=5, samples=16, k=4, trials=400)
    for term, exact in {"bias": 0.25, "variance": 0.25 * 5 / 10 + 1 / 4}.items():
        assert abs(found[term] - exact) < 3 * found[f"{term}_se"] < 0.15 * exact
    for learner, message in [
        (lambda *_: [1, 2], "shape"),
        (lambda x, y, test, rng: test[:, 0] * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            validation.bias_variance(learner, input_dim=5, samples=16)


@pytest.mark.parametrize("activation", ["relu", "linear"])
@pytest.mark.parametrize(
    "penalties", [[0.0, 1e-13], [0.3], np.logspace(-3, 2, 7)], ids=["svd", "cholesky", "sweep"]
)
def test_nested_fits_equal_fresh_least_squares(activation, penalties):
    samples, seed, rng = 40, np.random.SeedSequence(1), np.random.default_rng(0)
    inputs, targets = rng.normal(size=(2 * samples + 9, 15)) / 4, rng.normal(size=(samples, 2))
    theta = np.random.default_rng(seed).standard_normal((700, 15))
    rows = inputs[samples:] @ theta.T
    rows, penalties = np.maximum(rows, 0) if activation == "relu" else rows, np.array(penalties)
    with jax.enable_x64(True):
        member = features.Member(
            jnp.asarray(inputs), samples, features.featuriser(rf.activation(activation)), seed
        )
        for width in (3, 39, 40, 41, 700):
            if penalties[0] == 0:
                design = member.features(width)[1]
                found = readouts.ridge_by_svd(design.rows, targets, width, penalties)
            else:
                design = (member.kernels if width > samples else member.features)(width)[1]
                moments = design.moments(targets)
                found = readouts.ridge_by_gram(design.rows, moments, targets, width, penalties)
            for index, penalty in enumerate(penalties):
                # Stacking the penalty under the features keeps this reference well conditioned.
                stacked = np.vstack(
                    [rows[:samples, :width], np.sqrt(penalty * (penalty > 1e-9)) * np.eye(width)]
                )
                weights = np.linalg.lstsq(stacked, np.pad(targets, ((0, width), (0, 0))))[0]
                np.testing.assert_allclose(found[:, index], rows[:, :width] @ weights, atol=1e-6)


def test_a_cell_does_not_depend_on_the_others():
    alone = validation.simulate_ridge(**SMALL | {"widths": [40]})
    among = validation.simulate_ridge(**SMALL | {"ridge": np.logspace(-1, 1, 5)})
    xr.testing.assert_allclose(alone, among.sel(width=[40], ridge=0.1), rtol=1e-8)
    assert among.total.dims == ("width", "k", "ridge")
    np.testing.assert_allclose(among.total, among.bias + among.samp + among.init + among.noise)
    np.testing.assert_allclose(among.chi, -among.total + among.total.sel(k=1), atol=1e-12)


@pytest.mark.slow
def test_five_members_that_are_really_averaged_agree_with_the_pair_products():
    """The simulator assembles K from products of errors. This learner averages predictions."""
    dim, samples, width, ridge, k = 10, 20, 16, 0.02, 5

    def one_member(x, y, x_test, rng):
        theta = rng.normal(size=(dim, width)) / math.sqrt(dim)
        phi, penalty = np.maximum(x @ theta, 0), samples * width * ridge / dim
        weights = np.linalg.solve(phi.T @ phi + penalty * np.eye(width), phi.T @ y)
        return np.maximum(x_test @ theta, 0) @ weights

    task = {"input_dim": dim, "samples": samples, "test_points": 100, "trials": 400}
    direct = validation.bias_variance(one_member, k=k, **task)
    found = validation.simulate_ridge(**task, widths=width, ks=[2, k], ridge=ridge, split=False)

    def distance(term, members):
        cell = found.sel(k=members).squeeze()
        return abs(cell[term] - direct[term]) / np.hypot(cell[f"{term}_se"], direct[f"{term}_se"])

    assert all(distance(term, k) < 3 for term in ("bias", "variance", "total"))
    assert distance("variance", 2) > 8


@pytest.mark.slow
def test_more_teachers_keep_the_mean_and_cut_the_noise():
    sizes = SMALL | {"widths": [40], "ks": [2], "trials": 150, "nonlinear": 0.5}
    one, many = (validation.simulate_ridge(**sizes, teachers=count) for count in (1, 10))
    for term in TERMS:
        errors = one[f"{term}_se"], many[f"{term}_se"]
        assert abs(one[term] - many[term]) < 3.5 * np.hypot(*errors), term
    assert many.samp_se < 0.7 * one.samp_se


@pytest.mark.parametrize("name", ["simulate_ridge", "simulate_sgd", "finite_size", "deep_split"])
def test_help_shows_each_setting_and_what_it_means(name):
    function = getattr(validation, name)
    keywords = inspect.signature(function).parameters
    assert {"trials", "seed"} < keywords.keys()
    assert all(keyword.kind is not keyword.VAR_KEYWORD for keyword in keywords.values())
    assert all(f"{keyword}: " in function.__doc__ for keyword in keywords)


def test_a_remainder_of_the_budget_goes_unused():
    split = validation.simulate_ridge(**SMALL | {"widths": [14], "ks": [3]})
    same = validation.simulate_ridge(**SMALL | {"widths": [4], "ks": [3], "split": False})
    assert split.member_width.item() == 4
    assert split.total.item() == pytest.approx(same.total.item())


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("tanh", math.tanh),
        ("erf", sp.erf),
        ("leaky_relu(0.5)", lambda z: np.maximum(z, z / 2)),
        ("linear", (1, 0)),
    ],
)
def test_every_form_of_activation_is_really_applied(name, other):
    by_name, by_other, relu = (
        validation.simulate_ridge(**SMALL, activation=a) for a in (name, other, "relu")
    )
    np.testing.assert_allclose(by_name.total, by_other.total, rtol=1e-9)
    assert not np.allclose(by_name.total, relu.total, rtol=1e-3)


@pytest.mark.parametrize("name", NAMED)
def test_every_named_activation_has_its_values(name, x64):
    points = [-2.5, -0.1, 0.3, 4.0]
    found = features.featuriser(rf.activation(name))(jnp.array(points)[:, None], np.ones((1, 1)))
    np.testing.assert_allclose(found[:, 0], [float(NAMED[name](z)) for z in points], rtol=1e-13)


def test_the_callers_x64_setting_changes_nothing():
    with jax.enable_x64(True):
        inside = validation.simulate_ridge(**SMALL)
    xr.testing.assert_identical(inside, validation.simulate_ridge(**SMALL))


@pytest.mark.slow
def test_descent_converges_to_the_ridge_solution():
    common = SMALL | {"input_dim": None, "data": rf.load_data(), "ridge": 1.0}
    trained = validation.simulate_sgd(**common, training=rf.SGD(0.05, [5, 20_000], momentum=0.9))
    ridge = validation.simulate_ridge(**common)
    assert trained.total.dims == ("width", "k", "batch_size", "rate", "iterations")
    early, late = (trained.sel(iterations=n).squeeze(drop=True) for n in (5, 20_000))
    for term in TERMS:
        np.testing.assert_allclose(late[term], ridge[term], atol=1e-9)
    assert (early.train > late.train).all()


@pytest.mark.filterwarnings("ignore:this simulation assumes")
def test_a_diverged_run_is_reported_and_never_averaged():
    with pytest.warns(UserWarning, match="diverged in 6 of 12 cells"):
        found = validation.simulate_sgd(**SMALL, batch_size=4, rate=[0.01, 50], iterations=30)
    stable, unstable = found.sel(rate=0.01), found.sel(rate=50)
    assert (unstable.diverged == 3).all() and unstable.total.isnull().all()
    assert (stable.diverged == 0).all() and np.isfinite(stable.total).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trials": 1}, "trials must be a whole number from 2"),
        ({"widths": [4.5]}, "widths must be a whole number"),
        ({"widths": []}, "widths must be a number, or a list"),
        ({"ks": [5]}, "more members than"),
        ({"ridge": -1}, "ridge must be"),
        ({"ridge": np.inf}, "ridge must be finite"),
        ({"input_dim": None}, "give input_dim"),
        ({"width": 4}, "Did you mean 'widths'"),
        ({"samples": 10**6, "widths": [10**7]}, r"needs about [\d,.]+ GB"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises(ValueError, match=message):
        validation.simulate_ridge(**SMALL | change)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate": 0.1}, "all of batch_size, rate and iterations"),
        ({"settings": validation.PAPER_SETTINGS}, "batch_size must be a whole number from 1 to 12"),
        ({"settings": {"A": {"batchsize": 1}}}, "Did you mean 'batch_size'"),
        ({"rate": 1e40, "batch_size": 2, "iterations": 1}, r"^rate=(?!.*derive)"),
        ({"rate": np.inf, "batch_size": 2, "iterations": 1}, r"^rate (?!.*derive)"),
        ({"settings": {"R": "ridge"}, "momentum": 1}, "momentum must be below 1"),
    ],
)
def test_bad_sgd_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        validation.simulate_sgd(**SMALL, **settings)


@pytest.mark.slow
def test_standard_errors_match_the_scatter_between_test_sets():
    """Each trial's own noise at a test point averages away, and must not be counted as shared."""

    def noisy(x, y, x_test, rng):
        return x_test[:, 0] + 2 * rng.normal(size=len(x_test))

    runs = []
    for seed, x in enumerate(np.random.default_rng(0).normal(size=(100, 150, 2))):
        data = rf.Data(x, x[:, 1], x, x[:, 1])
        runs.append(
            validation.bias_variance(
                noisy, data=data, samples=5, trials=30, test_points=100, seed=seed
            )
        )
    found = xr.concat(runs, "run")
    for term in ("bias", "variance", "total"):
        reported = np.sqrt((found[f"{term}_se"] ** 2).mean())
        assert reported / found[term].std(ddof=1) == pytest.approx(1, abs=3 / math.sqrt(2 * 99)), (
            term
        )


@pytest.mark.filterwarnings("ignore:this simulation assumes")
def test_a_diverged_single_model_is_reported_though_only_chi_needs_it():
    with pytest.warns(UserWarning, match="diverged"):
        found = validation.simulate_sgd(
            **SMALL | {"widths": [400], "ks": [100]}, batch_size=12, rate=0.3, iterations=50
        )
    assert np.isfinite(found.total).all() and found.chi.isnull().all() and found.diverged == 3


def test_a_learners_four_terms_are_judged_by_the_theory():
    def member(x, y, x_test, rng):
        theta = rng.standard_normal((x.shape[1], 30)) / np.sqrt(x.shape[1])
        train, test = np.tanh(x @ theta), np.tanh(x_test @ theta)
        return test @ np.linalg.solve(
            train.T @ train + 0.05 * 120 * 30 / 60 * np.eye(30), train.T @ y
        )

    def theory(n_over_d, noise_std, factor=1, **_):
        return rf.risk(0.25, n_over_d, factor * 0.05, noise_std=noise_std, activation="tanh")

    found = validation.bias_variance(member, input_dim=60, samples=120, trials=60)
    expected = theory(2, 1)
    for name in ("bias", "samp", "init", "noise"):
        assert abs(found[name] - getattr(expected, name)) < 3 * found[f"{name}_se"] + 0.01, name
    placed = found.assign_coords(width=30, ridge=0.05)
    assert validation.compare(placed, theory).passed
    assert validation.compare(placed, partial(theory, factor=10)).outcome == "fail"


def test_training_sets_from_data_never_overlap():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((600, 5))
    y = x[:, 0] + rng.standard_normal(600)
    data = rf.Data(x[:200], y[:200], x[200:], y[200:])

    def least_squares(x, y, x_test, rng):
        return x_test @ np.linalg.lstsq(x, y)[0]

    found = validation.bias_variance(least_squares, data=data, samples=100, trials=200)
    halves = (rng.permutation(200).reshape(2, 100) for _ in range(1000))
    fits = np.array([[least_squares(x[h], y[h], x[200:], rng) for h in both] for both in halves])
    assert abs(found.variance - fits.var(axis=1, ddof=1).mean()) < 3 * found.variance_se < 0.02
    with pytest.raises(ValueError, match="lower samples to 100"):
        validation.bias_variance(least_squares, data=data, samples=190)
