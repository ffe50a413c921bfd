"""Simulate a few rows of a plan on a data set's held-out rows."""

import pandas as pd

from rftheory.activations import resolution
from rftheory.activations.resolution import ActivationLike
from rftheory.analysis.plan import Plan
from rftheory.core import checks
from rftheory.data import Data
from rftheory.validation.ridge.simulations import simulate_ridge


def check_plan(
    plan: Plan,
    data: Data,
    activation: ActivationLike | None = None,
    trials: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Predicted beside measured test errors, for the models that the plan speaks of.

    Those are K = 1, 2 and the best K at the plan's ridge, and K = 1 and `parallel_k` at their best.
    Pass `activation` only if the spectrum's was not given by name.
    """
    if not isinstance(plan, Plan) or plan.noise_std or plan.activation is None:
        raise ValueError("plan must come from Spectrum.plan on these data, with no added noise")
    resolved = resolution.resolve(plan.activation if activation is None else activation)
    if resolved.name != plan.activation:
        raise ValueError(f"activation is {resolved.name}, but the plan is for {plan.activation}")
    given = sorted({1, min(2, len(plan.table)), plan.best_k})
    points = [(plan.ridge, given, "total")]
    points += [(plan.best_ridge[k], [k], "tuned_total") for k in sorted({1, plan.parallel_k})]
    rows, samples = [], checks.whole_number("samples", plan.samples)
    for ridge, ks, column in points:
        if ridge == float("inf"):
            continue
        result = simulate_ridge(
            data=data, samples=samples, widths=[plan.budget], ks=ks, ridge=ridge,
            activation=resolved, trials=trials, seed=seed, test_points=2000, spectrum_rows=0,
        ).isel(width=0)  # fmt: skip
        for k in ks:
            predicted, measured = plan.table.loc[k], result.sel(k=k)
            errors = (
                predicted[column],
                predicted[f"{column}_se"],
                measured.total,
                measured.total_se,
            )
            rows.append((k, ridge, *map(float, errors)))
    names = ["k", "ridge", "predicted", "predicted_se", "measured", "measured_se"]
    return pd.DataFrame(rows, columns=names).drop_duplicates(["k", "ridge"], ignore_index=True)
