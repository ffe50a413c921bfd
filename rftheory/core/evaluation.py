"""Evaluate a checked `Setting`: on the host in 64-bit chunks, or traceably."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.core import checks
from rftheory.core.batching import MOST_SMALL, Elementwise
from rftheory.core.comparison import Program
from rftheory.core.errors import unknown_name
from rftheory.core.model import COMPARISONS, Model, Setting
from rftheory.core.results import Floats


def checked_fields(model: Model, fields: str | Sequence[str]) -> tuple[str, ...]:
    names = [fields] if isinstance(fields, str) else fields
    if not isinstance(names, Sequence) or not names:
        raise ValueError(f"fields must list some of {', '.join(model.fields)}; got {fields!r:.80}")
    for name in (name for name in names if name not in model.fields):
        raise ValueError(unknown_name("field", name, model.fields))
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

    return Elementwise(function)


def _run(setting: Setting, fields: tuple[str, ...], slope_by: str | None = None) -> list[Floats]:
    model, inputs = setting.model, kernel_inputs(setting)
    compiled = _on_host(Program.of(model, fields, model.variant(setting)), (*inputs,), slope_by)
    constants = () if model.constants is None else (model.constants,)
    return compiled(list(inputs.values()), setting.shape, *constants)


def evaluate(
    setting: Setting, fields: Sequence[str], allows_nan: bool = False
) -> dict[str, Floats]:
    """These fields, as NumPy arrays of the setting's shape."""
    model = setting.model
    # Up to K = 2 the ensemble with one member fewer is the single model, which saves a root.
    is_step_known = "increment" in fields and bool(np.all(setting.arrays["k"] <= 2))
    wanted = {*fields, *(["chi"] if is_step_known else [])} - {"increment"}
    if wanted and setting.size <= MOST_SMALL:
        # For so few cells, more fields cost less than compiling another selection of them.
        wanted |= {*model.outputs, *(model.comparisons if compares([*wanted]) else ())}
    names = tuple(n for n in (*model.comparisons, *model.outputs) if n in wanted - {"increment"})
    found = dict(zip(names, _run(setting, names), strict=True)) if names else {}
    if "increment" in fields:
        step = found["chi"].copy() if is_step_known else _run(setting, ("increment",))[0]
        found["increment"] = step
    if any(name.endswith("_se") for name in fields):
        found |= {f"{name}_se": se for name, se in model.standard_errors(setting).items()}
    for name in () if allows_nan else fields:
        refuse_nan(setting, name, found[name])
    return {name: found[name] for name in fields}


def refuse_nan(setting: Setting, name: str, values: Floats, fix: str = "") -> None:
    # The least value is NaN if any is, and takes no array of flags to find.
    if not (np.isnan(values.min(initial=0)) if values.ndim else values != values):
        return
    cell = setting.rows(np.flatnonzero(np.isnan(values))[:1]).arrays
    where = ", ".join(f"{n}={cell[n].item():g}" for n in setting.model.parameters if n in cell)
    single = " or, for one member, at k=1" if name in COMPARISONS else ""
    raise ValueError(
        f"the model {setting.model.name!r} gives NaN for {name} at {where}{single}; "
        + (fix or "leave that point out, or make its kernel take the limit there")
    )


def objective_and_slope(setting: Setting, name: str) -> list[Floats]:
    """The objective, and |x| times its slope in the parameter x of this name."""
    model = setting.model
    return _run(setting, (model.objective,), model.parameters[name].instead_of or name)


@lru_cache(maxsize=256)
def _jitted(program: Program) -> Any:
    return jax.jit(program)


def trace(setting: Setting, fields: Sequence[str]) -> dict[str, Array]:
    """These fields as JAX arrays, for a setting whose values may be traced."""
    for name in (name for name in fields if name.endswith("_se")):
        raise ValueError(f"{name} cannot be traced; ask for it outside jit, vmap and grad")
    known = {name: array for name, array in setting.arrays.items() if not checks.is_traced(array)}
    replace(setting, arrays=known).reviewed(compares(fields))
    inputs = {name: jnp.asarray(v, jnp.float64) for name, v in kernel_inputs(setting).items()}
    shape = checks.broadcast_shape(inputs)
    found = _jitted(Program.of(setting.model, tuple(fields), {}))(
        {name: jnp.broadcast_to(array, shape) for name, array in inputs.items()},
        setting.model.constants,
    )
    return {name: found[name] for name in fields}
