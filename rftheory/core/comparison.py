"""Compare K members with fewer, for any model's kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from rftheory.core.model import COMPARISONS, GainAndCost, Kernel, Model


def fall(before: Any, after: Any) -> Any:
    """before − after. If both diverge as λ → 0, the one with fewer members does so faster."""
    arrays = before.__array_namespace__()
    return before - arrays.where(arrays.isinf(before), 0.0, after)


def zero_where(is_zero: Array, value: Array) -> Array:
    """Exactly zero there, while keeping the slope at which the value leaves zero."""
    finite = jnp.where(jnp.isinf(value), 0.0, value)
    return jnp.where(is_zero, finite - lax.stop_gradient(finite), value)


@dataclass(frozen=True)
class Program:
    """The traceable function for some of a model's fields. Equal programs compile once."""

    kernel: Kernel
    single: Kernel | None
    gain_and_cost: GainAndCost | None
    objective: str
    fields: tuple[str, ...]
    variant: tuple[tuple[str, Any], ...]
    neutral: tuple[tuple[str, float], ...]
    omits_neutral: bool
    axes: tuple[int, ...]
    """How many last axes of its own each field has."""
    cell_cost: int
    along: str | None

    @classmethod
    def of(cls, model: Model, fields: tuple[str, ...], variant: Mapping[str, Any]) -> "Program":
        declared = model.outputs | model.extras
        axes = tuple([len(declared[n].axes) if n in declared else 0 for n in fields])
        return cls(
            model.kernel, model.single, model.gain_and_cost, model.objective, fields,
            (*variant.items(),), (*model.design.items(),),
            model.omits_neutral, axes, model.cell_cost, model.along,
        )  # fmt: skip

    def __call__(self, inputs: Mapping[str, Array], constants: Any = None) -> dict[str, Array]:
        """`inputs` have one shape. The compiler drops whatever the fields do not need."""
        fixed = dict(self.variant) | ({} if constants is None else {"constants": constants})
        like = next(iter(inputs.values()))

        def computed(kernel: Kernel, arguments: Mapping[str, Array]) -> dict[str, Any]:
            found = kernel(**arguments, **fixed)
            if not isinstance(found, Mapping):
                raise ValueError(f"the kernel must return a dict of outputs; got {found!r:.80}")
            for name in {self.objective, *self.fields} - found.keys() - {*COMPARISONS}:
                raise ValueError(f"the kernel returned no {name!r}; add it to the kernel's dict")
            return dict(found)

        many = computed(self.kernel, inputs)
        found = dict(many)
        if not {*COMPARISONS}.isdisjoint(self.fields):
            single, is_single = dict(inputs), jnp.full(like.shape, self.single is None)
            for name, value in (("k", 1.0), *self.neutral):
                if name in inputs:
                    single[name], is_single = (
                        jnp.full_like(like, value),
                        is_single & (inputs[name] == value),
                    )
                    if self.omits_neutral and name != "k":
                        del single[name]
            found |= self._contrast(computed(self.single or self.kernel, single), many, is_single)
            if "increment" in self.fields:
                fewer = jnp.maximum(inputs["k"] - 1, 1)
                before = computed(self.kernel, {**inputs, "k": fewer})
                found["increment"] = self._contrast(before, many, inputs["k"] == fewer)["chi"]
        named = zip(self.fields, self.axes, strict=True)
        return {name: _as_field(name, found[name], like.shape, axes) for name, axes in named}

    def _contrast(
        self, few: Mapping[str, Any], many: Mapping[str, Any], is_same: Array
    ) -> dict[str, Array]:
        if self.gain_and_cost is not None:
            gain, cost = self.gain_and_cost(few, many)
            gain = zero_where(is_same, gain)
            return {"chi": gain - cost, "ensemble_gain": gain, "shrinkage_cost": cost}

        def fall_in(name: str) -> Array:
            before, after = (jnp.asarray(side[name], jnp.float64) for side in (few, many))
            return zero_where(is_same, fall(before, after))

        found = {"chi": fall_in(self.objective)}
        if many.keys() >= {"bias", "variance"}:
            found |= {"ensemble_gain": fall_in("variance"), "shrinkage_cost": 0 - fall_in("bias")}
        return found


def _as_field(name: str, value: Any, shape: tuple[int, ...], axes: int) -> Array:
    shape += jnp.shape(value)[-axes:] if axes else ()
    if jnp.iscomplexobj(value) or jnp.shape(value) not in ((), shape):
        raise ValueError(
            f"the kernel's {name!r} must be real, with one value for each cell of its arguments"
        )
    return jnp.broadcast_to(jnp.asarray(value, jnp.float64), shape)
