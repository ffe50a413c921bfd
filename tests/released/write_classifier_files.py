"""Write an unfinished study of classifiers. In a checkout of commit 48d38a7, run this file."""

import shutil
from contextlib import suppress
from pathlib import Path

from rftheory import validation

FILES = Path(__file__).with_name("files") / "48d38a7"


def study():
    sizes = {"input_dim": 8, "samples": 16, "widths": [6], "ridge": 1, "test_points": 50}
    return validation.load_study("logistic-synthetic", **sizes, ks=[1, 2], trials=4)


def stop_halfway(done, total):
    if done == 2:
        raise KeyboardInterrupt


def main():
    study().run().to_netcdf(FILES / "classifier-whole.nc")
    with suppress(KeyboardInterrupt):
        validation.run_study(study(), FILES / "classifier.nc", stop_halfway)
    (FILES / "classifier.nc.units" / "lock").unlink(missing_ok=True)
    shutil.move(FILES / "classifier.nc.units", FILES / "classifier-units")


if __name__ == "__main__":
    main()
