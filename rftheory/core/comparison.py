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
    gain_and_cost: GainAndCost | None
    objective: str
    fields: tuple[str, ...]
    variant: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, model: Model, fields: tuple[str, ...], variant: Mapping[str, Any]) -> "Program":
        return cls(model.kernel, model.gain_and_cost, model.objective, fields, (*variant.items(),))

    def __call__(self, inputs: Mapping[str, Array], constants: Any = None) -> dict[str, Array]:
        """`inputs` have one shape. The compiler drops whatever the fields do not need."""
        fixed = dict(self.variant) | ({} if constants is None else {"constants": constants})

        def computed(**changes: Array) -> dict[str, Any]:
            found = self.kernel(**{**inputs, **changes}, **fixed)
            if not isinstance(found, Mapping):
                raise ValueError(f"the kernel must return a dict of outputs; got {found!r:.80}")
            for name in {self.objective, *self.fields} - found.keys() - {*COMPARISONS}:
                raise ValueError(f"the kernel returned no {name!r}; add it to the kernel's dict")
            return dict(found)

        many = computed()
        found = dict(many)
        if not {*COMPARISONS}.isdisjoint(self.fields):
            k = inputs["k"]
            found |= self._contrast(computed(k=jnp.ones_like(k)), many, k == 1)
            if "increment" in self.fields:
                fewer = jnp.maximum(k - 1, 1)
                found["increment"] = self._contrast(computed(k=fewer), many, k == fewer)["chi"]
        shape = next(iter(inputs.values())).shape
        return {name: _as_field(name, found[name], shape) for name in self.fields}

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


def _as_field(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    if jnp.iscomplexobj(value) or jnp.shape(value) not in ((), shape):
        raise ValueError(
            f"the kernel's {name!r} must be real, with one value for each cell of its arguments"
        )
    return jnp.broadcast_to(jnp.asarray(value, jnp.float64), shape)
