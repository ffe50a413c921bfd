"""The live map, driven by mouse and key events on a canvas that has no window."""

import io
import math
import shlex
import sys
import threading
import warnings

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.backend_bases import KeyEvent
from matplotlib.backends.backend_webagg_core import FigureCanvasWebAggCore
from matplotlib.collections import QuadMesh

import rftheory as rf
from rftheory.cli import main
from rftheory.core import checks
from rftheory.plotting import explore_ranges, explore_view, explorer
from validation import offscreen
from validation.offscreen import drag, mouse


def total(size, tilt, shift, k):
    return size / k + tilt * (k - 1) + shift


class Toy(rf.Model):
    """It refuses a shift of 3, and holds back the answer for a shift of 2 until `go` is set."""

    go = threading.Event()

    def in_range(self, setting, compares):
        shift = setting.arrays.get("shift")
        if shift == 3:
            raise ValueError(r"a shift of 3 costs $\nope$")
        assert shift != 2 or self.go.wait(60)

    def cautions(self, setting, compares):
        return ["the shift is negative"] if setting.arrays.get("shift", 0) < 0 else []


TOY = Toy(
    r"$\toy$",
    [rf.Parameter("size"), rf.Parameter("tilt"), rf.Parameter("shift", "real", 0), "k"],
    ["total"],
    lambda **cells: {"total": total(**cells) + 0 * jnp.log(cells["shift"] + 2.5)},
)
SIZES, TILTS = np.geomspace(0.1, 10, 21), np.linspace(0.5, 2, 16)
SMALL = {"size": SIZES, "tilt": TILTS}


@pytest.fixture(autouse=True)
def _offscreen():
    plt.switch_backend(offscreen.BACKEND)
    yield
    plt.switch_backend("agg")


def meshes(live):
    return [each for each in live.figure.axes[0].collections if isinstance(each, QuadMesh)]


def drawn(live):
    (mesh,) = meshes(live)
    return np.asarray(mesh.get_array()).T


def words(live):
    return "\n".join(text.get_text() for ax in live.figure.axes for text in ax.texts)


def pixels(live):
    return np.array(live.figure.canvas.buffer_rgba())


def press_p(figure):
    figure.canvas.callbacks.process("key_press_event", KeyEvent("key", figure.canvas, "p"))


def test_the_map_and_the_clicked_cell_follow_a_drag():
    live = rf.explore(TOY, quantity="total", **SMALL)
    assert list(live.sliders) == ["shift", "k"]
    mouse("button_press", live.figure.axes[0], 1.1, 0.73)
    live.wait()
    assert f"1\n0.7\n-0.2\n{total(1, 0.7, 0, 2):g}" in words(live)
    scale = meshes(live)[0].norm.vmax
    for k in (3, 7):
        drag(live.sliders["k"], k - 1)
        live.wait()
        np.testing.assert_allclose(drawn(live), total(SIZES[:, None], TILTS, 0, k))
        assert f"\n{total(1, 0.7, 0, k):.6g}" in words(live)
        assert meshes(live)[0].norm.vmax == scale
    quick = pixels(live)
    live.figure.forget_backdrop()
    live.figure.canvas.draw()
    np.testing.assert_array_equal(pixels(live), quick)

    mouse("button_release", live.sliders["k"].ax, 6, 0.5)
    live.step()
    assert meshes(live)[0].norm.vmax == pytest.approx(total(10, 2, 0, 7))
    live.figure.savefig(saved := io.BytesIO(), format="rgba")
    middle = np.frombuffer(saved.getvalue(), np.uint8).reshape(quick.shape)[300, 300]
    assert middle.tolist() == pixels(live)[300, 300].tolist() != [255] * 4


