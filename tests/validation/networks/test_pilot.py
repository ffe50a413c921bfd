"""The pilot of μP networks: its dealing, its law, and real pools against it."""

import json

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

import rftheory as rf
from rftheory import validation
from rftheory.networks.pilot_model import PilotModel
from rftheory.validation.judging.abc_limit import LimitJudge
from rftheory.validation.networks.mlps import dealing, shapes, training
from rftheory.validation.networks.mlps.pilot import NetworkPilot

named = rf.Parametrization.named
ROWS = [[1, 1], [1, -0.5], [0, 1]], [1, -1, 0.5], [[1, 2], [-1, 0.5]], [3, 0]
DATA, WIDTHS = rf.Data(*ROWS), np.array([32, 64, 256])


def fitted(bias, variance, depth=1, noise=0.0, seed=0):
    """To made-up networks, whose bias and variance are these functions of the width."""
    rng = np.random.default_rng(seed)
    terms = (term(WIDTHS) + noise * rng.standard_normal((8, 3)) for term in (bias, variance))
    return NetworkPilot(PilotModel(WIDTHS.tolist(), *terms, depth, DATA, {}))


@pytest.mark.parametrize("depth", [1, 2])
def test_the_model_is_the_derived_law(depth):
    pilot, law = fitted(lambda n: 0.5 + 0.2 / n, lambda n: 3 / n, depth), rf.derive_width_law(depth)
    assert (pilot.v, pilot.b) == pytest.approx((3, 0.2))
    values = {"n": 4000, "k": 5, "v": 3, "b": 0.2, "c": 3}
    derived = law.chi_in_widths.subs("m", law.member_width).subs(values)
    assert pilot.advantage(4000, 5).chi == pytest.approx(float(derived), rel=1e-9)
    best = rf.analysis.optimum(pilot.model, "k", width=1e6).value
    assert best == round(law.best_k.subs(values))
    grid = rf.analysis.phase_map(pilot.model, width=[256, 1024], k=[1, 2, 8])
    assert grid.chi_se.shape == (2, 3) and not grid.chi_se.sel(k=1).any() and grid.v == pilot.v


def test_members_are_never_narrower_than_the_pilots():
    pilot = fitted(lambda n: 0.5 - 0.2 / n, lambda n: 3 / n)
    best = rf.analysis.optimum(pilot.model, "k", width=[256, 1000])
    assert best.value.tolist() == [8, 31] and best.at_bound.all()
    with pytest.raises(ValueError, match=r"k=9, a member has the width 28\.44"):
        pilot.advantage(256, [2, 9])


@pytest.mark.parametrize("power", [1.5, 2, 3])
def test_a_drift_of_v_and_b_is_followed_and_the_interval_covers_the_rest(power):
    def bias(n):
        return 0.5 + 0.5 / n + 0.01 * (32 / n) ** power

    def variance(n):
        return 5 / n - 0.03 * (32 / n) ** power

    n, k = np.array([128, 256, 1024]), np.array([2, 4, 4])
    true, pilot = bias(n) + variance(n) - bias(n / k) - variance(n / k) / k, fitted(bias, variance)
    low, high = pilot.interval(n, k)
    assert (low < true).all() and (true < high).all()
    assert abs(pilot.b - 0.5) < 2 * pilot.b_se
    if power == 2:
        assert (high < 0).all()
        assert (pilot.v, pilot.b, *pilot.advantage(n, k).chi) == pytest.approx((5, 0.5, *true))


def test_the_interval_covers_the_noise():
    noisy = (fitted(lambda n: 0.5 / n, lambda n: 5 / n, noise=1e-3, seed=s) for s in range(100))
    ends = np.array([pilot.interval(256, 4) for pilot in noisy]) + 1.5 / 256
    assert np.sum((ends[:, 0] < 0) & (ends[:, 1] > 0)) >= 90 and np.ptp(ends, axis=1).mean() < 0.004


