"""The same command on a GPU and, in a second process, on the CPU."""

import os
import subprocess
import sys

import jax
import pytest
import xarray as xr

import rftheory as rf

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(jax.default_backend() != "gpu", reason="no GPU")]


def allocations():
    return jax.devices("gpu")[0].memory_stats()["num_allocs"]


def on_cpu(command):
    words = [sys.executable, "-m", "rftheory", *command.split(), "--out", "cpu.nc"]
    return subprocess.Popen(words, env=os.environ | {"JAX_PLATFORMS": "cpu"})


def assert_equal_results(tolerance):
    gpu, cpu = (
        xr.load_dataset(name).drop_vars(["seconds", "chi_margin"], errors="ignore")
        for name in ("gpu.nc", "cpu.nc")
    )
    xr.testing.assert_allclose(gpu, cpu, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("command", "tolerance"),
    [
        # Convolutions and products run at the GPU's reduced precision here.
        ("run resnet-cifar10 --quick --set schedules={short=1}", 5e-2),
        ("run vit-cifar10 --quick --set schedules={short=1}", 5e-2),
        ("run ridge-synthetic --quick --trials 3", 1e-7),
        ("run sgd-synthetic --quick --trials 2", 1e-7),
        ("run abc-scaling --quick --trials 2", 1e-7),
        # Each map is large enough to leave the CPU. The first passes through P = N at λ = 0.
        ("phase-map --p-over-n 0.1:10:301 --n-over-d 0.1:10:301 --ridge 0,1e-6,1", 1e-9),
        ("phase-map --p-over-n 0.1:10:600 --subsample 0.1:1:600", 1e-9),
        ("phase-map --p-over-n 0.1:10:100 --time 0.1:1e3:100", 1e-8),
        ("phase-map --p-over-n 0.1:10:17 --n-over-d 1:10:17 --loss logistic", 1e-7),
    ],
)
def test_the_gpu_agrees_with_the_cpu(command, tolerance, run_command):
    before = allocations()
    with on_cpu(command) as reference:
        run_command(f"{command} --out gpu.nc")
    assert allocations() > before
    assert reference.returncode == 0
    assert_equal_results(tolerance)


def test_two_workers_share_the_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XLA_CLIENT_MEM_FRACTION", "0.2")
    command = "run ridge-synthetic --quick --set widths=[20,200] --trials 20"
    words = f"-m rftheory {command} --workers 2 --device gpu --out gpu.nc".split()
    with on_cpu(command):
        subprocess.run([sys.executable, *words], check=True)
    assert xr.load_dataset("gpu.nc").device.startswith("gpu")
    assert_equal_results(1e-7)


def test_a_small_call_takes_none_of_the_cards_memory():
    before = allocations()
    rf.advantage([0.5, 1, 2], 10, 0.01)
    assert allocations() == before
