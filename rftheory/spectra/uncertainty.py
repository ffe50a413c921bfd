"""How much a data set's prediction would change with another draw of its rows."""

from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from rftheory.core.batching import Elementwise
from rftheory.core.evaluation import evaluate, kernel_inputs
from rftheory.core.model import Setting
from rftheory.core.parameters import ANOVA
from rftheory.core.results import Floats, Risk
from rftheory.solvers.engine import Fields, Kernel, Setup
from rftheory.solvers.readouts import ridge
from rftheory.solvers.sources import table
from rftheory.spectra.sampling import Scatter

_TERMS = (*Risk.field_names(), *(output.name for output in ANOVA))
# A power of two, so that scaled sizes stay exactly on the peak.
_STEP = 2.0**-12


def _by_target(setup: Setup) -> Fields:
    """log r, and the terms if t were all B, and then all u. They are linear in both."""
    setup = setup.with_finite_budget().with_cells(noise_std=jnp.zeros_like(setup.cells["k"]))
    sums_by, ridge_given = setup.constants.table, setup.equal_ridge(setup.cells["ridge"])
    pair = setup.source.pair(*setup.sizes(), ridge_given)
    t, zero = pair.sums.B + pair.sums.u, setup.cells["noise_std"]
    cases = (pair.sums._replace(B=t, u=zero), pair.sums._replace(B=zero, u=t))
    terms = [ridge.terms(setup, pair._replace(sums=case), has_limits=True) for case in cases]
    state = table.fixed_point(sums_by, *setup.sizes(), ridge_given / sums_by.ridge_unit)
    return {"log_r": state.log_r, "terms": [case[name] for case in terms for name in _TERMS]}


@cache
def _on_host(names: tuple[str, ...]) -> Elementwise:
    def function(*arguments: Any) -> list[Array]:
        inputs = dict(zip(names, arguments, strict=False))
        fields = Kernel(table.of_cells, _by_target, with_state=False)(
            constants=arguments[-1], **inputs
        )
        return [fields["log_r"], *fields["terms"]]

    return Elementwise(function)


def _responses(setting: Setting) -> tuple[Floats, Floats]:
    """log r, and (cause, term, …): how the terms change with each of `Scatter`'s shares."""
    arrays, inputs = setting.arrays, kernel_inputs(setting)
    log_r, *by_target = _on_host((*inputs,))(
        list(inputs.values()), setting.shape, setting.model.constants
    )

    def resized(scale: float) -> Floats:
        sizes = {name: arrays[name] * scale for name in ("width", "samples")}
        return np.array(list(evaluate(setting.with_arrays(**sizes), _TERMS).values()))

    # The sizes enter only beside df, so a larger df acts as a smaller width and sample count.
    larger, smaller = resized(1 + _STEP), resized(1 - _STEP)
    with np.errstate(invalid="ignore"):
        by_df = (smaller - larger) / (2 * _STEP)
    return log_r, np.concatenate([np.reshape(by_target, (2, *by_df.shape)), by_df[None]])


def standard_errors(scatter: Scatter, setting: Setting, baseline: Setting) -> dict[str, Floats]:
    """Of each term, and of `chi`: `baseline`'s total minus this setting's."""
    squares = np.zeros((len(_TERMS) + 1, *setting.shape))
    responses, total = [_responses(side) for side in (setting, baseline)], _TERMS.index("total")
    for component in range(scatter.changes.shape[1]):
        # Where a term is infinite so is its error, and inf − inf is taken as that.
        with np.errstate(invalid="ignore"):
            moved, other = (
                np.einsum("s...,st...->t...", scatter.at(log_r, component), terms)
                for log_r, terms in responses
            )
            changes = np.stack([*moved, other[total] - moved[total]])
        squares += np.where(np.isnan(changes), np.inf, changes) ** 2
    is_baseline = setting.is_single & (setting.arrays["ridge"] == baseline.arrays["ridge"])
    squares[-1] = np.where(is_baseline, 0.0, squares[-1])
    return dict(zip((*_TERMS, "chi"), np.sqrt(squares), strict=True))
