"""Check saved predictions and their targets, and bring them to one form."""

import hashlib
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from rftheory.analysis.pools.scores import Pool
from rftheory.core import checks
from rftheory.core.errors import unknown_name
from rftheory.core.results import Floats
from rftheory.core.spelling import argument
from rftheory.data.dataset import as_rows

KINDS = ("values", "probabilities", "logits")
MOST_MEMBERS, MOST_VALUES, FEWEST_ROWS = 500, 2 * 10**9, 4
# Probabilities that were saved in half precision add up to 1 only this well.
_ROUNDING = 0.02


def as_members(name: str, given: Any, rows: int) -> np.ndarray:
    """(member, row, output). The axis of a lone member or a lone output may be left out."""
    if np.ma.is_masked(given):
        raise ValueError(f"{name} has masked values; fill them in, or remove their rows")
    try:
        array = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"{name} is not one array. Give every member the same test rows, and convert a tensor "
            f"with .detach().cpu().numpy() ({error!s:.100})"
        ) from None
    if array.dtype.kind not in "fiub" or not 0 < array.size <= MOST_VALUES:
        raise ValueError(f"{name} must hold from 1 to {MOST_VALUES:,} numbers")
    shape = array.shape
    if shape == (rows, rows):
        raise ValueError(f"{name} is square, so give it all three axes: (member, row, output)")
    if array.ndim in (1, 2):
        array = array.reshape(1, rows, -1) if len(array) == rows else array[..., None]
    if array.ndim != 3 or array.shape[1] != rows:
        raise ValueError(
            f"{name} has the shape {shape}, but there are {rows:,} targets. It must be (member, "
            "row, output), with the same test rows in the same order"
        )
    if not np.isfinite(array).all():
        member, row, _ = np.argwhere(~np.isfinite(array))[0]
        raise ValueError(
            f"{name}: member {member} predicts NaN or inf on row {row}. It may have diverged; "
            "train it again, or leave it out"
        )
    return array


def as_probabilities(name: str, members: np.ndarray, kind: str, key: str = "kind") -> np.ndarray:
    """A lone output is the probability or the logit of the second of two classes."""
    values = members.astype(np.result_type(members.dtype, np.float32), copy=False)
    is_lone, sums = values.shape[2] == 1, values.sum(axis=2, keepdims=True)
    is_like = (values.min(axis=(1, 2)) >= 0) & (values.max(axis=(1, 2)) <= 1)
    is_like &= is_lone | (abs(sums - 1).max(axis=(1, 2)) < _ROUNDING)
    if kind == "logits":
        if is_like.any():
            raise ValueError(
                f"{name}: member {is_like.argmax()} already holds probabilities; pass "
                f"{argument(key, 'probabilities')}, and save every member in the same way"
            )
        return special.softmax(np.dstack([0 * values, values]) if is_lone else values, axis=2)
    if not is_like.all():
        raise ValueError(
            f"{name}: member {is_like.argmin()} does not hold probabilities, which lie between 0 "
            f"and 1 and add up to 1. For logits or log-probabilities, pass "
            f"{argument(key, 'logits')}; for a regression, {argument(key, 'values')}"
        )
    return np.dstack([1 - values, values]) if is_lone else values / sums


def _is_one_hot(targets: Floats) -> bool:
    is_binary = targets.shape[1] > 1 and np.isin(targets, (0, 1)).all()
    return bool(is_binary and (targets.sum(axis=1) == 1).all())


def _one_hot(targets: Floats, classes: int) -> Floats:
    if _is_one_hot(targets):
        return targets
    if targets.shape[1] > 1 or not np.isin(targets, np.arange(classes)).all():
        raise ValueError(
            f"the predictions have {classes} classes, so targets must be one-hot, or labels from 0 "
            f"to {classes - 1}; they run from {targets.min():g} to {targets.max():g}"
        )
    return 1.0 * (targets == np.arange(classes))


def _check_members(pools: Mapping[int, Pool], targets: Floats) -> None:
    seen: dict[bytes, str] = {}
    centred, unrelated = targets - targets.mean(axis=0), []
    for size, pool in pools.items():
        for number, member in enumerate(pool.predictions):
            name = f"member {number} of those with {size:,} parameters"
            digest = hashlib.sha256(member.astype(np.float32).tobytes()).digest()
            if seen.setdefault(digest, name) != name:
                raise ValueError(
                    f"{name} predicts exactly as {seen[digest]} does. Give each member once, and "
                    "train each with its own seed"
                )
            products = np.sum((member - member.mean(axis=0, dtype=np.float64)) * centred, axis=1)
            unrelated += [name] * bool(products.sum() <= 3 * np.sqrt(np.sum(products**2)))
    if unrelated:
        others = f", as are {len(unrelated) - 1} more" * (len(unrelated) > 1)
        warnings.warn(
            f"{unrelated[0]} is not clearly related to the targets{others}. Check that the rows "
            "are in the targets' order, which a shuffled loader would change",
            stacklevel=4,
        )


def checked_pools(
    predictions: Mapping[int, ArrayLike], targets: ArrayLike, kind: str | None
) -> dict[int, Pool]:
    """By rising parameter count."""
    if not isinstance(predictions, Mapping) or not predictions:
        raise ValueError(
            "predictions must map each parameter count to (member, row, output) values"
        )
    if kind is not None and kind not in KINDS:
        raise ValueError(unknown_name("kind", kind, KINDS))
    truth = as_rows("targets", targets).astype(np.float64)
    checks.whole_number("the number of targets", len(truth), least=FEWEST_ROWS)
    pools = {}
    for key, given in predictions.items():
        size = checks.whole_number("a parameter count", key, 10**15)
        members = as_members(name := f"the pool with {size:,} parameters", given, len(truth))
        checks.whole_number(f"the number of members in {name}", len(members), MOST_MEMBERS)
        if kind is None:
            has_labels = truth.shape[1] == 1 < members.shape[2]
            kind = "probabilities" if has_labels or _is_one_hot(truth) else "values"
        if kind != "values":
            members = as_probabilities(name, members, kind)
            truth = _one_hot(truth, members.shape[2])
        if members.shape[2] != truth.shape[1]:
            raise ValueError(
                f"{name} has {members.shape[2]} outputs, but the targets have {truth.shape[1]}"
            )
        pools[size] = Pool(members, truth, "numbers" if kind == "values" else "classes")
    _check_members(pools, truth)
    return dict(sorted(pools.items()))
