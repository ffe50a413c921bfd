"""Write `files/48d38a7` with the released code. In a checkout of that commit, run this file."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

import rftheory as rf
from rftheory import validation

FILES = Path(__file__).with_name("files") / "48d38a7"
STUDY = """kind = "ridge"
samples = 12
widths = [4, 40]
ridge = 0.1
trials = 4
spectrum_rows = 0
data = { source = "table.csv", target = "y" }
"""


def numbers(spectrum):
    found = {
        "plan": spectrum.plan(12, 20, max_k=3).table,
        "risk": vars(spectrum.risk(8, 15, 0.1, 2)),
    }
    flat = {f"{call}.{n}": values for call, record in found.items() for n, values in record.items()}
    flat["error"] = spectrum.classification_error(8, 15, [0.1, np.inf])
    return {name: np.asarray(value, float).tolist() for name, value in flat.items()}


def stop_halfway(done, total):
    if done == 2:
        raise KeyboardInterrupt


def noisy_guess(width, seed, data, spread=1.0):
    return data.y_test + spread * np.random.default_rng(seed).normal(size=data.y_test.shape), width


def training_settings():
    x = np.random.default_rng(0).standard_normal((12, 2))
    return {"train": noisy_guess, "data": rf.Data(x, x[:, 0], x, x[:, 0]), "trials": 3}


def write_unfinished_pools():
    validation.train_pools(**training_settings(), widths=[2], out=FILES / "own.nc")
    for name in ("own.nc", "own.nc.units/lock", "own.nc.units/width-2-member-2.npz"):
        (FILES / name).unlink(missing_ok=True)
    shutil.move(FILES / "own.nc.units", FILES / "own-units")


def main():
    FILES.mkdir(exist_ok=True)
    write_unfinished_pools()
    rng = np.random.default_rng(0)
    x = rng.standard_normal((24, 6))
    spectrum = rf.Spectrum.from_data(x, np.eye(2)[1 * (x[:, 0] > 0.5)])
    spectrum.save(FILES / "spectrum.json")
    (FILES / "numbers.json").write_text(json.dumps(numbers(spectrum)))

    # Row numbers, copies, totals and a target of two values are all read differently since.
    rows = pd.DataFrame(abs(x).round(3)).add_prefix("x").assign(y=1 * (x[:, 0] > 0))
    rows = pd.concat([rows, rows[:5], rows.sum().to_frame().T.assign(y=1)]).assign(id=range(30))
    rows.to_csv(FILES / "table.csv", index=False)
    (FILES / "table.toml").write_text(STUDY)
    study = validation.load_study(FILES / "table.toml")
    study.run().to_netcdf(FILES / "table-whole.nc")
    with suppress(KeyboardInterrupt):
        validation.run_study(study, FILES / "table.nc", stop_halfway)
    (FILES / "table.nc.units" / "lock").unlink(missing_ok=True)
    shutil.move(FILES / "table.nc.units", FILES / "table-units")

    labels = rng.integers(3, size=40)
    logits = {size: 2 * np.eye(3)[labels] + rng.normal(size=(4, 40, 3)) for size in (10, 20)}
    found = rf.pools(logits, labels, [1, 2], kind="logits")
    found.dataset.to_netcdf(FILES / "pools.nc")
    found.table.to_csv(FILES / "pools.csv", index=False)


if __name__ == "__main__":
    main()
