"""SGD and gradient flow, as they are simulated and as they are judged."""

import warnings

import jax
import numpy as np
import pytest
import xarray as xr

import rftheory as rf
from rftheory import validation
from rftheory.validation.features import descent, features, readouts
from rftheory.validation.features.descent import Descent
from rftheory.validation.features.features import Start

RNG = np.random.default_rng(0)
ROWS, TARGETS, WEIGHTS = (RNG.normal(size=shape) for shape in ((14, 6), (10, 3), (6, 3)))
SIZES = {"input_dim": 60, "samples": 120, "widths": [64], "trials": 16, "test_points": 100}


def descend(recipe, is_kernel=False, seed=0, penalty=0.7):
    design = ROWS @ ROWS[:10].T if is_kernel else ROWS
    start = Start(ROWS @ WEIGHTS if is_kernel else WEIGHTS, np.sum(WEIGHTS**2))
    with jax.enable_x64(True):
        key = jax.random.key(seed)
        return np.array(descent.descend(design, start, TARGETS, 6, penalty, key, recipe, is_kernel))


@pytest.mark.parametrize("is_kernel", [False, True])
def test_full_batches_follow_the_stated_objective(is_kernel):
    weights, velocity, train = WEIGHTS * np.sqrt(2 / 6), 0, ROWS[:10]
    for _ in range(30):
        gradient = 2 * (train.T @ (train @ weights - TARGETS) + 0.7 * weights) / 30
        velocity = 0.8 * velocity + gradient + 0.1 * weights / np.linalg.norm(weights)
        weights = weights - 0.05 * velocity
    found = descend(Descent(10, 0.05, 30, 0.8, readout_variance=2, norm_penalty=0.1), is_kernel)
    np.testing.assert_allclose(found[:, 0], ROWS @ weights, atol=1e-12)


@pytest.mark.parametrize("batches", ["shuffled", "fresh"])
def test_small_batches_take_the_same_steps_on_features_and_on_a_kernel(batches):
    recipe = Descent(5, 0.05, 40, 0.9, readout_variance=1, batches=batches)
    np.testing.assert_allclose(descend(recipe), descend(recipe, is_kernel=True), atol=1e-12)
    assert not np.allclose(descend(recipe), descend(recipe, seed=1))


def test_slow_steps_reach_the_ridge_solution():
    with jax.enable_x64(True):
        moments = ROWS[:10].T @ np.hstack([ROWS[:10], TARGETS])
        ridge = readouts.ridge_by_gram(ROWS, moments, TARGETS, 6, np.array([0.7]))
    np.testing.assert_allclose(descend(Descent(5, 2e-4, 200_000, 0.9)), ridge, atol=5e-3)


def test_an_unstable_rate_has_diverged_before_it_shows():
    limit = 2 * 1.5 / (2 * np.linalg.norm(ROWS[:10], 2) ** 2 / 30)
    below, above = (descend(Descent(10, limit * f, 1, 0.5), penalty=0.0) for f in (0.99, 1.01))
    assert np.isfinite(below).all() and np.isnan(above).all()


def test_a_kernel_carries_the_start_of_its_features():
    with jax.enable_x64(True):
        inputs, featurise = jax.numpy.asarray(ROWS), features.featuriser(rf.activation("relu"))
        narrow, wide = (
            features.Member(inputs, 4, featurise, np.random.SeedSequence(0), outputs=2)
            for _ in "ab"
        )
        wide.features(3)
        primal, kernel = narrow.features(45)[1], wide.kernels(45)[1]
    weights = np.array(primal.start.values)[:45]
    np.testing.assert_allclose(kernel.start.values, np.array(primal.rows)[:, :45] @ weights)
    assert kernel.start.square == pytest.approx(np.sum(weights**2))


@pytest.fixture(scope="module")
def synthetic(recorded):
    return recorded("sgd-synthetic").sel(setting="momentum, random start")


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong",
    [{"readout_variance": 0.5}, {"batch_size": 120}, {"momentum": 0.85}, {"iterations": 120}],
    ids=str,
)
def test_the_theory_of_another_recipe_fails(synthetic, wrong):
    assert validation.compare(synthetic).passed
    assert validation.compare(synthetic.assign_coords(wrong)).outcome == "fail"


def test_a_theory_cannot_excuse_itself_by_diverging(synthetic):
    too_steep = rf.Spectrum.gaussian(200, weight_variance=100)
    assert validation.compare(synthetic, too_steep).outcome == "fail"


def test_noisy_shuffled_epochs_get_no_verdict(synthetic):
    verdict = validation.compare(synthetic.sel(width=[1600]).assign_coords(batches="shuffled"))
    assert verdict.outcome == "not judged" and not verdict and "shuffled" in repr(verdict)


