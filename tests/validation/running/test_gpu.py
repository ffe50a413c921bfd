"""The same command on a GPU and, in a second process, on the CPU."""

import os
import subprocess
import sys

import jax
import pytest
import xarray as xr

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(jax.default_backend() != "gpu", reason="no GPU")]


@pytest.mark.parametrize(
    ("command", "tolerance"),
    [
        ("phase-map --p-over-n 0.1:10:41 --ridge 0,1e-6,1", 1e-9),
        ("phase-map --p-over-n 0.1:10:600 --n-over-d 0.1:10:600", 1e-9),
        ("run ridge-synthetic --quick --trials 3", 1e-7),
        ("run sgd-synthetic --quick --trials 2", 1e-7),
        ("run abc-scaling --quick --trials 2", 1e-7),
        # Convolutions and products run at the GPU's reduced precision here.
        ("run resnet-cifar10 --quick --set schedules={short=1}", 5e-2),
        ("run vit-cifar10 --quick --set schedules={short=1}", 5e-2),
    ],
)
def test_the_gpu_agrees_with_the_cpu(command, tolerance, run_command, tmp_path):
    run_command(f"{command} --out gpu.nc")
    on_cpu = [sys.executable, "-m", "rftheory", *command.split(), "--out", "cpu.nc"]
    subprocess.run(on_cpu, check=True, env=os.environ | {"JAX_PLATFORMS": "cpu"})
    gpu, cpu = (
        xr.load_dataset(tmp_path / name).drop_vars(["seconds", "chi_margin"], errors="ignore")
        for name in ("gpu.nc", "cpu.nc")
    )
    assert gpu.attrs.get("device", "gpu").startswith("gpu")
    xr.testing.assert_allclose(gpu, cpu, rtol=tolerance, atol=tolerance)