def test_two_layers_claim_only_a_rough_size():
    pilot = fitted(lambda n: 0.5 + 0.2 / n, lambda n: 3 / n, depth=2)
    low, high = np.array(pilot.interval(1024, 4)) / pilot.advantage(1024, 4).chi
    assert 0 < low < 0.5 and high > 1.5 and "sign and rough size" in repr(pilot)


@pytest.mark.parametrize(
    ("variance", "message"),
    [
        (lambda n: n**-0.5, "not steady.* 16 ± 0 at width 256"),
        (lambda n: 1 / n + 0.001, "not steady"),
        (lambda n: 0 * n, "same output"),
    ],
)
def test_a_variance_that_does_not_fall_as_one_over_the_width_is_refused(variance, message):
    with pytest.raises(ValueError, match=message):
        fitted(lambda n: 0.5 / n, variance)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"parametrization": named("mup", 3)}, "one or two hidden layers.*abc-split"),
        ({"parametrization": named("schut", 1)}, "not μP"),
        ({"parametrization": named("ntk", 1)}, "network_limit"),
        ({"parametrization": named("mup", 1, "adam")}, "Adam"),
        ({"data": "digits"}, "load_data"),
        ({"widths": [64, 1024]}, "three widths"),
        ({"widths": [48, 128, 1024]}, "divide the last"),
        ({"widths": [128, 64, 1024]}, "twice the one before"),
        ({"widths": [64, 128, 2**22]}, "GB"),
        ({"steps": np.inf}, "steps must be"),
        ({"trials": 2}, "trials must be"),
        ({"activation": np.tanh}, "must be a name"),
    ],
)
def test_what_a_pilot_cannot_serve_is_refused(given, message):
    with pytest.raises(ValueError, match=message):
        validation.network_pilot(**{"parametrization": named("mup", 1), "data": DATA} | given)


@pytest.mark.slow
def test_dealt_networks_are_fresh_ones_that_follow_the_wide_one():
    x = np.random.default_rng(0).standard_normal((20, 3))
    rule = named("mup", 2).shifted("1/2", layer=2)
    shape = shapes.Shape(rule, 3, 128, 2, "tanh", "float32", 20, 1.5)
    (wide,) = training.in_chunks(shape, 4, np.random.SeedSequence(0))
    narrow = dealing.dealt(wide, 32, x)
    for weights, deviation in zip(narrow.models.weights, rule.table(32).initial_std, strict=True):
        assert np.std(weights) / (1.5 * deviation) == pytest.approx(1, abs=3 / weights.size**0.5)
    for before, after, least in zip(
        wide.features(x), narrow.features(x), (0.9999, 0.9), strict=True
    ):
        rejoined = after.reshape(4, 4, 20, 32).transpose(0, 2, 1, 3)
        assert np.corrcoef(before.ravel(), rejoined.ravel())[0, 1] > least


@pytest.mark.slow
def test_a_pilot_of_linear_networks_finds_the_derived_v_and_b():
    exact = rf.derive_linear_network(named("mup", 1), *ROWS, steps=3, gain=1.2)
    v, b = (float(term.subs("gamma", 0.5)) for term in (exact.v, exact.b))
    given = {"steps": 3, "activation": "linear", "gain": 1.2, "widths": [32, 128, 2048]}
    with jax.enable_x64(True):
        pilot = validation.network_pilot(named("mean-field"), DATA, **given, trials=64)
    low, high = pilot.interval(1024, 4)
    assert low < -3 * b / 1024 < high and high - low < 3 * abs(b) / 1024
    assert abs(pilot.v - v) < 3 * pilot.v_se < v / 2 and abs(pilot.b - b) < 3 * pilot.b_se < b / 2
    with pytest.raises(ValueError, match=r"diverged.*lower gamma"):
        validation.network_pilot(named("mean-field"), DATA, gamma=50, **given)


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize(
    ("flips", "training", "measured", "error"),
    [(False, (1, 100, "relu", 2**0.5), -0.69, 0.19), (True, (0.4, 600, "relu", 2**0.5), 10.9, 1.9)],
)
def test_either_sign_is_that_of_independent_pools(flips, training, measured, error):
    """The measured 1000χ₄ is of pools at width 512, which a separate program trained."""
    digits = load_digits()
    x = digits.images.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)
    x -= x[:100].mean(axis=0)
    x /= np.sqrt(np.mean(x[:100] ** 2))
    y = (-1.0) ** digits.target
    y[:100:5] *= -1 if flips else 1
    data = rf.Data(x[:100], y[:100], x[-300:], y[-300:])
    low, high = validation.network_pilot(named("mup", 1), data, *training).interval(512, 4)
    assert low < high < 0 or 0 < low < high
    assert 1000 * low < measured + error and measured - error < 1000 * high