@pytest.mark.slow
@pytest.mark.parametrize(
    "training", [rf.SGD(0.004, 200, batch_size=10), rf.SGD(0.002, 40, None, 0.5, 1)], ids=repr
)
def test_one_sgd_drives_the_theory_and_the_simulation(training):
    result = validation.simulate_sgd(**SIZES, ridge=1e-3, noise_std=0.5, training=training)
    predicted = rf.Spectrum.gaussian(60).risk(
        64, 120, 1e-3, [1, 2], noise_std=0.5, training=training
    )
    measured = result.squeeze()
    assert (abs(measured.total - predicted.total) < 4 * measured.total_se).all()
    assert (measured.total_se < 0.04 * measured.total).all()
    verdict = validation.compare(result)
    assert verdict.passed and not verdict.table.skipped.any()
    for term in ("total", "init", "train"):
        judged_by = verdict.cells.theory.sel(term=term).squeeze()
        np.testing.assert_allclose(judged_by, getattr(predicted, term), rtol=1e-7)
    assert "label noise τ = 0.5" in validation.report(result).heading


TINY = {"samples": 12, "widths": [4], "ridge": 0.1, "trials": 2, "test_points": 10}


@pytest.mark.slow
@pytest.mark.filterwarnings("error:this simulation assumes")
def test_a_spectrum_and_its_simulation_share_every_default():
    spectrum, training = rf.Spectrum.power_law(20), rf.SGD(0.01, [5, 20], batch_size=4)
    result = validation.simulate_sgd(**TINY, ks=[1], spectrum=spectrum, training=training)
    judged_by = validation.compare(result).cells.theory.sel(term="total").squeeze()
    np.testing.assert_allclose(judged_by, spectrum.risk(4, 12, 0.1, training=training).total, 1e-7)
    assert result.batches == "fresh" and "label noise τ = 0," in validation.report(result).heading


def test_the_papers_defaults_are_not_assumed_in_silence():
    steps = TINY | {"input_dim": 10, "batch_size": 4, "rate": 0.01, "iterations": 20}
    with pytest.warns(UserWarning, match=r"momentum=0.9, batches='shuffled', weight_variance=0.33"):
        assumed = validation.simulate_sgd(**steps)
    with warnings.catch_warnings(action="error", category=UserWarning):
        said = validation.simulate_sgd(
            **steps, momentum=0.9, batches="shuffled", weight_variance=1 / 3
        )
    xr.testing.assert_identical(assumed, said)


def test_a_study_file_takes_training_as_a_table(tmp_path):
    lines = [f"{key} = {value}" for key, value in TINY.items()]
    lines += ['kind = "sgd"', "input_dim = 10", "training = { rate = 0.01, iterations = 20 }"]
    (tmp_path / "study.toml").write_text("\n".join(lines))
    direct = validation.simulate_sgd(**TINY, input_dim=10, training=rf.SGD(0.01, 20))
    xr.testing.assert_identical(validation.load_study(tmp_path / "study.toml").run(), direct)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"training": rf.SGD(0.1, 2), "momentum": 0.9}, "leave momentum out"),
        ({"training": rf.SGD(0.1, 2), "settings": {"R": "ridge"}}, "leave settings out"),
        ({"training": rf.SGD(0.1, 2, momentum=[0, 0.5])}, "momentum must be"),
        ({"training": {"rate": 0.1, "iteration": 2}}, "Did you mean 'iterations'"),
        ({"training": 0.1}, "must be a rftheory.SGD"),
    ],
)
def test_mistakes_with_training(given, message):
    with pytest.raises(ValueError, match=message):
        validation.simulate_sgd(**TINY, input_dim=10, **given)


def test_gradient_flow_is_simulated_and_judged():
    result = validation.simulate_ridge(**SIZES, ridge=0, time=[3, 30], teachers=8)
    assert result.total.dims == ("width", "k", "time")
    assert validation.compare(result).passed
    assert validation.compare(result.assign_coords(time=[4, 60])).outcome == "fail"


@pytest.mark.slow
def test_gradient_flow_in_other_designs():
    designs = {"bagged": {"k": 4, "subsample": 0.5}, "unequal": {"shares": [0.25, 0.75]}}
    result = validation.simulate_ridge(**SIZES, ridge=1e-2, time=10, teachers=8, designs=designs)
    assert validation.compare(result).passed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batches": "frsh"}, "Did you mean 'fresh'"),
        ({"norm_penalty": 1e-3}, "set noise_std=0"),
        ({"readout_variance": -1}, "readout_variance must be"),
    ],
)
def test_mistakes(change, message):
    with pytest.raises(ValueError, match=message):
        validation.simulate_sgd(**SIZES, ridge=0, batch_size=4, rate=0.1, iterations=2, **change)
