"""Further layers: against published values, mpmath, limits and the one-layer theory."""

import json

import jax
import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rftheory as rf
from tests import strategies
from validation.references import layers

# P/N, N/D, λ, K, L and j; then p/D and the four terms, for ReLU with F = τ = 1.
VALUES = {
    (1, 3, 0.05, 1, 2, 0): (3, 0.2932306132, 0.02209543982, 0.2294543343, 0.3047204359),
    (1, 3, 0.05, 4, 2, 0): (1.302775638, 0.4519850185, 0.01677997373, 0.07944113491, 0.09681282104),
    (1, 3, 0.05, 4, 3, 1): (1.558890221, 0.5753146035, 0.01140677988, 0.1218233522, 0.1037178586),
    (3, 10, 1e-4, 8, 4, 0): (10.5, 0.1120976865, 0.005189707199, 0.2623188127, 0.775570161),
}
POINT = {"p_over_n": 1.5, "n_over_d": 3, "ridge": 0.05}
stacks = st.integers(2, 4).flatmap(
    lambda depth: st.tuples(st.just(depth), st.integers(0, depth - 1))
)


def test_the_reference_values():
    *sizes, depth, shared = np.array(list(VALUES)).T
    names = dict(zip(("p_over_n", "n_over_d", "ridge", "k"), sizes, strict=True))
    fields = ["member_width", "bias", "samp", "init", "noise"]
    ours = rf.analysis.evaluate(
        rf.GAUSSIAN, fields=fields, **names, depth=depth, shared_layers=shared
    )
    ours["member_width"] = ours["member_width"] * sizes[1]
    np.testing.assert_allclose(np.transpose([*ours.values()]), list(VALUES.values()), rtol=6e-10)


def test_the_reference_value_in_time():
    assert rf.risk(1, 3, 0, 4, depth=3, time=10).total == pytest.approx(0.75955785, abs=5e-9)


@pytest.mark.parametrize("activation", [(0.5, 0.3), (1.0, 0.0)], ids=["nonlinear", "linear"])
def test_without_a_ridge_on_every_threshold(activation):
    for width, samples in ((0.5, 0.5), (2, 2), (1, 3), (3, 1), (1, 1), (0.5, 3), (4, 3)):
        point = {"p_over_d": width, "n_over_d": samples, "ridge": 0, "k": 1, "depth": 3}
        point |= {"shared_layers": 0, "activation": activation}
        ours = vars(rf.risk(**point))
        for name, expected in layers.risk(**point).items():
            assert layers.relative_error(ours[name], expected, False) < 1e-10, (name, point)


def test_members_exactly_on_the_peak_diverge():
    """Two layers of width 3 have 12 weights, and so do six members of width 1."""
    assert rf.risk(3, 1, 0, 6, depth=2).total == np.inf
    assert np.isfinite(rf.risk(3 + 1e-12, 1, 0, 6, depth=2).total)


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["relu", "linear", "abs", (1, 1e-12)], ids=str)
def test_no_accepted_point_is_nan(activation):
    rng = np.random.default_rng(0)
    budget, samples = 10 ** rng.uniform(-15, 15, (2, 500))
    ridge = 10 ** rng.uniform(-60, 60, 500)
    budget[::5], budget[7::50], samples[::7], ridge[::3], ridge[1::30] = 1, np.inf, 1, 0, np.inf
    k, depth = rng.choice([1, 2, 1000, 1e15], 500), rng.integers(1, 65, 500)
    asked = {"p_over_n": budget, "n_over_d": samples, "ridge": ridge, "k": k, "depth": depth}
    fields = ["total", "train", "chi"]
    ours = rf.analysis.evaluate(rf.GAUSSIAN, fields=fields, **asked, activation=activation)
    assert (ours["total"] >= 0).all() and (ours["train"] >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["tanh", "linear"])
