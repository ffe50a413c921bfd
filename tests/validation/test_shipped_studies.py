"""Every shipped study runs at its quick size, and the recorded results still open."""

import json
from pathlib import Path

import pytest

from rftheory import validation
from rftheory.validation.study_files import SHIPPED

# Trained networks have no theory to be judged by, apart from their exponents and lazy limits.
QUICK_OUTCOMES = {
    **dict.fromkeys(("ridge-synthetic", "ridge-mnist", "ridge-finite-size", "abc-scaling"), "pass"),
    **dict.fromkeys(("ridge-designs", "sgd-synthetic", "sgd-mnist", "sgd-mnist-code"), "pass"),
    **dict.fromkeys(("logistic-synthetic", "abc-limit", "deep-features", "ridge-shift"), "pass"),
    **dict.fromkeys(("abc-features", "abc-uncertainty", "abc-split"), "not judged"),
    **dict.fromkeys(("resnet-cifar10", "vit-cifar10", "resnet-mpiigaze"), "not judged"),
}
RECORDED_OUTCOMES = {
    **dict.fromkeys(("figure-5", "figure-6", "fashion-mnist", "cifar10"), "pass"),
    **dict.fromkeys(("finite-size", "abc-scaling", "ridge-designs", "deep-features"), "pass"),
    **dict.fromkeys(("diabetes", "breast-cancer", "abc-limit"), "inconclusive"),
    **dict.fromkeys(("abc-features", "abc-uncertainty", "abc-split"), "not judged"),
    **dict.fromkeys(("resnet-cifar10", "vit-cifar10", "resnet-long-training"), "not judged"),
    **dict.fromkeys(
        ("sgd-synthetic", "figure-7-code", "logistic-synthetic", "abc-scaling-adam"), "pass"
    ),
    **dict.fromkeys(("abc-limit-mup", "abc-limit-mup-two-layers"), "pass"),
    **dict.fromkeys(("ridge-shift", "ridge-shift-unshifted"), "pass"),
    "figure-7": "diverged",
    "abc-limit-mnist": "fail",
}
SYNTHETIC = (
    "deep-features",
    "logistic-synthetic",
    "ridge-synthetic",
    "ridge-designs",
    "ridge-shift",
    "ridge-finite-size",
    "resnet-mpiigaze",
    "sgd-synthetic",
)
RECORDED = sorted(path.stem for path in Path(__file__).parents[2].glob("validation/results/*.nc"))


@pytest.mark.slow
@pytest.mark.optimised
@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_studies_run_quickly_and_report(name, run_command, tmp_path):
    printed = run_command(f"run {name} --quick --out result.nc")
    assert ("synthetic" if name in SYNTHETIC else "digits") in printed
    report = json.loads(run_command("report result.nc --json"))
    assert report["verdict"] == QUICK_OUTCOMES[name]
    assert (tmp_path / "result.png").stat().st_size > 20_000


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_result_opens_and_reports(name, recorded):
    report = validation.report(recorded(name))
    assert report.outcome == RECORDED_OUTCOMES[name]


@pytest.mark.slow
def test_the_recorded_figures_meet_their_targets(recorded):
    assert recorded("figure-7").setting.values.tolist() == ["A", "B", "R"]
    stored = json.loads(recorded("figure-5").study)
    assert not validation.load_study("ridge-synthetic").differences(stored)
    for name, median, worst in (
        ("figure-5", 0.02, 0.05),
        ("sgd-synthetic", 0.02, 0.05),
        ("figure-6", 0.05, 0.1),
        ("fashion-mnist", 0.05, 0.1),
    ):
        table = validation.compare(recorded(name)).table
        assert table.median_gap["total"] < median and table.worst_gap["total"] < worst


@pytest.mark.slow
@pytest.mark.parametrize("name", ["figure-7", "figure-7-code"])
def test_the_spectrum_predicts_figure_7(name, recorded):
    verdict = validation.compare(recorded(name))
    total, chi = verdict.cells.sel(term="total"), verdict.cells.sel(term="chi", k=2)
    assert verdict.passed and abs(total.theory / total.estimate - 1).median() < 0.03
    is_resolved = abs(chi.estimate) > 2 * chi.se
    assert (is_resolved & (chi.theory * chi.estimate > 0)).sum() >= 0.9 * is_resolved.sum()
    assert ((total.theory == float("inf")) == total.estimate.isnull()).all()


def test_the_authors_recipe_gives_the_papers_account(recorded):
    result = recorded("figure-7-code").sel(k=2).isel(width=slice(5))
    assert (result.chi.sel(setting="B") > 0).all() and (result.chi.sel(setting="A") < 0).all()


def test_presets(run_command):
    assert validation.load_study("abc-features", preset="gpu", data="digits").widths[-1] == 8192
    assert "Choose from: gpu, quick" in run_command("run abc-features --preset big", status=2)
    assert "line of TOML" in run_command("run abc-features --set activation=tanh", status=2)
