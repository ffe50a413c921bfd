"""`load_data`: one entry for every kind of source."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rftheory.core.errors import unknown_name
from rftheory.core.spelling import argument
from rftheory.data import cifar, gaze, idx, npz
from rftheory.data.dataset import Data, as_rows, prepare

if TYPE_CHECKING:
    import pandas as pd

IN_FOLDERS = (*idx.ARCHIVES, "cifar10", "mpiigaze")
_TABLES = {"diabetes": "progression", "breast-cancer": "diagnosis", "wine": "cultivar"}
"""Those that come with scikit-learn, and what we call their targets."""
NAMES = ("digits", *_TABLES, *IN_FOLDERS, "synthetic-eyes")
_LABELS = {"auto": None, "classes": True, "numbers": False}
# The customary MNIST constants, 0.1307 and 0.3081, for pixels that run to 255.
_MNIST_SCALE = (0.1307 * 255, 0.3081 * 255)


def load_data(
    source: "str | os.PathLike[str] | pd.DataFrame" = "digits",
    *,
    folder: str | os.PathLike[str] | None = None,
    target: str | int | None = None,
    labels: str = "auto",
    scale: str | None = None,
    ignore: Sequence[str] = (),
    encoding: str = "utf-8-sig",
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Data:
    """Read a data set, encode and standardise its inputs, and one-hot encode class labels.

    Args:
        source: A table: a DataFrame, or a CSV (perhaps gzipped), Parquet or .xlsx file. Or a .npz
            file. Or one of "digits", "diabetes", "breast-cancer", "wine", "mnist",
            "fashion-mnist", "cifar10", "mpiigaze" and "synthetic-eyes", or a folder or archive in
            the layout of one of the image sets.
        folder: Where a named image set lies. If None, MNIST's kind and CIFAR-10 are downloaded.
        target: The name of a table's target column.
        labels: "classes", "numbers", or "auto": text in a table, and integers or text elsewhere,
            are classes.
        scale: "columns", "global" (one mean and deviation) or "none". The default is "global" for
            images and "columns" otherwise. Only training rows set the scale.
        ignore: A table's columns to leave out.
        encoding: A CSV file's text encoding.
        delimiter: A CSV file's separator; by default whichever of , ; tab | and space fits.
        decimal: A CSV file's decimal mark; by default the one that its numbers show.
        header: False if the first row is data. The columns are then called 1, 2, 3 and so on.
        sheet: The sheet of an .xlsx workbook; by default the first.
    """
    if labels not in _LABELS:
        raise ValueError(unknown_name("labels", labels, _LABELS))
    is_frame, as_classes = hasattr(source, "columns"), _LABELS[labels]
    if not (is_frame or isinstance(source, str | os.PathLike)):
        raise ValueError(
            "source must be a name, a path or a pandas DataFrame; for arrays, use rftheory.Data"
        )
    if folder is not None and (is_frame or source not in IN_FOLDERS):
        raise ValueError(f"folder applies only to {', '.join(IN_FOLDERS)}; leave it out")
    of_files = {"header": header, "delimiter": delimiter, "decimal": decimal, "sheet": sheet}
    if is_frame or source in _TABLES or _is_table_file(source):
        skipped = [ignore] if isinstance(ignore, str | int) else ignore
        return _table(
            source, target, [str(name).strip() for name in skipped], as_classes,
            scale or "columns", of_files | {"encoding": encoding},
        )  # fmt: skip
    path = Path(source).expanduser()
    if source not in NAMES and not path.exists():
        raise FileNotFoundError(f"no such file; {unknown_name('data set', str(source), NAMES)}")
    if ignore or any(value is not None for value in (target, *of_files.values())):
        raise ValueError(
            "target, ignore, delimiter, decimal, header and sheet apply only to tables"
        )

    test_rows = None
    if source == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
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
    else:
        x, y, test_rows = _read_npz(path)

    if as_classes is None:
        as_classes = y.dtype.kind != "f" and y.size == len(y)
    default = _MNIST_SCALE if source == "mnist" else "global" if x.ndim > 2 else "columns"
    return prepare(path.name, x, y, test_rows, as_classes, scale or default)


def _is_table_file(source: str | os.PathLike[str]) -> bool:
    path = Path(source).expanduser()
    is_other = source in NAMES or path.suffix.lower() == ".npz"
    return not is_other and path.is_file() and not cifar.locate(path)


def _table(
    source: Any, target: str | int | None, ignore: list[str], as_classes: bool | None, scale: str,
    of_files: dict[str, Any],
) -> Data:  # fmt: skip
    """pandas is imported only by those who read a table."""
    import pandas as pd

    from rftheory.data import table_files, tables
    from rftheory.data.delimited import Table

    name = origin = "the DataFrame"
    if not hasattr(source, "columns"):
        name, origin = Path(source).name, str(Path(source).expanduser())
        if source in _TABLES:
            source, target = _embedded(name), target or _TABLES[name]
    if target is None or target == "":
        raise ValueError(f"name the target column of {origin} with {argument('target')}")
    target = str(target).strip()
    if isinstance(source, pd.DataFrame):
        table = Table(source, decimal=of_files["decimal"] or ".")
    elif hasattr(source, "columns"):
        raise ValueError("the table must be a pandas DataFrame; convert it with .to_pandas()")
    else:
        spelled = [target] if as_classes else []
        table = table_files.read(Path(origin), **of_files, as_text=spelled, unused=ignore)
    return tables.as_data(table, origin, name, target, ignore, as_classes, scale)


def _embedded(name: str) -> "pd.DataFrame":
    from sklearn import datasets

    if name == "diabetes":
        frame = datasets.load_diabetes(as_frame=True, scaled=False).frame
    else:
        found = getattr(datasets, f"load_{name.replace('-', '_')}")(as_frame=True)
        frame = found.frame.assign(target=found.target_names[found.target])
    return frame.rename(columns={"target": _TABLES[name]})


def _downloaded(name: str) -> Path:
    if name == "mpiigaze":
        raise ValueError(
            "MPIIGaze is not downloaded for you, since it has terms to accept. Fetch it from the "
            "Max Planck Institute for Informatics, and name its folder with --data, or folder= in "
            "Python"
        )
    return cifar.download() if name == "cifar10" else idx.download(name)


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
    def plain(key: str) -> str:
        return key.lower().removesuffix("_train")

    wanted = ("x", "y", "x_test", "y_test")
    present: dict[str, Any] = npz.read(path, lambda key: plain(key) in wanted)
    keys = {plain(key): key for key in present}
    arrays = {name: present[keys[name]] for name in wanted if name in keys}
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
