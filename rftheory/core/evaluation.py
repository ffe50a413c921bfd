"""Evaluate a checked `Setting`: on the host in 64-bit chunks, or traceably."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.core import checks, limits, placement, rows
from rftheory.core.batching import LEAST_TILED, MOST_SMALL, Elementwise
from rftheory.core.comparison import Program
from rftheory.core.model import COMPARISONS, Model, Setting
from rftheory.core.results import Floats


def checked_fields(model: Model, fields: str | Sequence[str]) -> tuple[str, ...]:
    names = [fields] if isinstance(fields, str) else fields
    if not isinstance(names, Sequence) or not names:
        raise ValueError(f"fields must list some of {', '.join(model.fields)}; got {fields!r:.80}")
    known = (*model.fields, *model.extras)
    for name in (name for name in names if name not in known):
        raise ValueError(model.unknown("field", name, known))
    return tuple(dict.fromkeys(names))


def compares(fields: Sequence[str]) -> bool:
    """Whether any of these fields involves the single model."""
    return any(name.removesuffix("_se") in COMPARISONS for name in fields)


def kernel_inputs(setting: Setting) -> dict[str, Any]:
    """A parameter given in another way goes under the usual name, with a flag `is_<way>`."""
    inputs: dict[str, Any] = {}
    for name, parameter in setting.model.parameters.items():
        if name in setting.arrays:
            inputs[parameter.instead_of or name] = setting.arrays[name]
        if parameter.instead_of:
            inputs[f"is_{name}"] = np.float64(name in setting.arrays)
    return dict(sorted((inputs | setting.numbers).items()))


@lru_cache(maxsize=256)
def _on_host(program: Program, names: tuple[str, ...], slope_by: str | None) -> Elementwise:
    def function(*arguments: Any) -> list[Array]:
        inputs, constants = dict(zip(names, arguments, strict=False)), arguments[len(names) :]
        if slope_by is None:
            return list(program(inputs, *constants).values())

        def objective(value: Array) -> Array:
            return program(inputs | {slope_by: value}, *constants)[program.objective]

        return list(jax.jvp(objective, (inputs[slope_by],), (jnp.abs(inputs[slope_by]),)))

    if program.along is not None:
        return rows.RowWise(function, names.index(program.along))
    return Elementwise(function, program.cell_cost)


def _run(setting: Setting, fields: tuple[str, ...], slope_by: str | None = None) -> list[Floats]:
    model, inputs = setting.model, kernel_inputs(setting)
    if setting.size > MOST_SMALL:
        limits.check_time(setting.size, model.seconds(setting))
    if not setting.is_plain and setting.size < LEAST_TILED:
        # One program then serves every combination of a design's cheap keywords.
        cheap = {
            n: value for n, value in model.design.items() if not model.parameters[n].is_optional
        }
        inputs = dict(sorted((cheap | inputs).items()))
    program = Program.of(model, fields, model.variant(setting, fields, is_traced=False))
    compiled = _on_host(program, (*inputs,), slope_by)
    constants = () if model.constants is None else (model.constants,)
    return compiled(list(inputs.values()), setting.shape, *constants)


def evaluate(
    setting: Setting, fields: Sequence[str], allows_nan: bool = False
) -> dict[str, Floats]:
    """These fields, as NumPy arrays of the setting's shape."""
    model = setting.model
    # Up to K = 2 the ensemble with one member fewer is the single model, which saves a root.
    is_step_known = (
        "increment" in fields and setting.is_plain and bool(np.all(setting.arrays["k"] <= 2))
    )
    wanted = {*fields, *(["chi"] if is_step_known else [])} - {"increment"}
    if wanted and (setting.size <= MOST_SMALL or model.along):
        # For so few cells, more fields cost less than compiling another selection of them.
        wanted |= {*model.outputs, *(model.comparisons if compares([*wanted]) else ())}
        wanted |= set() if wanted.isdisjoint(model.extras) else {*model.extras}
    ordered = (*model.comparisons, *model.outputs, *model.extras)
    names = tuple(name for name in ordered if name in wanted - {"increment"})
    if not wanted.issubset(names):
        # An optional parameter can choose a model that lacks some of the first one's extras.
        checked_fields(model, fields)
    found = dict(zip(names, _run(setting, names), strict=True)) if names else {}
    if "increment" in fields:
        step = found["chi"].copy() if is_step_known else _run(setting, ("increment",))[0]
        found["increment"] = step
    if any(name.endswith("_se") for name in fields):
        found |= {f"{name}_se": se for name, se in model.standard_errors(setting).items()}
    for name in (name for name in fields if _has_nan(found[name])):
        found[name] = _with_limits(setting, name, found[name])
        if not allows_nan:
            refuse_nan(setting, name, found[name])
    return {name: found[name] for name in fields}


def _has_nan(values: Floats) -> bool:
    # The least value is NaN if any is, and takes no array of flags to find.
    return bool(np.isnan(values.min(initial=0)) if values.ndim else values != values)


def _nan_cells(setting: Setting, values: Floats) -> np.ndarray:
    return np.flatnonzero(np.isnan(values).reshape(setting.size, -1).any(axis=1))


def _with_limits(setting: Setting, name: str, values: Floats) -> Floats:
    cells, filled = _nan_cells(setting, values), np.array(values)
    if (values_there := setting.model.limits(setting.rows(cells), name)) is not None:
        filled.flat[cells] = values_there
    return filled[()]


def refuse_nan(setting: Setting, name: str, values: Floats, fix: str = "") -> None:
    if not _has_nan(values):
        return
    cell = setting.rows(_nan_cells(setting, values)[:1]).arrays
    where = ", ".join(f"{n}={cell[n].item():g}" for n in setting.model.parameters if n in cell)
    single = " or, for one member, at k=1" if name in COMPARISONS else ""
    raise ValueError(
        f"the model {setting.model.name!r} gives NaN for {name} at {where}{single}; "
        + (fix or setting.model.if_nan)
    )


def objective_and_slope(setting: Setting, name: str) -> list[Floats]:
    """The objective, and |x| times its slope in the parameter x of this name."""
    model = setting.model
    heights, slopes = _run(setting, (model.objective,), model.parameters[name].instead_of or name)
    return [
        _with_limits(setting, model.objective, heights) if _has_nan(heights) else heights,
        slopes,
    ]


@lru_cache(maxsize=256)
def _jitted(program: Program) -> Any:
    def on_cells(inputs: dict[str, Array], constants: Any) -> dict[str, Array]:
        if program.along is not None:
            return rows.traced(program, inputs, program.along, constants)
        shape = checks.broadcast_shape(inputs)
        return program({n: jnp.broadcast_to(v, shape) for n, v in inputs.items()}, constants)

    return jax.jit(on_cells)


def trace(setting: Setting, fields: Sequence[str]) -> dict[str, Array]:
    """These fields as JAX arrays, for a setting whose values may be traced."""
    for name in (name for name in fields if name.endswith("_se")):
        raise ValueError(f"{name} cannot be traced; ask for it outside jit, vmap and grad")
    placement.claim()
    model = setting.model
    known = {name: array for name, array in setting.arrays.items() if not checks.is_traced(array)}
    checked_fields(model, fields)
    reviewed = replace(setting, arrays=known).reviewed(compares(fields))
    variant = model.variant(reviewed, fields, is_traced=True)
    inputs = {name: jnp.asarray(v, jnp.float64) for name, v in kernel_inputs(setting).items()}
    checks.broadcast_shape(inputs)
    found = _jitted(Program.of(model, tuple(fields), variant))(inputs, model.constants)
    return {name: found[name] for name in fields}
