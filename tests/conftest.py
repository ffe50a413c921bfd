import gc
import os
from pathlib import Path

import jax
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import rftheory as rf
from rftheory import validation
from rftheory.cli import main

pytest_plugins = ["tests.tiers"]

matplotlib.use("Agg")
# Several test processes share one GPU, if there is one.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Each test process has one core. With more threads, the linear algebra spends its time waiting.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# SymPy and JAX leave many objects alive, which frequent collections would walk again.
gc.set_threshold(50_000, 20, 20)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compilation_cache(tmp_path_factory):
    """The workers of one run, and the commands that they start, compile each program once."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    options = {
        "jax_compilation_cache_dir": str(folder / "compiled"),
        "jax_persistent_cache_min_compile_time_secs": 0.2,
    }
    for name, value in options.items():
        jax.config.update(name, value)
        os.environ[name.upper()] = str(value)
    os.environ["RFTHEORY_CACHE"] = str(folder / "cache")


@pytest.fixture(scope="session")
def d():
    return rf.derive()


@pytest.fixture(scope="session")
def recorded():
    folder = Path(__file__).parents[1] / "validation" / "results"
    return lambda name: validation.load_result(folder / f"{name}.nc")


@pytest.fixture
def x64():
    """64-bit JAX, with implicit promotion of rank or dtype forbidden."""
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        yield


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed.err if status == 2 else printed.out

    return run
