"""`load_data`: one entry for every kind of source."""

import dataclasses
import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rftheory.core.errors import unknown_name
from rftheory.core.spelling import argument
from rftheory.data import cifar, gaze, idx, npz
from rftheory.data.dataset import Data, as_rows
from rftheory.data.examples import Examples, has_two_values
from rftheory.data.options import Listed, TableOptions

if TYPE_CHECKING:
    import pandas as pd

    from rftheory.data.delimited import Table
    from rftheory.data.tables import TableExamples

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
    keep: Sequence[str] | bool = (),
    categories: Sequence[str] = (),
    na_values: Listed | Mapping[str, Listed] | None = None,
    day_first: bool | None = None,
    keep_totals: bool = False,
    keep_copies: bool = False,
    encoding: str = "utf-8-sig",
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Data:
    """Read a data set, encode and standardise its inputs, and one-hot encode class labels.

    Args:
        source: A table: a DataFrame, or a CSV (perhaps packed), Parquet, Feather or .xlsx file.
            Or a .npz file. Or one of "digits", "diabetes", "breast-cancer", "wine", "mnist",
            "fashion-mnist", "cifar10", "mpiigaze" and "synthetic-eyes", or a folder or archive in
            the layout of one of the image sets.
        folder: Where a named image set lies. If None, MNIST's kind and CIFAR-10 are downloaded.
        target: The name of a table's target column.
        labels: "classes", "numbers", or "auto": text and any target with two values are classes,
            and so are integers outside a table.
        scale: "columns", "global" (one mean and deviation) or "none". The default is "global" for
            images and "columns" otherwise. Only training rows set the scale.
        ignore: A table's columns to leave out.
        keep: Columns to use though they number the rows, or True for all of them.
        categories: Columns of codes, such as 1, 2 and 3, that are categories and not quantities.
        na_values: Further cells that mean a missing value, or a dict of them by column. A list
            that includes "" replaces the usual ones, so [""] keeps a class called NA.
        day_first: Whether 01/02/2020 is in February; by default whichever the column shows.
        keep_totals: Whether to keep rows that add up others.
        keep_copies: Whether to keep copies of a whole row that chance cannot explain.
        encoding: A CSV file's text encoding.
        delimiter: A CSV file's separator; by default whichever of , ; tab | and space fits.
        decimal: A CSV file's decimal mark; by default the one that its numbers show.
        header: False if the first row is data. The columns are then called 1, 2, 3 and so on.
        sheet: The sheet of an .xlsx workbook; by default the first.
    """
    return read(**locals()).prepared()


DEFAULTS = {name: entry.default for name, entry in inspect.signature(load_data).parameters.items()}
_OF_FILES = ("encoding", "header", "delimiter", "decimal", "sheet")
_OF_TABLES = [field.name for field in dataclasses.fields(TableOptions)]


def read(source: Any, **options: Any) -> Examples:
    """The rows as they came. The `options` are those of `load_data`."""
    for name in options.keys() - DEFAULTS.keys():
        raise ValueError(unknown_name("argument", name, DEFAULTS))
    given = DEFAULTS | options
    folder, scale = given["folder"], given["scale"]
    if given["labels"] not in _LABELS:
        raise ValueError(unknown_name("labels", given["labels"], _LABELS))
    is_frame, as_classes = hasattr(source, "columns"), _LABELS[given["labels"]]
    if not (is_frame or isinstance(source, str | os.PathLike)):
        raise ValueError(
            "source must be a name, a path or a pandas DataFrame; for arrays, use rftheory.Data"
        )
    if folder is not None and (is_frame or source not in IN_FOLDERS):
        raise ValueError(f"folder applies only to {', '.join(IN_FOLDERS)}; leave it out")
    if is_table(source):
        from rftheory.data import tables

        table, name, said = _table(source, given, bool(as_classes))
        return tables.as_examples(table, name, said, as_classes, scale or "columns")
    path = Path(source).expanduser()
    if source not in NAMES and not path.exists():
        raise FileNotFoundError(f"no such file; {unknown_name('data set', str(source), NAMES)}")
    for name in (*_OF_TABLES, *_OF_FILES[1:]):
        if given[name] not in (DEFAULTS[name], []) and name != "keep_copies":
            raise ValueError(f"{argument(name)} and its like apply only to tables; leave it out")

    test_rows = None
    if source == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        x, y = digits.images, digits.target
    elif source == "synthetic-eyes":
        x, y = gaze.synthetic_eyes()
    elif source in IN_FOLDERS:
        place = _downloaded(str(source)) if folder is None else Path(folder).expanduser()
        reader = {"cifar10": cifar.read, "mpiigaze": gaze.read}.get(str(source), idx.read_folder)
        x, y, test_rows = _joined(place, *reader(place))
    elif path.is_dir() or cifar.locate(path):
        reader = (
            cifar.read
            if cifar.locate(path)
            else gaze.read
            if gaze.locate(path)
            else idx.read_folder
        )
        x, y, test_rows = _joined(path, *reader(path))
    else:
        x, y, test_rows = _read_npz(path)

    if as_classes is None:
        as_classes = (y.dtype.kind != "f" and y.size == len(y)) or has_two_values(y)
    default = _MNIST_SCALE if source == "mnist" else "global" if x.ndim > 2 else "columns"
    return Examples(path.name, x, y, as_classes, scale or default, test_rows)


def read_test_rows(source: Any, like: "TableExamples", **options: Any) -> "TableExamples":
    """A second table, whose columns are read as those of the first were."""
    from rftheory.data import tables

    if not is_table(source):
        raise ValueError(f"test must be a table's path or a DataFrame; got {source!r:.200}")
    given = DEFAULTS | options | {"target": like.target}
    table, _, said = _table(source, given, like.targets.dtype.kind == "O")
    return tables.as_test_rows(table, said, like)


def is_table(source: Any) -> bool:
    if not isinstance(source, str | os.PathLike):
        return hasattr(source, "columns")
    path = Path(source).expanduser()
    if source in NAMES or path.suffix.lower() == ".npz":
        return source in _TABLES
    if path.is_dir():
        return any(any(path.glob(f"{'*=*/' * depth}*.parquet")) for depth in range(5))
    return path.is_file() and not cifar.locate(path)


def _table(
    source: Any, given: dict[str, Any], spells_target: bool
) -> tuple["Table", str, TableOptions]:
    """The table, its name and what was said of it. Only those who read one import pandas."""
    import pandas as pd

    from rftheory.data import table_files
    from rftheory.data.delimited import Table

    name = origin = "the DataFrame"
    if not hasattr(source, "columns"):
        name, origin = Path(source).name, str(Path(source).expanduser())
        if source in _TABLES:
            source, given = _embedded(name), given | {"target": given["target"] or _TABLES[name]}
    said = TableOptions.of(origin, **{key: given[key] for key in _OF_TABLES})
    if isinstance(source, pd.DataFrame):
        return Table(origin, source, decimal=given["decimal"] or "."), name, said
    if hasattr(source, "columns"):
        raise ValueError("the table must be a pandas DataFrame; convert it with .to_pandas()")
    table = table_files.read(
        Path(origin), **{key: given[key] for key in _OF_FILES}, unused=said.ignore,
        as_text=[*said.categories, *[said.target] * spells_target],
        keeps_words=not all(markers.has_usual for markers in said.na_values.values()),
    )  # fmt: skip
    return table, name, said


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
