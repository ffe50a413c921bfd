"""A data set as the simulators take it, and the steps that bring raw arrays to that form."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core.errors import unknown_name

HELD_OUT = 0.2
MOST_CLASSES = 1000
MISSING = {"", "na", "n/a", "nan", "null", "?", "#n/a", "#value!", "#ref!", "#div/0!", "#name?"}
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "image_shape", tuple(self.image_shape) or _image_shape(self.x))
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
        return (
            f"{self.name}: {len(self.x):,} training and {len(self.x_test):,} test rows, "
            f"D = {self.x.shape[1]}, {self.y.shape[1]} outputs; {self.preparation}"
        )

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


def _image_shape(x: ArrayLike) -> tuple[int, ...]:
    shape = np.shape(x)[1:]
    return {2: (*shape, 1), 3: shape}.get(len(shape), ())


def as_rows(name: str, values: ArrayLike) -> np.ndarray:
    """A finite floating-point matrix with one row for each sample; images are flattened."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiub" or array.ndim == 0 or array.size == 0:
        raise ValueError(
            f"{name} must be a non-empty array of numbers; got {array.dtype} {array.shape}"
        )
    # Bytes fit float32 exactly, which halves the memory of an image set.
    array = array.reshape(len(array), -1).astype(
        np.result_type(array.dtype, np.float32), copy=False
    )
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(
            f"{name}[{row}, {column}] is {array[row, column]}; fill or remove the missing values"
        )
    return array


def one_hot(labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    classes, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    for label in classes:
        if str(label).strip().lower() in MISSING:
            raise ValueError(f"a label is missing ({str(label)!r}); fill it in or remove its row")
    if not 2 <= len(classes) <= min(MOST_CLASSES, 0.7 * len(labels)):
        raise ValueError(
            f"the target has {len(classes):,} distinct labels in {len(labels):,} rows, and classes "
            f"need 2 to {MOST_CLASSES:,} that repeat; check the target, or pass labels='numbers'"
        )
    if counts.min() == 1:
        rare = str(classes[counts.argmin()])
        warnings.warn(
            f"the label {rare!r} occurs only once; is it a slip, or cut short?", stacklevel=4
        )
    return np.eye(len(classes), dtype=np.float32)[index.ravel()], tuple(map(str, classes))


def prepare(
    name: str, x: ArrayLike, y: np.ndarray, test_rows: int | None, as_classes: bool,
    scale: str | tuple[float, float],
) -> Data:  # fmt: skip
    """Encode, split and standardise. The last `test_rows` are the test set, if there is one."""
    inputs = as_rows("x", x)
    if y.dtype.kind not in "US":
        as_rows("y", y)
    if len(inputs) != len(y):
        raise ValueError(f"{name} has {len(inputs):,} inputs but {len(y):,} targets")
    if as_classes and y.size != len(y):
        raise ValueError(f"{name} has {y.size // len(y)} target columns, and class labels need one")
    targets, classes = one_hot(y) if as_classes else (y, ())
    notes = [f"{len(classes)} classes, one-hot" if as_classes else "numeric target, unscaled"]
    if test_rows is None:
        if len(y) < 5:
            raise ValueError(f"{name} has {len(y)} rows; at least 5 are needed to hold some out")
        order, test_rows = np.random.default_rng(0).permutation(len(y)), int(HELD_OUT * len(y))
        inputs, targets = inputs[order], targets[order]
        notes.append(f"a fixed random {HELD_OUT:.0%} held out")
    inputs, note, scaling = _standardise(inputs, inputs[:-test_rows], scale)
    train, test = slice(-test_rows), slice(-test_rows, None)
    preparation = "; ".join([note, *notes])
    return Data(
        inputs[train], targets[train], inputs[test], targets[test], name, preparation, classes,
        _image_shape(x), scaling,
    )  # fmt: skip


def _standardise(
    inputs: np.ndarray, train: np.ndarray, scale: str | tuple[float, float]
) -> tuple[np.ndarray, str, tuple[Any, Any]]:
    if scale == "none":
        return inputs, "inputs unscaled", (0.0, 1.0)
    if isinstance(scale, tuple):
        mean, spread = map(np.asarray, scale)
    elif scale in SCALINGS:
        axis = 0 if scale == "columns" else None
        mean = np.asarray(train.mean(axis, dtype=np.float64))
        # Rounding leaves a constant column a tiny spread, which must not be blown up to one.
        spread = np.where(np.ptp(train, axis) > 0, train.std(axis, dtype=np.float64), 1.0)
    else:
        raise ValueError(unknown_name("scale", scale, SCALINGS))
    scaled = inputs - mean.astype(inputs.dtype)
    scaled /= spread.astype(inputs.dtype)
    if scale == "columns":
        return scaled, "each input column standardised", (mean, spread)
    return (
        scaled,
        f"inputs standardised with mean {mean:.4g} and deviation {spread:.4g}",
        (mean, spread),
    )
