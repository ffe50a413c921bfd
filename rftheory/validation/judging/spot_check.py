"""Simulate a few rows of a plan on a data set's held-out rows."""

from typing import Any

import numpy as np
import pandas as pd

from rftheory.activations import resolution
from rftheory.activations.resolution import ActivationLike
from rftheory.analysis.plan import Plan
from rftheory.core import checks
from rftheory.data import Data
from rftheory.validation.ridge.simulations import simulate_ridge, simulate_sgd


def check_plan(
    plan: Plan,
    data: Data,
    activation: ActivationLike | None = None,
    trials: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Predicted beside measured test errors, for the models that the plan speaks of.

    Those are K = 1, 2 and the best K as asked, and K = 1 and `parallel_k` at their best.
    Pass `activation` only if the spectrum's was not given by name.
    """
    if not isinstance(plan, Plan) or plan.noise_std or plan.activation is None:
        raise ValueError("plan must come from Spectrum.plan on these data, with no added noise")
    resolved = resolution.resolve(plan.activation if activation is None else activation)
    if resolved.name != plan.activation:
        raise ValueError(f"activation is {resolved.name}, but the plan is for {plan.activation}")
    given = sorted({1, min(2, len(plan.table)), plan.best_k})
    best = plan.table[f"best_{plan.tuned}"]
    points = [(plan.given, given, "total")]
    points += [(best[k], [k], "tuned_total") for k in sorted({1, plan.parallel_k})]
    rows, samples = [], checks.whole_number("samples", plan.samples)
    simulate: Any = simulate_sgd if plan.tuned == "iterations" else simulate_ridge
    fixed: dict[str, Any] = {"ridge": plan.ridge, **plan.training}
    if plan.tuned == "iterations":
        batch_size = min(fixed["batch_size"], samples)
        fixed |= {"batch_size": batch_size, "batches": "fresh", "weight_variance": 1}
    for value, ks, column in points:
        if value == float("inf") or (plan.tuned == "iterations" and value == 0):
            continue
        result = simulate(
            data=data, samples=samples, widths=[plan.budget], ks=ks, **fixed | {plan.tuned: value},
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
            rows.append((k, value, *(np.asarray(error).item() for error in errors)))
    names = ["k", plan.tuned, "predicted", "predicted_se", "measured", "measured_se"]
    return pd.DataFrame(rows, columns=names).drop_duplicates(names[:2], ignore_index=True)
