"""A study of classifiers from commit 48d38a7, which centred the activation, carries on so."""

import shutil

import pytest
import xarray as xr

from rftheory import validation
from tests.released.write_classifier_files import FILES, study


@pytest.mark.slow
def test_it_resumes_to_the_released_result(tmp_path):
    shutil.copytree(FILES / "classifier-units", tmp_path / "classifier.nc.units")
    with pytest.warns(UserWarning, match="other values of centred"):
        resumed = validation.run_study(study(), tmp_path / "classifier.nc")
    released = validation.load_result(FILES / "classifier-whole.nc")
    xr.testing.assert_allclose(resumed, released, rtol=1e-8)
    assert validation.compare(released).spectrum is None
