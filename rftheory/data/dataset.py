"""A data set as the simulators take it, and the steps that bring raw arrays to that form."""

import hashlib
import textwrap
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core.errors import unknown_name
from rftheory.core.spelling import argument
from rftheory.core.text import printable, wrapped
from rftheory.data import cells

HELD_OUT = 0.2
MOST_CLASSES = 1000
MOST_ONE_HOT_VALUES, _VALUES_AT_ONCE = 500_000_000, 2**22
SCALINGS = ("columns", "global", "none")


@dataclass(frozen=True, eq=False)
class Data:
    """Training and test rows, used as given. Inputs are (rows, D) and targets (rows, outputs)."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    name: str = "arrays"
    preparation: str = "used as given"
    classes: tuple[str, ...] = field(default=(), repr=False)
    image_shape: tuple[int, ...] = field(default=(), repr=False)
    """(height, width, channels), if the rows are images. Taken from `x` if that has such axes."""
    scaling: tuple[Any, Any] = field(default=(0.0, 1.0), repr=False)
    """The mean that was taken off the inputs, and the deviation that they were divided by."""
    columns: Mapping[str, str] = field(default_factory=dict, repr=False)
    """For a table, what was done to each of its input columns."""
    dropped_rows: int = field(default=0, repr=False)
    encoder: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", printable(str(self.name)))
        object.__setattr__(self, "image_shape", tuple(self.image_shape) or _image_shape(self.x))
        for name in ("x", "y"):
            object.__setattr__(self, f"{name}_test", _in_order(name, self))
        for name in ("x", "y", "x_test", "y_test"):
            object.__setattr__(self, name, as_rows(name, getattr(self, name)))
        for first, second, axis, what in (
            ("x", "y", 0, "rows"), ("x_test", "y_test", 0, "rows"),
            ("x", "x_test", 1, "columns"), ("y", "y_test", 1, "columns"),
        ):  # fmt: skip
            sizes = [getattr(self, name).shape[axis] for name in (first, second)]
            if sizes[0] != sizes[1]:
                raise ValueError(f"{first} has {sizes[0]} {what} but {second} has {sizes[1]}")

    def __repr__(self) -> str:
        alike: dict[str, list[str]] = {}
        for column, note in self.columns.items():
            alike.setdefault(note, []).append(column)
        lines = []
        for note, names in alike.items():
            others = f" and {len(names) - 12:,} more" * (len(names) > 12)
            lines.append(wrapped(f"{', '.join(names[:12])}{others}: {note}"))
        heading = (
            f"{self.name}: {len(self.x):,} training and {len(self.x_test):,} test rows, "
            f"D = {self.x.shape[1]}, {self.y.shape[1]} outputs; {self.preparation}"
        )
        return printable(heading) + "".join(f"\n{textwrap.indent(line, '  ')}" for line in lines)

    def encode(self, rows: Any) -> np.ndarray:
        """New rows of a table, as a DataFrame, encoded and scaled as the training rows were."""
        raw = as_rows("rows", rows) if self.encoder is None else self.encoder(rows)
        return self.standardised(raw)

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the targets of the training and the test rows together."""
        return np.vstack([self.x, self.x_test]), np.vstack([self.y, self.y_test])

    @cached_property
    def is_classification(self) -> bool:
        """Whether the targets are one-hot."""
        return self.y.shape[1] > 1 and all(
            ((y == 0) | (y == 1)).all() and (y.sum(axis=1) == 1).all()
            for y in (self.y, self.y_test)
        )

    def description(self) -> dict[str, str]:
        """What a result records of its data."""
        return {"data": self.name, "preparation": self.preparation, "data_digest": self.digest}

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        """Further rows, scaled as these were."""
        return (raw - self.scaling[0]) / self.scaling[1]

    def unstandardised(self, rows: np.ndarray) -> np.ndarray:
        return rows * self.scaling[1] + self.scaling[0]

    @cached_property
    def digest(self) -> str:
        """Identifies the numbers, wherever their file lies."""
        digest = hashlib.sha256()
        for array in (self.x, self.y, self.x_test, self.y_test):
            digest.update(f"{array.shape}{array.dtype}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]


def _in_order(name: str, data: Data) -> Any:
    """The test rows, with the training rows' order of columns if both are DataFrames."""
    train, test = getattr(data, name), getattr(data, f"{name}_test")
    names = [list(getattr(frame, "columns", ())) for frame in (train, test)]
    if not all(names) or names[0] == names[1]:
        return test
    if set(names[0]) != set(names[1]) or len(set(names[0])) < len(names[0]):
        raise ValueError(
            f"{name} has the columns {names[0]!s:.200}, but {name}_test has {names[1]!s:.200}; "
            "give them the same names"
        )
    return test[names[0]]


def _as_array(name: str, values: Any) -> np.ndarray:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in, or remove their rows")
    if not hasattr(values, "iloc"):
        return np.asarray(values)
    frame = values.to_frame() if values.ndim == 1 else values
    if others := [column for column, dtype in frame.dtypes.items() if dtype.kind not in "fiub"]:
        raise ValueError(
            f"{name} must be numbers, and its columns {others!s:.200} are not; "
            "rftheory.load_data(frame, target=…) encodes them"
        )
    array = np.asarray(frame)
    # Nullable columns, and booleans beside numbers, would come out as objects.
    return frame.to_numpy(np.float64, na_value=np.nan) if array.dtype.kind == "O" else array


def _image_shape(x: ArrayLike) -> tuple[int, ...]:
    shape = np.shape(x)[1:]
    return {2: (*shape, 1), 3: shape}.get(len(shape), ())


def as_rows(name: str, values: ArrayLike) -> np.ndarray:
    """A finite floating-point matrix with one row for each sample; images are flattened."""
    array = _as_array(name, values)
    if array.dtype.kind not in "fiub" or array.ndim == 0 or array.size == 0:
        raise ValueError(
            f"{name} must be a non-empty array of numbers; got {array.dtype} {array.shape}"
        )
    # Bytes fit float32 exactly, which halves the memory of an image set.
    array = array.reshape(len(array), -1).astype(
        np.result_type(array.dtype, np.float32), copy=False
    )
    if not np.isfinite([array.min(), array.max()]).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(
            f"{name}[{row}, {column}] is {array[row, column]}; fill or remove the missing values"
        )
    return array


def one_hot(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    classes, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    for label in classes[: MOST_CLASSES + 1]:
        if cells.is_missing(str(label)):
            raise ValueError(f"a label is missing ({str(label)!r}); fill it in or remove its row")
    if not 2 <= len(classes) <= min(MOST_CLASSES, 0.7 * len(labels)):
        raise ValueError(
            f"the target has {len(classes):,} distinct labels in {len(labels):,} rows, and classes "
            f"need 2 to {MOST_CLASSES:,} that repeat; check the target, or pass "
            f"{argument('labels', 'numbers')}"
        )
    if len(labels) * len(classes) > MOST_ONE_HOT_VALUES:
        raise ValueError(
            f"{len(labels):,} rows of {len(classes):,} classes are past the limit of "
            f"{MOST_ONE_HOT_VALUES:,} one-hot values; keep fewer rows"
        )
    if counts.min() == 1:
        rare = str(classes[counts.argmin()])
        warnings.warn(
            f"the label {rare!r:.60} occurs only once; is it a slip, or cut short?", stacklevel=4
        )
    return np.eye(len(classes), dtype=np.float32)[index.ravel()], tuple(map(str, classes))


def held_out_order(name: str, rows: int) -> tuple[np.ndarray, int]:
    """A fixed shuffle, and how many of its last rows are the test set."""
    if rows < 5:
        raise ValueError(f"{name} has {rows} rows; at least 5 are needed to hold some out")
    return np.random.default_rng(0).permutation(rows), int(HELD_OUT * rows)


def prepare(
    name: str, x: ArrayLike, y: np.ndarray, test_rows: int | None, as_classes: bool,
    scale: str | tuple[float, float], is_indicator: Any = False,
) -> Data:  # fmt: skip
    """Encode, split and standardise. The last `test_rows` are the test set, if there is one.

    A column that `is_indicator` is not scaled up, or a rare category would dwarf the other inputs.
    """
    raw = np.asarray(x)
    if y.dtype.kind not in "USO":
        as_rows("y", y)
    if len(raw) != len(y):
        raise ValueError(f"{name} has {len(raw):,} inputs but {len(y):,} targets")
    if as_classes and y.size != len(y):
        raise ValueError(f"{name} has {y.size // len(y)} target columns, and class labels need one")
    if raw.dtype.kind not in "iub" or not raw.size:
        as_rows("x", raw)
    targets, classes = one_hot(y) if as_classes else (y, ())
    notes = [f"{len(classes)} classes, one-hot" if as_classes else "numeric target, unscaled"]
    if test_rows is None:
        order, test_rows = held_out_order(name, len(y))
        raw, targets = raw.take(order, axis=0), targets[order]
        notes.append(f"a fixed random {HELD_OUT:.0%} held out")
    inputs = as_rows("x", raw)
    # The scale is applied in place, which must not reach the caller's array.
    inputs = inputs.copy(order="K") if np.may_share_memory(inputs, x) else inputs
    note, scaling = _standardise(inputs, inputs[:-test_rows], scale, is_indicator)
    train, test = slice(-test_rows), slice(-test_rows, None)
    preparation = "; ".join([note, *notes])
    return Data(
        inputs[train], targets[train], inputs[test], targets[test], name, preparation, classes,
        _image_shape(x), scaling,
    )  # fmt: skip


def _deviation(train: np.ndarray, mean: np.ndarray, axis: int | None) -> np.ndarray:
    """Images go a block at a time, since all their deviations would take twice their memory."""
    if train.dtype == np.float64:
        return train.std(axis)
    blocks = np.array_split(train, 1 + train.size // _VALUES_AT_ONCE)
    squares = sum(np.sum(np.subtract(b, mean, dtype=np.float64) ** 2, axis) for b in blocks)
    return np.sqrt(squares / (train.size // mean.size))


def _standardise(
    inputs: np.ndarray, train: np.ndarray, scale: str | tuple[float, float], is_indicator: Any
) -> tuple[str, tuple[Any, Any]]:
    if scale == "none":
        return "inputs unscaled", (0.0, 1.0)
    if isinstance(scale, tuple):
        mean, spread = map(np.asarray, scale)
    elif scale in SCALINGS:
        axis = 0 if scale == "columns" else None
        mean = np.asarray(train.mean(axis, dtype=np.float64))
        # Rounding leaves a constant column a tiny spread, which must not be blown up to one.
        spread = np.where(np.ptp(train, axis) > 0, _deviation(train, mean, axis), 1.0)
        spread = np.where(is_indicator, 1.0, spread) if scale == "columns" else spread
    else:
        raise ValueError(unknown_name("scale", scale, SCALINGS))
    inputs -= mean.astype(inputs.dtype)
    inputs /= spread.astype(inputs.dtype)
    if scale != "columns":
        return f"inputs standardised with mean {mean:.4g} and deviation {spread:.4g}", (
            mean,
            spread,
        )
    indicators = ", and indicators only centred" if np.any(is_indicator) else ""
    return f"each input column standardised{indicators}", (mean, spread)
