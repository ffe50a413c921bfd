"""`load_data`: one entry for every kind of source."""

import os
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rftheory.core.errors import require, unknown_name
from rftheory.data import cifar, gaze, idx, tables
from rftheory.data.dataset import Data, as_rows, prepare

IN_FOLDERS = (*idx.ARCHIVES, "cifar10", "mpiigaze")
NAMES = ("digits", *IN_FOLDERS, "synthetic-eyes")
MOST_NPZ_BYTES = 4_000_000_000
_LABELS = {"auto": None, "classes": True, "numbers": False}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# The customary MNIST constants, 0.1307 and 0.3081, for pixels that run to 255.
_MNIST_SCALE = (0.1307 * 255, 0.3081 * 255)


def load_data(
    source: str | os.PathLike[str] = "digits",
    *,
    folder: str | os.PathLike[str] | None = None,
    target: str | None = None,
    labels: str = "auto",
    scale: str | None = None,
    ignore: Sequence[str] = (),
    encoding: str = "utf-8-sig",
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Data:
    """Read a data set, standardise its inputs, and one-hot encode class labels.

    Args:
        source: "digits", "mnist", "fashion-mnist", "cifar10", "mpiigaze" or "synthetic-eyes";
            a folder or archive in the layout of one of those; or a .npz or CSV file.
        folder: Where a named data set lies. If None, MNIST's kind and CIFAR-10 are downloaded.
        target: The name of a CSV file's target column.
        labels: "classes", "numbers", or "auto": text in CSV, and integers or text elsewhere, are
            classes.
        scale: "columns", "global" (one mean and deviation) or "none". The default is "global" for
            images and "columns" otherwise. Only training rows set the scale.
        ignore: CSV columns to leave out.
        encoding: A CSV file's text encoding.
        delimiter: A CSV file's separator; by default whichever of , ; tab | splits the header.
        decimal: A CSV file's decimal mark; by default the one that its numbers show.
    """
    if labels not in _LABELS:
        raise ValueError(unknown_name("labels", labels, _LABELS))
    as_classes, path = _LABELS[labels], Path(source).expanduser()
    is_table = source not in NAMES and path.suffix.lower() in _TABLE_SUFFIXES
    if folder is not None and source not in IN_FOLDERS:
        raise ValueError(f"folder applies only to {', '.join(IN_FOLDERS)}; leave it out")
    if not is_table and (target or ignore or delimiter or decimal):
        raise ValueError("target, ignore, delimiter and decimal apply only to CSV files")

    test_rows = None
    if source == "digits":
        digits = require("sklearn.datasets").load_digits()
        x, y = digits.images, digits.target
    elif source == "synthetic-eyes":
        x, y = gaze.synthetic_eyes()
    elif source in IN_FOLDERS:
        place = _downloaded(str(source)) if folder is None else Path(folder).expanduser()
        read = {"cifar10": cifar.read, "mpiigaze": gaze.read}.get(str(source), idx.read_folder)
        x, y, test_rows = _joined(place, *read(place))
    elif path.is_dir() or cifar.locate(path):
        read = (
            cifar.read
            if cifar.locate(path)
            else gaze.read
            if gaze.locate(path)
            else idx.read_folder
        )
        x, y, test_rows = _joined(path, *read(path))
    elif not path.exists():
        raise FileNotFoundError(f"no such file; {unknown_name('data set', str(source), NAMES)}")
    elif path.suffix.lower() == ".npz":
        x, y, test_rows = _read_npz(path)
    elif is_table:
        if not target:
            raise ValueError(f"name the target column of {path} with target=")
        skipped = [ignore] if isinstance(ignore, str) else ignore
        x, y = tables.read_csv(
            path, target.strip(), skipped, as_classes, encoding, delimiter, decimal
        )
        if as_classes is None and y.dtype.kind == "f":
            _warn_if_codes(target, y)
    else:
        raise ValueError(f"cannot tell the format of {path}; save it as .csv or .npz")

    if as_classes is None:
        as_classes = y.dtype.kind != "f" and y.size == len(y)
    default = _MNIST_SCALE if source == "mnist" else "global" if x.ndim > 2 else "columns"
    return prepare(path.name, x, y, test_rows, as_classes, scale or default)


def _downloaded(name: str) -> Path:
    if name == "mpiigaze":
        raise ValueError(
            "MPIIGaze is not downloaded for you, since it has terms to accept. Fetch it from the "
            "Max Planck Institute for Informatics, and name its folder with --data, or folder= in "
            "Python"
        )
    return cifar.download() if name == "cifar10" else idx.download(name)


def _warn_if_codes(target: str, y: np.ndarray) -> None:
    values = np.unique(y)
    if 2 < len(values) <= min(20, len(y) / 4) and (values == values.round()).all():
        warnings.warn(
            f"{target!r} holds only {len(values)} whole numbers, and is read as a quantity; pass "
            "labels='classes' if they are class codes, or labels='numbers' to confirm",
            stacklevel=3,
        )


def _joined(
    place: Path, x: np.ndarray, y: np.ndarray, x_test: np.ndarray, y_test: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    shapes = [array.shape for array in (x, y, x_test, y_test)]
    rows, trailing = [shape[:1] for shape in shapes], [shape[1:] for shape in shapes]
    if rows[::2] != rows[1::2] or trailing[:2] != trailing[2:] or min(rows) < (1,):
        raise ValueError(
            f"{place}: the inputs and targets, training then test, do not match: {shapes}"
        )
    if y.dtype.kind != y_test.dtype.kind and {y.dtype.kind, y_test.dtype.kind} != {"i", "u"}:
        raise ValueError(f"{place}: y is {y.dtype} but y_test is {y_test.dtype}; save them alike")
    for name, array in (("x_test", x_test), ("y_test", y_test)):
        if array.dtype.kind == "f":
            as_rows(name, array)
    return np.concatenate([x, x_test]), np.concatenate([y, y_test]), len(y_test)


def _read_npz(path: Path) -> tuple[np.ndarray, np.ndarray, int | None]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size > MOST_NPZ_BYTES:
            raise OSError(f"{path} unpacks to {size:,} bytes, past the limit of {MOST_NPZ_BYTES:,}")
        with np.load(path, allow_pickle=False) as stored:
            present = stored.files
            keys = {key.lower().removesuffix("_train"): key for key in present}
            wanted = ("x", "y", "x_test", "y_test")
            arrays = {name: stored[keys[name]] for name in wanted if name in keys}
    except (zipfile.BadZipFile, EOFError, zlib.error):
        raise ValueError(f"{path} is truncated, or is not a .npz file; save it again") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}. Save plain arrays of numbers or strings") from None
    is_clear = len(keys) == len(present) and all(key in wanted for key in keys if "test" in key)
    if is_clear and tuple(arrays) == wanted:
        return _joined(path, *arrays.values())
    if (
        not is_clear
        or tuple(arrays) != wanted[:2]
        or not all(array.ndim for array in arrays.values())
    ):
        raise ValueError(
            f"{path} holds {sorted(present)}; it needs arrays x and y, or x_train, y_train, "
            "x_test and y_test"
        )
    return arrays["x"], arrays["y"], None