def test_no_old_map_stands_in_for_one_that_is_refused_or_late(monkeypatch):
    live = rf.explore(TOY, quantity="total", **SMALL)
    mouse("button_press", live.figure.axes[0], 1, 0.7)
    live.wait()
    for shift, reason in ((3, "a shift of 3 costs"), (-3, "gives NaN")):
        live.sliders["shift"].choose(shift)
        with pytest.raises(ValueError, match=reason):
            live.wait()
        assert reason in words(live)
        assert "test error" not in words(live)
        assert (pixels(live)[100:200, 100:500] == 255).all()

    monkeypatch.setattr(explorer, "_FRAME_SECONDS", 0)
    TOY.go.clear()
    live.sliders["shift"].choose(2)
    live.step()
    assert "computing" in words(live)
    assert not meshes(live)
    live.sliders["shift"].choose(-0.1)
    TOY.go.set()
    with warnings.catch_warnings(action="error"):
        assert live.wait()["shift"] == -0.1
    np.testing.assert_allclose(drawn(live), total(SIZES[:, None], TILTS, -0.1, 2))
    assert "Caution: the shift is negative" in words(live)


def test_a_count_of_one_strip_is_not_given_as_that_of_the_map(monkeypatch):
    def cautions(self, setting, compares):
        return ["it is a toy", f"the sizes reach {setting.arrays['size'].max():.3f}"]

    monkeypatch.setattr(explore_view, "_PIECE_SECONDS", 0)
    monkeypatch.setattr(Toy, "cautions", cautions)
    live = rf.explore(TOY, quantity="total", **SMALL)
    live.wait()
    assert "Caution: it is a toy. Caution: in one strip of the map, the sizes" in words(live)


def test_a_slow_model_is_drawn_coarsely_and_then_in_full(monkeypatch):
    monkeypatch.setattr(explore_view, "_PIECE_SECONDS", 0)
    live = rf.explore(TOY, quantity="total", **SMALL)
    exact = total(SIZES[:, None], TILTS, 0, 2)
    assert "coarse: 9 × 6" in words(live)
    assert np.isclose(drawn(live), exact).sum() == 9 * 6
    np.testing.assert_allclose(drawn(live), exact, rtol=0.3)
    whole = rf.analysis.phase_map(TOY, fields=["total"], **SMALL)
    xr.testing.assert_identical(live.wait(), whole)
    assert "coarse" not in words(live)


def test_a_browser_gets_whole_frames_since_it_may_drop_one(monkeypatch):
    backend = type(
        "Browser", (FigureCanvasWebAggCore,), {"new_timer": offscreen.FigureCanvas.new_timer}
    )
    monkeypatch.setattr(offscreen.FigureCanvas, "new_manager", backend.new_manager)
    monkeypatch.setattr(plt, "show", list)
    live = rf.explore(TOY, quantity="total", **SMALL)
    for k in (3, 4):
        live.sliders["k"].choose(k)
        live.wait()
        sent = live.figure.canvas.get_diff_image()
    np.testing.assert_array_equal((255 * plt.imread(io.BytesIO(sent))).round(), pixels(live))


def test_a_key_prints_a_call_that_draws_the_same_cells(capsys):
    live = rf.explore(TOY, size=[3, 1, 2], cmap="PuOr", limit=2, sliders={"shift": [0.123, 9]})
    live.sliders["shift"].choose(0.123)
    live.sliders["k"].choose(5)
    live.wait()
    press_p(live.figure)
    (mesh,) = meshes(live)
    again = eval(capsys.readouterr().out, {"rf": rf, "np": np, "model": TOY}).collections[0]
    np.testing.assert_allclose(again.get_array(), mesh.get_array(), rtol=1e-13)
    np.testing.assert_array_equal(again.get_coordinates(), mesh.get_coordinates())
    assert (again.cmap.name, again.norm.vmax) == ("PuOr", 2)


def explored_and_redrawn(options, moves, monkeypatch, capsys, tmp_path, model=None):
    def run(arguments):
        with pytest.raises(SystemExit) as stopped:
            main(arguments, model=model)
        assert stopped.value.code == 0, capsys.readouterr().err

    def play():
        live = plt.gcf().moving.__self__
        for name, value in moves.items():
            live.sliders[name].choose(value)
        shown.append(live.wait())
        press_p(live.figure)

    shown = []
    monkeypatch.setattr(plt, "show", play)
    run(["explore", *shlex.split(options)])
    printed = shlex.split(capsys.readouterr().out)
    program = ["rftheory"] if model is None else ["python", sys.argv[0]]
    assert printed[: len(program)] == program
    run([*printed[len(program) :], "--out", str(tmp_path / "again.nc")])
    again = rf.load_map(tmp_path / "again.nc")
    xr.testing.assert_allclose(again[list(shown[0])], shown[0], rtol=1e-9, atol=1e-13)
    assert again.attrs == shown[0].attrs
    return again


