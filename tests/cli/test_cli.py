import json
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest

import rftheory as rf
from rftheory.cli import COMMANDS


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help(run_command, command):
    assert "Usage" in run_command(f"{command} --help")


def test_risk(run_command):
    assert "0.469125225246" in run_command("risk --p-over-n 1 --n-over-d 1 --k 2")
    found = json.loads(
        run_command("risk --p-over-d 3 --k 4 --no-split --activation 0.5,0.2 --json")
    )
    expected = rf.risk(None, 10, 0.01, 4, p_over_d=3, split=False, activation=(0.5, 0.2))
    assert found["total"] == pytest.approx(expected.total, rel=1e-14)
    assert json.loads(run_command("risk --p-over-n 1 --ridge 0 --json"))["total"] == "Infinity"


def test_the_default_phase_map_has_both_colours(run_command):
    run_command("phase-map")
    red, _, blue, _ = np.moveaxis(matplotlib.image.imread("phase-map.png"), 2, 0)
    assert (red - blue > 0.2).mean() > 0.05
    assert (blue - red > 0.2).mean() > 0.05


def test_phase_map_axes_and_formats(run_command, tmp_path):
    run_command(
        "phase-map --p-over-n 0.01:100:5 --k 1:3 --out a.nc --out a.csv --out a.json --out a.svg"
    )
    grid = rf.load_map("a.nc")
    assert grid.p_over_n.values.tolist() == pytest.approx([0.01, 0.1, 1, 10, 100])
    assert (grid.k.values.tolist(), grid.n_over_d) == ([1, 2, 3], 10)
    assert json.loads((tmp_path / "a.json").read_text())["chi"] == grid.chi.values.tolist()
    assert len(list(tmp_path.iterdir())) == 4
    assert json.loads(run_command("phase-map --n-over-d 1 --p-over-n 1,2 --json"))["axes"] == [
        "p_over_n"
    ]


@pytest.mark.slow
def test_derive(run_command, tmp_path, d):
    assert "ξ_Init" in run_command("derive")
    assert "quartic" in run_command("derive --steps")
    assert "df₂" in run_command("derive --general")
    assert "sqrt(λ)" in run_command("derive --limit peak")
    run_command("derive --out terms.tex")
    assert (tmp_path / "terms.tex").read_text().strip() == d.summary.latex()
    assert run_command("derive --latex").strip() == d.latex()
    assert json.loads(run_command("derive --json"))["steps"][0]["equations"][0]["right"] == str(
        d.bias
    )


