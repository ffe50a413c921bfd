"""The seam: a model that the package has never seen gets everything that its own models get."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import rftheory as rf
from rftheory import analysis, validation
from rftheory.cli import main


def kernel(*, size, tilt, k):
    """χ₂ = (2 − size²)/(2·size), and the total is least where K · size = 2."""
    bias, variance = (tilt + 3) ** 2 + k * size / 2, 2 / (k * size)
    return {"bias": bias, "variance": variance, "total": bias + variance}


PARAMETERS = [rf.Parameter("size", symbol="m"), rf.Parameter("tilt", "real", default=-3), "k"]
MODEL = rf.Model("toy", PARAMETERS, ["bias", "variance", "total"], kernel)


def total(size, k):
    return k * size / 2 + 2 / (k * size)


def test_values_comparisons_and_gradients(x64):
    sizes = np.array([0.1, 1.0, 7.0])
    found = analysis.evaluate(MODEL, size=sizes, k=3, fields=MODEL.fields)
    np.testing.assert_allclose(found["chi"], total(sizes, 1) - total(sizes, 3))
    np.testing.assert_allclose(found["increment"], total(sizes, 2) - total(sizes, 3))
    np.testing.assert_allclose(found["shrinkage_cost"], sizes)
    np.testing.assert_allclose(found["ensemble_gain"], found["chi"] + sizes)
    slope = jax.grad(lambda size: analysis.kernel(MODEL, size=size)["total"])(jnp.float64(1))
    assert slope == pytest.approx(-1.5)


def test_optima_and_phases():
    assert analysis.optimum(MODEL, "size", k=[1, 4]).value == pytest.approx([2, 0.5], rel=1e-12)
    assert analysis.optimum(MODEL, "k", size=0.25).value == 8
    assert analysis.optimum(MODEL, "tilt", size=1).value == pytest.approx(-3, rel=1e-12)
    bounded = analysis.optimum(MODEL, "size", max_size=1)
    assert (bounded.value, bounded.at_bound) == (1, True)
    assert analysis.tuned(MODEL, "size").chi == 0
    assert analysis.sign_changes(MODEL, "size") == pytest.approx([np.sqrt(2)], rel=1e-12)
    assert analysis.phase(MODEL, "size") == "I"


def test_a_map_is_saved_and_drawn_with_its_own_labels(tmp_path):
    grid = analysis.phase_map(MODEL, size=np.logspace(-1, 1, 9), k=[2, 3, 4])
    rf.save_map(grid, tmp_path / "toy.nc")
    stored = rf.load_map(tmp_path / "toy.nc")
    xr.testing.assert_identical(stored, grid)
    assert "$m$" in rf.plot_phase_map(stored).get_xlabel()


def test_the_command_line_takes_its_options(capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["risk", "--size", "4", "--tilt", "-2", "--k", "2", "--json"], model=MODEL)
    assert stopped.value.code == 0
    assert json.loads(capsys.readouterr().out)["total"] == 1 + total(4, 2)


def test_a_verdict_on_anyones_measurements():
    sizes = np.array([0.5, 1, 2])
    draws = total(sizes, 2) + 0.05 * np.random.default_rng(0).normal(size=(40, 3))
    measured = xr.Dataset(
        {"total": ("size", draws.mean(0)), "total_se": ("size", draws.std(0, ddof=1) / 40**0.5)},
        {"size": sizes, "k": 2},
        {"trials": 40},
    )
    assert validation.compare(measured, MODEL).passed
    assert validation.compare(measured.assign_coords(tilt=-2.7), MODEL).outcome == "fail"
    with pytest.raises(ValueError, match="the model needs size"):
        validation.compare(measured.rename(size="other"), MODEL)


def test_nan_is_an_error_that_names_the_point():
    model = rf.Model("log", ["ridge"], ["total"], lambda ridge: {"total": jnp.log(ridge - 1)})
    with pytest.raises(ValueError, match=r"gives NaN for total at ridge=0\.5"):
        analysis.evaluate(model, ridge=[2, 0.5])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rf.Model("m", ["rigde"], ["total"], kernel), "Did you mean 'ridge'"),
        (lambda: rf.Model("m", "ridge", ["total"], kernel), "parameters must be a list"),
        (lambda: rf.Model("m", ["ridge"], ["loss"], kernel), "objective="),
        (lambda: rf.Model("m", ["k", "k"], ["total"], kernel), "twice"),
        (lambda: rf.Model("m", ["k"], ["total", "chi"], kernel), "meaning for every model"),
        (lambda: rf.Model("m", [rf.Parameter("a b")], ["total"], kernel), "keyword"),
        (lambda: rf.Model("m", [rf.Parameter("a", default=-1)], ["total"], kernel), "default of a"),
        (lambda: rf.Parameter("a", "postive"), "Did you mean 'positive'"),
        (lambda: analysis.evaluate(MODEL, size=0), "size must be positive"),
        (lambda: analysis.evaluate(MODEL, size=1, fields=["totl"]), "Did you mean 'total'"),
        (lambda: analysis.evaluate(rf.risk, size=1), "must be a rftheory.Model"),
        (lambda: analysis.optimum(MODEL, "size", size=1), "being searched"),
        (
            lambda: analysis.evaluate(rf.Model("m", ["k"], ["total"], lambda k: {"loss": k})),
            "returned no 'total'",
        ),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