def test_a_script_with_its_own_model_prints_its_own_command(monkeypatch, capsys, tmp_path):
    options, moves = "--k 1:4 --tilt 0.5 --slider shift=0.125,1", {"shift": 0.125, "tilt": 1.3}
    grid = explored_and_redrawn(options, moves, monkeypatch, capsys, tmp_path, TOY)
    assert (grid.sizes, grid.tilt, grid["shift"]) == ({"size": 201, "k": 4}, 1.3, 0.125)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "moves"),
    [
        (
            "--p-over-d 1:9:4 --n-over-d 1,3 --no-split --activation 'leaky_relu(0.2)' --k 3",
            {"ridge": 2.5e-5, "k": math.inf, "noise_std": 0.0, "mu_ratio": 0.3},
        ),
        (
            "--spectrum 'a law.json' --width 10:50:3 --samples 20,40 --quantity total",
            {"split_data": True, "noise_std": 1.0},
        ),
    ],
)
def test_the_printed_command_gives_the_same_numbers(options, moves, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    rf.Spectrum.power_law(30).save("a law.json")
    grid = explored_and_redrawn(options, moves, monkeypatch, capsys, tmp_path)
    assert {name: grid[name].item() for name in moves} == moves


@pytest.mark.parametrize("kind", ["gaussian", "classifier", "mixture", "spectrum", "sgd"])
def test_every_built_in_model_has_axes_and_sliders_that_it_accepts(kind):
    law = rf.Spectrum.power_law(30)
    model = {
        "gaussian": rf.GAUSSIAN, "classifier": rf.GAUSSIAN_CLASSIFIER, "spectrum": law.model,
        "mixture": rf.mixture_model(2), "sgd": law.sgd_model,
    }[kind]  # fmt: skip
    axes = {name: span.values() for name, span in explore_ranges.missing_axes(model, {}).items()}
    assert len(axes) == 2
    for name, values in axes.items():
        checks.checked(name, values, model.parameters[name].domain)
    for parameter in explore_ranges.free_parameters(model, axes):
        stops = explore_ranges.positions(parameter, explore_ranges.start_of(parameter), True)
        assert 2 <= len(checks.checked(parameter.name, stops, parameter.domain)) < 150


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"size": SIZES, "tilt": TILTS, "k": [1, 2]}, "exactly two axes"),
        ({"size": 1, "tilt": 1, "k": 2}, "exactly two axes"),
        ({"size": [1, 1]}, "two or more different"),
        ({"sise": 1}, "Did you mean 'size'"),
        ({"k": 0.5}, "k must be a whole number"),
        ({"shift": "a lot"}, "shift must be a real number"),
        ({**SMALL, "shift": 3}, "a shift of 3"),
        ({**SMALL, "quantity": "totl"}, "Did you mean 'total'"),
        ({"sliders": {"size": [1, 2]}}, "unknown slider 'size'"),
        ({"sliders": {"k": [0, 1]}}, "k must be a whole number"),
        ({"size": np.arange(1, 1e4), "tilt": np.arange(1, 1e4)}, "past the limit"),
    ],
)
def test_a_mistake_is_raised_and_leaves_no_window(given, message):
    with pytest.raises(ValueError, match=message):
        rf.explore(TOY, **given)
    assert not plt.get_fignums()


def test_without_a_display_it_says_what_to_use(run_command):
    plt.switch_backend("agg")
    said = run_command("explore --ridge optimal --k 4", status=2)
    assert "phase-map --p-over-n 0.01:100:201 --n-over-d 0.1:100:201 --ridge optimal --k 4" in said
    assert said.endswith("--k 4\n")
    assert "--loss logistic" in run_command("explore --loss logistic", status=2)
    with pytest.raises(OSError, match=r"%matplotlib widget(?s:.*)rf.plot_phase_map\("):
        rf.explore(TOY)
    assert not plt.get_fignums()
