"""Programs and files of the release, commit 2b68d6b, keep working with the same numbers."""

import json
import re
import shutil

import numpy as np
import pytest
import xarray as xr

import rftheory as rf
from rftheory import validation
from rftheory.validation.networks.deep.training import Trainer
from tests.released import write_files
from tests.released.write_files import FILES


@pytest.fixture(scope="module")
def spectrum():
    return rf.Spectrum.load(FILES / "spectrum.json")


@pytest.fixture
def unfinished(tmp_path):
    def copy(name):
        shutil.copytree(FILES / f"{name}-units", tmp_path / f"{name}.nc.units")
        return tmp_path / f"{name}.nc"

    return copy


def test_every_name_keyword_and_default_is_still_there():
    today, released = (
        json.loads(re.sub(" at 0x[0-9a-f]+", "", text))
        for text in (json.dumps(write_files.interface()), (FILES / "interface.json").read_text())
    )
    for path, keywords in released.items():
        assert path in today
        by_position = [entry for entry in keywords or () if entry[1] != "KEYWORD_ONLY"]
        assert (today[path] or [])[: len(by_position)] == by_position, path
        assert all(entry in today[path] for entry in keywords or ()), path


def test_the_numbers_are_the_same(spectrum):
    today = write_files.numbers(spectrum)
    for name, values in json.loads((FILES / "numbers.json").read_text()).items():
        # The release located a plan's ridges only to 1e-6.
        is_tuned = name.startswith("plan.") and ("tuned" in name or "ridge" in name)
        np.testing.assert_allclose(
            today[name], values, rtol=1e-5 if is_tuned else 1e-10, atol=1e-14, err_msg=name
        )


def test_maps_open_and_equal_todays(spectrum):
    for name, today in (
        ("map.nc", rf.phase_map([0.5, 1, 4], 10, [0, 0.1])),
        ("spectrum-map.nc", spectrum.phase_map([4, 20], 20, 0.1)),
    ):
        stored = rf.load_map(FILES / name)
        xr.testing.assert_allclose(stored, today, rtol=1e-10)
        assert stored.attrs == today.attrs | {"rftheory_version": stored.rftheory_version}
        described = [{n: v.attrs for n, v in grid.variables.items()} for grid in (stored, today)]
        assert described[0] == described[1]
        assert list(stored.data_vars) == list(today.data_vars)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "sgd"])
def test_an_unfinished_study_resumes_to_the_released_result(name, unfinished):
    counts, study = [], validation.load_study(FILES / f"{name}.toml")
    resumed = validation.run_study(study, unfinished(name), lambda done, _: counts.append(done))
    assert counts == [2, 3, 4]
    released = validation.load_result(FILES / f"{name}-whole.nc")
    xr.testing.assert_allclose(resumed, released, rtol=1e-8)
    assert json.loads(resumed.study) == json.loads(released.study)


def test_figure_5_carries_on_with_the_one_teacher_that_it_began_with(unfinished):
    study = validation.load_study("ridge-synthetic", input_dim=10, samples=12, widths=[4], trials=3)
    with pytest.warns(UserWarning, match="other values of teachers and test_points"):
        resumed = validation.run_study(study, unfinished("figure-5"))
    released = validation.load_result(FILES / "figure-5-whole.nc")
    xr.testing.assert_allclose(resumed, released, rtol=1e-8)


@pytest.mark.slow
def test_a_checkpoint_resumes_mid_training(unfinished, monkeypatch):
    restore, restored = Trainer.restored, []

    def watched(self, arrays):
        restored.append(int(arrays["step"]))
        return restore(self, arrays)

    monkeypatch.setattr(Trainer, "restored", watched)
    resumed = validation.deep_split(**write_files.deep_settings(), out=unfinished("deep"))
    assert restored == [3]
    released = validation.load_result(FILES / "deep-whole.nc")
    # The release averaged disjoint ensembles only, so just its single models have the same scores.
    assert set(resumed.variables) == set(released.variables)
    today, then = (
        r.sel(k=1, metric=released.metric).drop_vars("seconds") for r in (resumed, released)
    )
    xr.testing.assert_allclose(today, then, atol=1e-5)
    assert "one model / K members" in validation.report(released).text


def test_a_lone_checkpoint_is_replayed_and_resumes(unfinished):
    out = unfinished("deep")
    (out.with_suffix(".nc.units") / "epochs-3-width-2-member-0.npz").unlink()
    resumed = validation.deep_split(**write_files.deep_settings(), out=out)
    fresh = validation.deep_split(**write_files.deep_settings())
    xr.testing.assert_allclose(resumed.test, fresh.test, atol=1e-5)
