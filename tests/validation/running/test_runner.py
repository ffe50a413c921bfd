import errno
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

from rftheory import validation
from rftheory.validation import study_files
from rftheory.validation.features.ensembles import Ensembles
from rftheory.validation.features.settings import RidgeSettings
from rftheory.validation.features.simulations import RidgeStudy
from rftheory.validation.running import runner

STUDY = """
kind = "ridge"
input_dim = 10
samples = 12
widths = [4, 8]
ridge = 0.1
trials = 4
test_points = 20
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


def run(path, progress=None, **overrides):
    return validation.run_study(
        validation.load_study(path, **overrides), path.with_suffix(".nc"), progress
    )


def uninterrupted(path, **overrides):
    return validation.load_study(path, **overrides).run()


def test_the_stored_result_is_the_functions_and_says_how_it_was_made(path):
    run(path)
    stored = validation.load_result(path.with_suffix(".nc"))
    direct = validation.simulate_ridge(
        input_dim=10, samples=12, widths=[4, 8], ridge=0.1, trials=4, test_points=20
    )
    xr.testing.assert_identical(stored, direct)
    assert stored.format_version == 1
    assert "jax " in stored.versions
    assert stored.device.startswith(("cpu", "gpu"))
    assert json.loads(stored.study)["width"] == [4, 8]


def test_more_trials_compute_only_the_new_ones(path):
    run(path)
    calls = []
    extended = run(path, lambda *counts: calls.append(counts), trials=6)
    assert calls == [(4, 6), (5, 6), (6, 6)]
    xr.testing.assert_identical(extended, uninterrupted(path, trials=6))
    with pytest.raises(ValueError, match="already has 6 trials"):
        run(path)


@pytest.mark.slow
def test_a_second_runner_is_refused_and_a_killed_one_resumes(path):
    out, units = path.with_suffix(".nc"), path.with_suffix(".nc.units")
    command = [sys.executable, "-m", "rftheory", "run", path, "--out", out, "--trials", "20000"]
    with subprocess.Popen(command) as process:
        try:
            deadline = time.monotonic() + 200
            while not (units / "trial-2.npz").exists():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            with pytest.raises(ValueError, match="another runner"):
                run(path)
        finally:
            process.kill()
    finished, calls = len(list(units.glob("trial-*.npz"))), []
    assert not out.exists()
    resumed = run(path, lambda done, total: calls.append(done), trials=finished + 3)
    assert calls[0] == finished
    xr.testing.assert_identical(resumed, uninterrupted(path, trials=finished + 3))


def test_a_full_disk_loses_only_the_unit_being_written(path, monkeypatch):
    save, saved = np.savez, []

    def fill_up(file, **arrays):
        saved.append(file)
        if len(saved) == 3:
            file.write_bytes(b"PK")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(file, **arrays)

    monkeypatch.setattr(np, "savez", fill_up)
    with pytest.raises(OSError, match=r"No space left.*same command"):
        run(path)
    xr.testing.assert_identical(run(path), uninterrupted(path))
    assert len(saved) == 5


def test_a_damaged_or_misplaced_unit_is_computed_again(path):
    first = run(path)
    unit = path.with_suffix(".nc.units") / "trial-1.npz"
    unit.with_stem("trial-2").write_bytes(unit.read_bytes())
    unit.write_bytes(unit.read_bytes()[:500])
    xr.testing.assert_identical(run(path), first)


@pytest.mark.parametrize(
    "change", [{"ridge": 0.2}, {"seed": 1}, {"activation": "tanh"}, {"test_points": 21}]
)
def test_a_changed_study_touches_nothing(path, change):
    run(path)
    out = path.with_suffix(".nc")
    before = out.read_bytes()
    with pytest.raises(ValueError, match=f"another {next(iter(change))}"):
        run(path, **change)
    assert out.read_bytes() == before
    out.unlink()
    with pytest.raises(ValueError, match=r"\.units belongs to a study with another"):
        run(path, **change)


@pytest.mark.parametrize("colours", [1, 2])
def test_a_new_setting_orphans_no_unit_unless_it_is_used(path, monkeypatch, colours):
    first, counts, described = run(path), [], Ensembles.description

    class Later(RidgeSettings):
        colours: int = 1

    monkeypatch.setattr(RidgeStudy, "declared", Later)
    monkeypatch.setattr(Ensembles, "description", lambda m: described(m) | {"colours": colours})
    if colours == 2:
        with pytest.raises(ValueError, match="another colours"):
            run(path, colours=2)
    else:
        xr.testing.assert_equal(run(path, lambda *done: counts.append(done)), first)
        assert counts == [(4, 4)]


@pytest.fixture
def shipped_earlier(path, monkeypatch):
    """A finished run of a shipped study, by the release before this one."""
    path.write_text(STUDY + "teachers = 2\n[quick]\nsamples = 6")
    monkeypatch.setitem(study_files.SHIPPED, "study", path)
    result = run(path)
    monkeypatch.setattr(runner, "__version__", "99")
    return result


@pytest.mark.parametrize("keeps_units", [True, False])
def test_a_run_carries_on_with_its_own_settings(path, shipped_earlier, keeps_units):
    expected = uninterrupted(path, trials=6)
    path.write_text(STUDY.replace("[4, 8]", "[5]").replace("0.1", "0.3"))
    if not keeps_units:
        shutil.rmtree(path.with_suffix(".nc.units"))
    for trials in (5, 6):
        with pytest.warns(UserWarning, match="other values of ridge and teachers and width"):
            resumed = run(path, trials=trials)
    xr.testing.assert_identical(resumed, expected)


@pytest.mark.parametrize(
    ("change", "named"),
    [({"ridge": 0.2}, "ridge"), ({"seed": 1}, "seed"), ({"quick": True}, "samples")],
)
def test_the_users_own_change_is_refused_after_a_release_too(path, shipped_earlier, change, named):
    with pytest.raises(ValueError, match=f"another {named}"):
        run(path, **change)


def test_an_edit_to_the_users_file_is_refused_after_a_release_too(
    path, shipped_earlier, monkeypatch
):
    monkeypatch.delitem(study_files.SHIPPED, "study")
    path.write_text(STUDY + "teachers = 3")
    with pytest.raises(ValueError, match="another teachers"):
        run(path)


def test_a_setting_that_is_dropped_within_one_release_is_refused(path):
    run(path, teachers=2)
    with pytest.raises(ValueError, match="another teachers"):
        run(path)


def test_someone_elses_file_is_not_overwritten(path):
    path.with_suffix(".nc").write_text("notes")
    with pytest.raises(ValueError, match="refusing to overwrite"):
        run(path)
    assert sorted(file.name for file in path.parent.iterdir()) == ["study.nc", "study.toml"]


def test_changed_data_is_a_changed_study(path):
    path.write_text(STUDY.replace("input_dim = 10", 'data = { source = "rows.npz" }'))
    rng = np.random.default_rng(0)
    np.savez(path.with_name("rows.npz"), x=rng.normal(size=(40, 10)), y=rng.normal(size=40))
    run(path)
    np.savez(path.with_name("rows.npz"), x=rng.normal(size=(40, 10)), y=rng.normal(size=40))
    with pytest.raises(ValueError, match="another data_digest"):
        run(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY.replace("trials", "trails"), "Did you mean 'trials'"),
        (STUDY + "descripton = ''", "Did you mean 'description'"),
        (STUDY + "lambda = 1", "Did you mean 'ridge'"),
        (STUDY.replace("kind", "knid"), "Did you mean 'kind'"),
        (STUDY + "[quick]\nwidth = [4]", "Did you mean 'widths'"),
        (STUDY + "[data]\nsorce = 'digits'", "Did you mean 'source'"),
        (STUDY.replace("[4, 8]", "{ from = 4, to = 8, cont = 2 }"), "Did you mean 'count'"),
        (STUDY.replace("[4, 8]", "{ from = 4, to = 8, count = 9 }"), "lower count"),
        (STUDY.replace('"ridge"', '"rigde"'), "Did you mean 'ridge'"),
        (STUDY.replace("samples = 12", ""), "needs samples"),
        (STUDY.replace("0.1", '"0.1"'), "ridge must be a real number"),
        (STUDY + "format_version = 9", "upgrade rftheory"),
        (STUDY + "ridge =", "not TOML"),
    ],
)
def test_mistakes_in_a_study_file(path, text, message):
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        validation.load_study(path)


def test_figure_5_has_49_different_widths():
    widths = validation.load_study("ridge-synthetic").models.widths
    assert (len(set(widths)), widths[0], widths[-1]) == (49, 4, 4000)
    assert 400 in widths


@pytest.mark.slow
def test_the_exit_status_reflects_the_verdict(path, run_command):
    run(path)
    assert "INCONCLUSIVE" in run_command("report study.nc", status=1)
    larger = validation.load_study(path, input_dim=30, samples=60, trials=30)
    result = validation.run_study(larger, "larger.nc")
    assert "PASSED" in run_command("report larger.nc")
    result.assign(bias=3 * result.bias).to_netcdf(path.with_name("wrong.nc"))
    assert "FAILED" in run_command("report wrong.nc", status=1)
    path.write_text(
        STUDY.replace('"ridge"', '"sgd"') + "batch_size = 4\nrate = 100\niterations = 50"
    )
    with pytest.warns(UserWarning, match="diverged"):
        run_command("run study.toml --out sgd.nc")
    assert "diverged in 4 cells" in run_command("report sgd.nc", status=1)
    assert "Did you mean 'ridge-mnist'" in run_command("run ridge-minst", status=2)
