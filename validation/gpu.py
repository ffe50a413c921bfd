"""Run the GPU tests and benchmarks within ten minutes, and record them: python -m validation.gpu

The record is validation/results/gpu.md. A step that its share of the time cuts short says so there.
"""

import datetime
import importlib.util
import os
import signal
import subprocess
import sys
import time

from validation import RESULTS

RECORD, SECONDS = RESULTS / "gpu.md", 570
_ASK = "from rftheory.validation.running import devices as d; print(*d.environment().values())"
_NEEDED = ("distributed", "equinox", "filelock", "h5netcdf", "hypothesis", "numba", "openpyxl")
_NEEDED += ("optax", "platformdirs", "pydantic", "pytest", "rftheory", "typer", "xdist")
# Each step with the most seconds that it may take.
STEPS = {
    "pytest -m gpu -n 6 --durations 12 --tb short tests/validation/running/test_gpu.py": 240,
    "validation.benchmarks theory": 120,
    "validation.benchmarks simulation": 150,
    "validation.benchmarks deep": 180,
}


def outcome(step: str, seconds: float) -> tuple[str, str]:
    command = [sys.executable, "-u", "-m", *step.split()]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
    ) as run:
        try:
            printed = run.communicate(timeout=max(seconds, 0))[0]
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)
            return "cut short", run.communicate()[0]
    return "failed" if run.returncode else "passed", printed


if __name__ == "__main__":
    end = time.monotonic() + SECONDS
    if missing := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        sys.exit(f'cannot import {", ".join(missing)}; run pip install -e ".[dev,benchmarks]"')
    # A benchmark and the processes that it starts share the card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    device = subprocess.check_output([sys.executable, "-c", _ASK], text=True).strip()
    if not device.startswith("gpu"):
        sys.exit(f"JAX found no GPU ({device}); install its CUDA build, as docs/cluster.md says")
    parts, verdicts = [f"# GPU record\n\n{datetime.date.today()}: {device}"], set()
    for step, most in STEPS.items():
        verdict, printed = outcome(step, min(most, end - time.monotonic()))
        verdicts.add(verdict)
        parts.append(f"## `python -m {step}`: {verdict}\n\n```\n{printed[-6000:].strip()}\n```")
        print(parts[-1], flush=True)
        RECORD.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    sys.exit(verdicts != {"passed"})
