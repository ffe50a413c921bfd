"""A model's fields at given arguments, as NumPy or as traceable JAX."""

from collections.abc import Sequence
from typing import Any

from jax import Array

from rftheory.core import evaluation
from rftheory.core.model import Model
from rftheory.core.results import Floats


def checked_model(model: Model) -> Model:
    if not isinstance(model, Model):
        raise ValueError(
            f"the first argument must be a rftheory.Model; got {model!r:.60}. A spectrum's is its "
            "`.model`, and the paper's is rftheory.GAUSSIAN"
        )
    return model


def _fields(model: Model, fields: Sequence[str] | None) -> tuple[str, ...]:
    own = tuple(checked_model(model).outputs)
    return own if fields is None else evaluation.checked_fields(model, fields)


def evaluate(
    model: Model, /, *, fields: Sequence[str] | None = None, **values: Any
) -> dict[str, Floats]:
    """The model's outputs, or the `fields` that are named. Arguments broadcast as in NumPy.

    K defaults to 1, or to 2 if a field such as "chi" compares it with one model.
    """
    names = _fields(model, fields)
    compares = evaluation.compares(names)
    return evaluation.evaluate(model.bind(values, compares=compares).reviewed(compares), names)


def kernel(
    model: Model, /, *, fields: Sequence[str] | None = None, **values: Any
) -> dict[str, Array]:
    """`evaluate` for use under `jit`, `vmap` and `grad`. It needs 64-bit JAX.

    Traced values are not checked.
    """
    names = _fields(model, fields)
    setting = model.bind(values, compares=evaluation.compares(names), is_traceable=True)
    return evaluation.trace(setting, names)
