"""Files of the release, commit 48d38a7, keep their numbers, and its studies resume."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rftheory as rf
from rftheory import validation
from tests.released import write_later_files
from tests.released.write_later_files import FILES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_corrected_spectrum_gives_its_numbers_and_its_model(tmp_path):
    rf.Spectrum.load(FILES / "spectrum.json").save(tmp_path / "again.json")
    for path in (FILES / "spectrum.json", tmp_path / "again.json"):
        today = write_later_files.numbers(spectrum := rf.Spectrum.load(path))
        for name, values in json.loads((FILES / "numbers.json").read_text()).items():
            # The tests compile without optimisation, and a rate of errors magnifies that rounding.
            rtol = 1e-5 if "tuned" in name or "ridge" in name else 1e-7 if "error" in name else 1e-9
            np.testing.assert_allclose(today[name], values, rtol, atol=1e-12, err_msg=name)
    plan = spectrum.plan(12, 20, max_k=3)
    assert not plan.estimator().centre
    assert "lacks what an intercept needs, so the model has none" in " ".join(plan.sentences())


def test_a_study_of_a_table_that_is_now_cleaned_resumes_with_the_whole_table(tmp_path):
    shutil.copytree(FILES / "table-units", tmp_path / "table.nc.units")
    study = validation.load_study(FILES / "table.toml")
    assert study.task.data.x.shape == (20, 6)
    with pytest.warns(UserWarning, match="began with other values of"):
        resumed = validation.run_study(study, tmp_path / "table.nc")
    xr.testing.assert_allclose(resumed, validation.load_result(FILES / "table-whole.nc"), rtol=1e-8)


def test_pools_open():
    found = rf.Pools(xr.load_dataset(FILES / "pools.nc"))
    pd.testing.assert_frame_equal(found.table, pd.read_csv(FILES / "pools.csv"), check_dtype=False)
    assert "negative log-likelihood" in repr(found)


def test_unfinished_pools_resume_unless_their_function_was_edited(tmp_path, monkeypatch):
    shutil.copytree(FILES / "own-units", tmp_path / "own.nc.units")
    given = write_later_files.training_settings() | {"widths": [2, 4]}
    resumed = validation.train_pools(**given, out=tmp_path / "own.nc")
    xr.testing.assert_equal(resumed, validation.train_pools(**given))
    kept = "width-2-member-1.npz"
    assert (tmp_path / "own.nc.units" / kept).read_bytes() == (
        FILES / "own-units" / kept
    ).read_bytes()
    monkeypatch.setattr(write_later_files.noisy_guess, "__defaults__", (2.0,))
    with pytest.raises(ValueError, match="another train"):
        validation.train_pools(**given, out=tmp_path / "own.nc")
