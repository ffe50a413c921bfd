"""Check arguments, and refuse bad ones by name."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from rftheory.core import domains
from rftheory.core.domains import Domain
from rftheory.core.parameters import PARAMETERS, Choice, Chosen
from rftheory.core.results import Floats
from rftheory.core.text import exact

MAX_CELLS = 50_000_000
"""The most cells in one call. A phase map of this size takes 4.4 GB."""
MOST_SIZE = 10**9


def is_traced(values: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def require_x64() -> None:
    if jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        raise RuntimeError(
            "rftheory's kernels need 64-bit JAX. Put `with jax.enable_x64(True):` around your "
            "outermost jit, vmap or grad call, or call rftheory.risk, which does so itself"
        )


def as_array(name: str, value: ArrayLike | None) -> np.ndarray:
    """An argument as a real array, without copying it."""
    if type(value) in (float, np.ndarray) and (plain := np.asarray(value)).dtype == np.float64:
        return plain
    if isinstance(value, jax.core.Tracer):
        raise ValueError(f"{name} is traced by JAX; under jit, vmap or grad use rftheory.kernels")
    if value is None:
        raise ValueError(f"{name} is missing; pass a number or an array")
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    try:
        array = np.asarray(value)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError, OverflowError):
        array = None
    is_flag = name in PARAMETERS and PARAMETERS[name].domain is domains.FLAG
    if array is None or array.dtype.kind not in ("fiub" if is_flag else "fiu"):
        kind = "True, False" if is_flag else "a real number"
        raise ValueError(f"{name} must be {kind} or an array of them; got {value!r:.80}")
    return array


def checked(name: str, value: ArrayLike | None, domain: Domain | None = None) -> Floats:
    """An argument as float64, within `domain`: by default, that of the parameter of its name."""
    array = as_array(name, value).astype(np.float64, copy=False)
    domain = domain or PARAMETERS[name].domain
    # Python floats compare many times faster than 0-d arrays, which matters for scalar calls.
    values: Any = array.item() if array.ndim == 0 else array
    every = bool if array.ndim == 0 else np.all
    is_valid = domain.has_meaning(values)
    if domain.is_whole:
        is_valid = is_valid & (values == np.floor(values))
    if not every(is_valid):
        raise domain.refusal(name, array[np.logical_not(is_valid)].flat[0])
    sizes = abs(values) if domain.allows_negative else values
    in_range = (sizes >= domain.smallest) & (sizes <= domain.largest)
    in_range = in_range | (values == 0) | (values == math.inf)
    if not every(in_range):
        raise ValueError(
            f"{name}={exact(array[np.logical_not(in_range)].flat[0])} is outside "
            f"{exact(domain.smallest)} … {exact(domain.largest)}, the range that is computed "
            f"accurately; {domain.if_extreme or 'choose a value inside it'}"
        )
    return array


def scalar(name: str, value: object, domain: Domain | None = None) -> float:
    array = checked(name, value, domain)  # type: ignore[arg-type]
    if array.ndim:
        raise ValueError(f"{name} must be one number; got shape {array.shape}")
    return float(array)


def positive(name: str, value: object) -> float:
    return scalar(name, value, domains.POSITIVE)


def nonnegative(name: str, value: object) -> float:
    return scalar(name, value, domains.NONNEGATIVE)


def check_rising(low_name: str, low: Any, high_name: str, high: Any) -> None:
    low, high = np.broadcast_arrays(low, high)
    if (is_wrong := low >= high).any():
        raise ValueError(
            f"{low_name} must be below {high_name}; got {exact(low[is_wrong].flat[0])} and "
            f"{exact(high[is_wrong].flat[0])}"
        )


def broadcast_shape(arrays: Mapping[str, np.ndarray | jax.Array]) -> tuple[int, ...]:
    """The common shape, refused if it does not exist or has too many cells."""
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    try:
        shape = np.broadcast_shapes(*shapes.values()) if shapes else ()
    except ValueError:
        listed = ", ".join(f"{name} has shape {shape}" for name, shape in shapes.items())
        raise ValueError(
            f"the arguments do not broadcast: {listed}. For a grid, add axes or use phase_map"
        ) from None
    check_cells(shapes, math.prod(shape))
    return shape


def check_cells(names: Iterable[str], cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(
            f"{' × '.join(names)} gives {cells:,} cells, past the limit of {MAX_CELLS:,}; "
            "use fewer points, or compute it in parts"
        )


def check_labels(given: Mapping[str, Any]) -> None:
    """Arrays are paired by position, so those from xarray or pandas must be labelled alike."""
    seen: dict[int, tuple[str, Any, Any]] = {}
    for name, value in given.items():
        if hasattr(value, "dims"):
            axes = [(dim, getattr(value, "indexes", {}).get(dim)) for dim in value.dims]
        else:
            axes = [(None, index) for index in getattr(value, "axes", ())]
        for place, (dim, index) in enumerate(reversed(axes)):
            other, other_dim, other_index = seen.setdefault(place, (name, dim, index))
            is_renamed = None not in (dim, other_dim) and dim != other_dim
            if is_renamed or not (
                index is None or other_index is None or index.equals(other_index)
            ):
                raise ValueError(
                    f"{other} and {name} have different dimensions or labels, and would be paired "
                    "by position; pass them through xarray.broadcast first, or use phase_map"
                )


def checked_arrays(given: Mapping[str, Any], by_name: Mapping[str, Domain]) -> dict[str, Any]:
    """Each argument as float64. The size is refused before any large array is read."""
    check_labels(given)
    arrays = {name: as_array(name, value) for name, value in given.items()}
    broadcast_shape(arrays)
    return {name: checked(name, array, by_name[name]) for name, array in arrays.items()}


def traceable_arrays(given: Mapping[str, Any], by_name: Mapping[str, Domain]) -> dict[str, Any]:
    """`checked_arrays`, for the values that can be checked while JAX traces the others."""
    require_x64()
    check_labels(given)
    return {
        name: jax.numpy.asarray(value, np.float64)
        if is_traced(value)
        else checked(name, value, by_name[name])
        for name, value in given.items()
    }


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r:.80}")
    return bool(value)


def whole_number(name: str, value: object, most: int = MOST_SIZE, least: int = 1) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    number: Any = value if is_number else math.nan
    if not (least <= number <= most and number == int(number)):
        raise ValueError(
            f"{name} must be a whole number from {least} to {most:,}; got {value!r:.80}"
        )
    return int(number)


def one_of(given: Mapping[str, object], names: tuple[str, ...]) -> str:
    """Which of several ways to give one quantity was taken."""
    taken = [name for name in names if given.get(name) is not None]
    if len(taken) != 1:
        raise ValueError(f"give exactly one of {' and '.join(names)}")
    return taken[0]


SPLIT_AND_SUBSAMPLE = (
    "split_data gives each member its own N/K rows, and subsample draws rows at random; choose "
    "one of them"
)


def _resolve_split(value: object) -> Chosen:
    is_split = flag("split", value)
    return Chosen({"split": float(is_split)}, {"split": int(is_split)})


SPLIT = Choice(
    "split",
    True,
    "If true, each member has P/K features. If false, each has P, and K may be inf.",
    _resolve_split,
    text_help="Members have P/K features each, or with --no-split P each.",
)