def test_gradient_flow_finds_its_roots_and_ends_at_the_ridge_fit(activation):
    rng = np.random.default_rng(0)
    sizes, ridge = 10 ** rng.uniform(-3, 3, (2, 400)), 10 ** rng.uniform(-8, 2, 400)
    time, shared = 10 ** rng.uniform(-3, 12, 400), {"depth": rng.integers(2, 65, 400)}
    stopped, fitted = (
        rf.risk(*sizes, ridge, 3, **shared, activation=activation, **when).total
        for when in ({"time": time}, {})
    )
    is_over = ridge * time > 50
    assert is_over.sum() > 50
    np.testing.assert_allclose(stopped[is_over], fitted[is_over], rtol=1e-9)


@given(strategies.points)
def test_one_layer_on_an_axis_of_depths_is_the_tuned_solver(point):
    for name, values in vars(rf.risk(**point, depth=[1, 2])).items():
        assert values[0] == pytest.approx(getattr(rf.risk(**point), name), rel=1e-10, abs=1e-300)


@given(strategies.decades(-4, 6), strategies.members, stacks)
def test_members_have_exactly_the_single_models_weights(width, k, stack):
    depth, shared = stack
    given = {"p_over_d": width, "n_over_d": 1, "ridge": 1, "k": k}
    p = rf.phase_map(
        **given, depth=depth, shared_layers=shared, fields=["member_width"]
    ).member_width
    by_layer = [p.item(), *[p.item() ** 2] * (depth - 1)]
    weights = sum(by_layer[:shared]) + k * sum(by_layer[shared:])
    assert weights == pytest.approx(width + (depth - 1) * width**2, rel=1e-13)


@given(strategies.points, stacks, st.sampled_from([1, 0.4]))
def test_the_symmetric_parts_are_not_negative_and_sum_to_the_total(point, stack, share):
    given = point | {"depth": stack[0], "shared_layers": stack[1], "subsample": share}
    *parts, total = vars(rf.anova(**given)).values()
    assert min(parts) >= 0
    assert sum(parts) == pytest.approx(total, rel=1e-11)


@given(strategies.decades(-2, 2), strategies.decades(-6, 1), st.integers(2, 4))
def test_a_further_linear_layer_of_infinite_width_changes_nothing(samples, ridge, depth):
    shallow, deep = (
        rf.risk(np.inf, samples, ridge, depth=n, activation="linear") for n in (1, depth)
    )
    assert vars(deep) == pytest.approx(vars(shallow), rel=1e-11, abs=1e-25)


