"""Turn lists of members into the arguments of a mixture's model, for any spectrum."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from rftheory.core import checks, domains
from rftheory.core.model import Model
from rftheory.core.parameters import Parameter
from rftheory.core.results import Mixture

_ROUNDING = 1e-9


def declared(entries: Sequence[Any]) -> list[Any]:
    """A model's arguments, as a mixture's help describes them."""
    own = {
        "p_over_n": "Each member's own width over the number of samples N.",
        "p_over_d": "Each member's own width over D, instead of `p_over_n`.",
        "width": "Each member's own number of features.",
        "weights": 'They sum to one, and are equal by default. "optimal" finds the best ones.',
    }
    kept = [entry for entry in entries if entry.name not in own]
    return [*(Parameter(name, description=text) for name, text in own.items()), *kept]


def is_optimal(weights: Any) -> bool:
    if isinstance(weights, str) and weights != "optimal":
        raise ValueError(
            f'weights must be a list that sums to 1, or "optimal"; got {weights!r:.80}'
        )
    return isinstance(weights, str)


def mixed(
    ask: Callable[..., Mapping[str, Any]],
    model_of: Callable[[int, bool], Model],
    listed: Mapping[str, Any],
    weights: Any,
    shared: Mapping[str, Any],
) -> Mixture[Any]:
    """`listed` has the budgets and ridges. `ask` is `analysis.evaluate` or `analysis.kernel`."""
    shared = dict(shared)
    listed = {**listed, **({"time": shared.pop("time")} if "time" in shared else {})}
    checks.check_labels({**listed, "weights": weights})
    members_last = next((value for value in listed.values() if hasattr(value, "dims")), None)
    if members_last is not None and members_last.ndim:
        checks.check_labels({"the members": members_last[..., 0], **shared})
    arrays = {name: _checked(name, value) for name, value in listed.items()}
    if weights is not None and not is_optimal(weights):
        arrays["weights"] = _checked("weights", weights, domains.REAL)
    lengths = {name: array.shape[-1] for name, array in arrays.items() if array.ndim}
    members = max(lengths.values(), default=0)
    # A last axis of length one broadcasts, except that each member needs a weight of its own.
    if not members or any(
        n != members and (n, name == "weights") != (1, False) for name, n in lengths.items()
    ):
        counts = ", ".join(f"{name} lists {n}" for name, n in lengths.items())
        raise ValueError(
            f"the last axis of {' and '.join(arrays)} lists the members, but "
            f"{counts or 'none is a list'}; give one value for each member"
        )
    if isinstance(given := arrays.get("weights"), np.ndarray):
        totals = np.atleast_1d(given).sum(axis=-1, keepdims=True)
        for total in totals[abs(totals - 1) > _ROUNDING][:1] if given.ndim else [None]:
            found = "one number is given" if total is None else f"they sum to {total:.12g}"
            raise ValueError(
                f"weights must list the members and sum to 1, but {found}. To shrink the average, "
                "add a member with ridge=inf"
            )
    model = model_of(members, is_optimal(weights))
    each = {
        f"{name.removesuffix('s')}_{index + 1}": array[..., index % lengths[name]]
        if array.ndim
        else array
        for name, array in arrays.items()
        for index in range(members)
    }
    return Mixture(**ask(model, **each, **shared))


def _checked(name: str, value: Any, domain: domains.Domain | None = None) -> Any:
    return jnp.asarray(value) if checks.is_traced(value) else checks.checked(name, value, domain)