@pytest.mark.slow
def test_the_command(run_command, tmp_path):
    command = "network-pilot wine --samples 20 --steps 5 --widths 16,32,64 --trials 8"
    assert "says nothing below its least, 16" in run_command(f"{command} --k 1:99", status=2)
    point = json.loads(run_command(f"{command} --width 512 --k 4 --json"))
    assert point["pilot_widths"] == "16, 32, 64" and point["chi"] and point["chi_se"] > 0
    assert "95% interval" in run_command(f"{command} --k optimal")
    run_command(f"{command} --width 128:4096:6 --k 1:8 --out map.png")
    assert (tmp_path / "map.png").exists()


@pytest.mark.slow
def test_a_study_runs_a_pilot_beside_a_lazy_limit():
    given = {"widths": [64], "steps": 5, "samples": 20, "test_points": 30, "hidden_layers": 1}
    result = validation.abc_limit(
        **given, data=rf.load_data("wine"), parametrizations=["ntk", "mup"], trials=8,
        pilot_widths=[16, 32, 64],
    )  # fmt: skip
    mup = result.sel(parametrization="μP", width=64, k=1)
    # The pilot's widest networks are like the pool's, but have other seeds.
    own, pilots = mup.member_variance.values, mup.pilot_variance.values[:, -1]
    assert not set(own) & set(pilots) and own.mean() == pytest.approx(pilots.mean(), rel=0.3)
    report = validation.report(result)
    assert report.tables["gaps"].predicted.notna().all() and report.figure().axes
    assert report.outcome == "not judged"


@pytest.mark.parametrize("preset", ["mup", "mup-two-layers"])
def test_the_records_are_of_the_shipped_presets(recorded, preset):
    stored = json.loads(recorded(f"abc-limit-{preset}").study)
    assert not validation.load_study("abc-limit", preset=preset).differences(stored)


def test_real_pools_meet_the_pilot_and_reject_wrong_predictions(recorded):
    result = recorded("abc-limit-mup")
    assert LimitJudge(result).table.query("k == 4").verdict.tolist() == ["pass"] * 3
    for factor in (-1, 0.25, 3):
        wrong = result.assign(pilot_bias=factor * result.pilot_bias)
        assert validation.report(wrong).outcome == "fail", factor
    assert LimitJudge(result, {"μP": named("ntk", 1)}).report().outcome == "fail"
    assert validation.report(result.isel(trial=slice(3))).outcome == "inconclusive"
    unsteady = result.assign(pilot_variance=result.pilot_variance * result.pilot_width)
    assert validation.report(unsteady).outcome == "not judged"


def test_two_layers_are_judged_only_where_the_pilot_gives_a_sign(recorded):
    result = recorded("abc-limit-mup-two-layers")
    assert LimitJudge(result).table.verdict.tolist()[1:] == ["not judged", "pass", "pass"]
    assert validation.report(result.assign(pilot_bias=-result.pilot_bias)).outcome == "fail"