@pytest.mark.slow
def test_figures(run_command, tmp_path):
    run_command("figures --out redrawn")
    images = [
        matplotlib.image.imread(tmp_path / f"redrawn/figure-{n}.png")
        for n in (*"1234", "time", "depth")
    ]
    assert all(image.std() > 0.05 for image in images)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("risk --ridge -1", "ridge must be zero or positive"),
        ("risk --ridge nan", "ridge must be"),
        ("risk --ridge 0,1", "--ridge takes a number"),
        ("risk --k 1.5", "k must be a whole number"),
        ("risk --activation rleu", "Did you mean 'relu'"),
        ("risk --p-over-n 1 --p-over-d 1", "exactly one"),
        ("phase-map --out map.xlsx", "cannot tell the format"),
        ("phase-map --out missing/map.png", "create the folder"),
        ("phase-map --p-over-n 10:1", "must rise"),
        ("phase-map --p-over-n 1:2:1e12", "number of points"),
        ("phase-map --p-over-n 1:2:100000 --n-over-d 1:2:100000", "past the limit"),
        ("phase-map --p-over-n 1,2 --n-over-d 1,2 --k 1,2", "one or two axes"),
        ("phase-map --quantity khi", "Did you mean 'chi'"),
        ("derive --limit nope", "unknown limit"),
        ("derive --latex --json", "pick one"),
        ("figures --format bmp", "png, pdf or svg"),
    ],
)
def test_mistakes(run_command, tmp_path, command, message):
    assert message in run_command(command, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_a_mistake_prints_no_traceback():
    done = subprocess.run(
        [sys.executable, "-m", "rftheory", "risk", "--k", "0"], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: k must be")
    assert done.stderr.count("\n") == 1


def test_a_pdf_has_no_type_3_fonts(run_command, tmp_path):
    run_command("phase-map --p-over-n 0.1:10:9 --n-over-d 2 --out curve.pdf")
    assert b"Type3" not in (tmp_path / "curve.pdf").read_bytes()


@pytest.mark.slow
def test_the_designs_are_options(run_command, tmp_path):
    point = json.loads(run_command("risk --k 4 --split-data --shared-features 0.5 --anova --json"))
    expected = rf.anova(2, 10, 1e-2, 4, split_data=True, shared_features=0.5)
    assert [point["total"], point["px"]] == pytest.approx([expected.total, expected.px])
    assert "memory-split advantage" in run_command("risk --subsample 0.5")
    grid = json.loads(run_command("phase-map --p-over-n 1,2 --both split-data --json"))
    assert grid["axes"] == ["p_over_n", "split_data"]
    assert "φ·B·df₂" in run_command("derive --subsample")
    assert "choose one" in run_command("risk --subsample 0.5 --split-data", status=2)


@pytest.mark.slow
def test_a_point_has_any_field_of_a_shifted_spectrum(run_command, tmp_path):
    """With endless samples and features and ridge κ, mode η keeps the error κ/(η + κ)."""
    rf.Spectrum([3], [1], input_dim=1, test_eigenvalues=[6]).save(tmp_path / "one.json")
    point = "risk --spectrum one.json --width 1e14 --samples inf --ridge 1"
    rows = [
        line.split()[:2] for line in run_command(f"{point} --fields df,kappa,total").split("\n")
    ]
    assert {name: float(value) for name, value in rows[1:-1]} == pytest.approx(
        {"df": 3 / 4, "kappa": 1, "total": 2 / 16}
    )
    assert "Did you mean 'kappa'" in run_command(f"{point} --fields kapa", status=2)


@pytest.mark.slow
def test_mixture(run_command, tmp_path):
    found = json.loads(run_command("mixture --p-over-n 0.2,0.8,1 --weights optimal --json"))
    assert found["weights"] == pytest.approx(rf.mixture([0.2, 0.8, 1], 10, 1e-2, "optimal").weights)
    rf.Spectrum.power_law(50).save(tmp_path / "law.json")
    assert "test error" in run_command("mixture --spectrum law.json --width 5,9,9 --samples 20")
    assert "only with --spectrum" in run_command("mixture --width 5,9", status=2)
    assert "weights lists 3" in run_command("mixture --p-over-n 1,2 --weights 0,0,1", status=2)


@pytest.mark.slow
def test_training_is_an_option(run_command, tmp_path):
    found = json.loads(run_command("risk --p-over-n 1 --n-over-d 1 --ridge 0 --time 10 --json"))
    assert found["bias"] == pytest.approx(0.349788431, abs=1e-9)
    assert "short time" in run_command("derive --time")
    law = rf.Spectrum.power_law(60)
    law.save(tmp_path / "law.json")
    point = "risk --spectrum law.json --width 50 --samples 100 --rate 0.01"
    found = json.loads(run_command(f"{point} --iterations 50 --batch-size 5 --json"))
    assert found["total"] == pytest.approx(
        law.risk(50, 100, 1e-2, training=rf.SGD(0.01, 50, 5)).total
    )
    assert "--iterations is missing" in run_command(point, status=2)
    assert "give only one" in run_command(f"{point} --time 3", status=2)
    assert "need a finite D" in run_command("risk --rate 0.1", status=2)
    assert "both --rate and --iterations" in run_command("predict --rate 0.1", status=2)


@pytest.mark.slow
def test_tuned_maps_boundaries_and_series(run_command, tmp_path):
    grid = "phase-map --p-over-n 0.1:10:9 --mu-ratio 0.3,0.6"
    assert "best_ridge" in json.loads(run_command(f"{grid} --ridge optimal --json"))
    run_command(f"{grid} --boundary curves.csv --cmap PuOr")
    assert (
        (tmp_path / "curves.csv")
        .read_text()
        .startswith("p_over_n,mu_ratio,curve,format_version\n0")
    )
    assert "unknown cmap" in run_command(f"{grid} --cmap nope", status=2)
    assert "(K - 1)" in run_command("derive --limit ridgeless-over --series infinite-width")