@pytest.mark.slow
def test_gradients_match_differences(x64):
    def total(values):
        budget, samples, ridge, mu_star = values
        activation = (0.5, mu_star)
        return rf.kernels.risk(budget, samples, ridge, 3, depth=3, activation=activation).total

    total, slopes = jax.jit(total), jax.jit(jax.grad(total))
    for *point, moved in np.array([[1.5, 3, 0.05, 0.3, 4], [4, 2, 0, 0.3, 4], [9, 4, 1e-14, 0, 3]]):
        # One-sided, since the ridge cannot fall below zero. Any step in μ★ would swamp the last's.
        ways = np.eye(4)[: int(moved)]
        ahead = [[total(point + n * 1e-6 * way) for n in range(3)] for way in ways]
        expected = np.array(ahead) @ np.array([-1.5, 2, -0.5]) / 1e-6
        np.testing.assert_allclose(ways @ slopes(np.array(point)), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
def test_a_derivative_that_cannot_be_had_is_nan(x64):
    def total(ridge, activation):
        return rf.kernels.risk(9, 4, ridge, depth=2, activation=activation).total

    slope = jax.jacfwd(total)
    assert np.isnan(slope(0.0, "linear"))
    assert np.isnan(jax.jacfwd(slope)(1e-12, "linear"))
    expected = (slope(0.0501, "relu") - slope(0.0499, "relu")) / 2e-4
    assert float(jax.jacfwd(slope)(0.05, "relu")) == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("when", [{}, {"time": 3}], ids=["fitted", "in time"])
def test_a_mixture_of_like_members_is_the_ensemble(when):
    mixed = vars(rf.mixture([1.5, 1.5], 3, 0.05, depth=3, **when))
    for name, value in vars(rf.risk(**POINT, k=2, split=False, depth=3, **when)).items():
        assert mixed[name] == pytest.approx(value, rel=1e-9)


@pytest.mark.slow
def test_the_square_loss_is_the_ridge_theory_of_the_labels():
    """The labels' linear part has the power 2/π, and the rest acts as a nonlinear target."""
    asked = POINT | {"k": 3, "depth": 3}
    fields = ["margin_mean", "margin_variance", "own_variance"]
    m, v, own = rf.analysis.evaluate(
        rf.GAUSSIAN_CLASSIFIER, fields=fields, **asked, loss="square"
    ).values()
    labels = {"signal": (2 / np.pi) ** 0.5, "nonlinear": (1 - 2 / np.pi) ** 0.5, "noise_std": 0}
    squared_error = 1 - 2 * labels["signal"] * m + m**2 + v - own * (1 - 1 / 3)
    assert squared_error == pytest.approx(rf.risk(**asked, **labels).total, rel=1e-8)


@pytest.mark.slow
def test_many_small_steps_are_gradient_flow():
    spectrum, point = rf.Spectrum.gaussian(50), {"width": 120, "samples": 200, "ridge": 0.01}
    point |= {"depth": 3, "noise_std": 0.5}
    stepped = spectrum.risk(**point, training=rf.SGD(1e-4, 20_000))
    for name, value in vars(spectrum.risk(**point, time=2 * 120 * 2 / 50)).items():
        assert getattr(stepped, name) == pytest.approx(value, rel=2e-4)


SPECTRA = {
    "own activation": lambda: rf.Spectrum.gaussian(6, variances=[2, 2, 0.5, 0.5, 0.5, 0.5]),
    "bare": lambda: rf.Spectrum([1, 0.1, 0.01], [1, 0.5, 0.2], 6, [2, 5, 30], 0.3, 0.1),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_a_spectrum_matches_mpmath_also_after_saving(name, tmp_path):
    (spectrum := SPECTRA[name]()).save(tmp_path / "s.json")
    if name == "bare":
        source = [(1, 2, 1), (0.1, 5, 0.5), (0.01, 30, 0.2)], 0.3, (0, 1, 0), 0.1
    else:
        relu = rf.activation("relu")
        modes = [(relu.mu1**2 * v / 6, count, v * count / 6) for v, count in ((2, 2), (0.5, 4))]
        source = modes, relu.mu_star**2, (relu.mu0, relu.mu1, relu.mu_star), 0
    with mp.workdps(60):
        expected = layers.terms(source, mp.mpf(20), mp.mpf(15), 0.02, 3, 3, 1, 0.5, input_dim=6)
    for asked in (spectrum, rf.Spectrum.load(tmp_path / "s.json")):
        ours = vars(asked.risk(20, 15, 0.02, 3, depth=3, shared_layers=1, noise_std=0.5))
        assert {name: ours[name] for name in expected} == pytest.approx(expected, rel=1e-10)


def test_a_saved_spectrum_keeps_its_kind_of_layers(tmp_path):
    """The files of earlier releases say nothing of layers, and those of `gaussian` still do not."""
    own = rf.Spectrum.gaussian(6)
    bare = rf.Spectrum(own.eigenvalues, own.target_power, 6, own.multiplicity, own.tail_trace)
    totals = []
    for spectrum in (own, bare):
        spectrum.save(path := tmp_path / "s.json")
        assert ("moments" in json.loads(path.read_text())) == (spectrum is bare)
        totals.append(
            [s.risk(20, 15, 0.02, depth=2).total for s in (spectrum, rf.Spectrum.load(path))]
        )
        assert totals[-1][0] == pytest.approx(totals[-1][1], rel=1e-12)
    assert abs(totals[0][0] / totals[1][0] - 1) > 0.05


@pytest.mark.slow
def test_the_advantage_survives_a_tuned_ridge_only_at_depth():
    tuned = rf.tuned_advantage([1, 3, 10, 30], 10, k=[7, 17, 70, 290], depth=[[1], [2]])
    gains = tuned.chi / tuned.single.total
    assert (gains[0] <= 0).all()
    assert (100 * gains[1]).round().tolist() == [17, 23, 19, 13]


@pytest.mark.slow
def test_searches_reach_depth():
    point = {"p_over_n": 3, "n_over_d": 10, "ridge": 0.01, "k": 4}
    totals = rf.risk(**point, depth=4, shared_layers=np.arange(4)).total
    best = rf.analysis.optimum(rf.GAUSSIAN, "shared_layers", **point, depth=[2, 4])
    assert (best.value[1], best.objective[1]) == (totals.argmin(), pytest.approx(totals.min()))
    assert rf.analysis.optimum(rf.GAUSSIAN, "depth", **point, max_depth=4).value == (
        1 + rf.risk(**point, depth=[1, 2, 3, 4]).total.argmin()
    )
    changes = rf.sign_changes(10, 1e-12, 6, depth=2)
    chi = rf.advantage(np.outer(changes, [1 - 1e-9, 1 + 1e-9]), 10, 1e-12, 6, depth=2).chi
    assert len(changes) >= 2 and (chi[:, 0] * chi[:, 1] < 0).all()


@pytest.mark.slow
def test_the_commands_take_depth(run_command):
    printed = json.loads(run_command("risk --k 4 --depth 3 --shared-layers 1 --ridge 0.05 --json"))
    assert printed["total"] == pytest.approx(
        rf.risk(2, 10, 0.05, 4, depth=3, shared_layers=1).total
    )
    run_command("phase-map --depth 1:4 --p-over-n 0.1:10:9 --quantity member_width --out map.nc")
    assert rf.load_map("map.nc").member_width.dims == ("p_over_n", "depth")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.risk(**POINT, depth=1.5), "depth must be a whole number of layers"),
        (lambda: rf.risk(**POINT, depth=0), "depth must be a whole number of layers"),
        (lambda: rf.risk(**POINT, depth=10**6), "from 1 to 64"),
        (lambda: rf.risk(**POINT, depth=2, shared_layers=2), "must be below depth"),
        (lambda: rf.risk(**POINT, depth=[1, 2], shared_layers=1), "got 1 and 1"),
        (lambda: rf.risk(**POINT, shared_layers=1), "must be below depth"),
        (lambda: rf.risk(**POINT, depth=2, shared_features=0.5), "Use shared_layers"),
        (lambda: rf.analysis.sign_changes(rf.GAUSSIAN, "depth", **POINT), "between whole numbers"),
        (lambda: rf.Spectrum.gaussian(3, variances=[1, 2]), "one for each of the 3 inputs"),
        (lambda: rf.Spectrum.gaussian(2, variances=[1, 2]).risk(5, 5, 1, depth=2), "their mean"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
def test_a_boundary_at_depth_lies_on_roots_of_chi():
    curves = rf.boundary(np.logspace(-2, 1, 13), np.logspace(0, 2, 7), 1e-2, 4, depth=2)
    budgets, samples = np.vstack([curve.to_numpy() for curve in curves]).T
    chi = rf.advantage(budgets, samples, 1e-2, 4, depth=2).chi
    assert len(chi) > 3 and abs(chi).max() < 1e-10


@pytest.mark.slow
def test_the_root_is_found_where_newtons_steps_go_round_in_a_circle():
    for point, ratio in [((1, 42.3553, 2.6e-5, 892, 11), 1e-4), ((1, 1.1, 3.5e-44, 4, 10), 0)]:
        found = rf.risk(*point[:4], depth=point[4], mu_ratio=ratio)
        expected = layers.risk(point[0] * point[1], *point[1:], 0, (0.5, 0.5 * ratio))
        assert found.total == pytest.approx(expected["total"], rel=1e-10)
