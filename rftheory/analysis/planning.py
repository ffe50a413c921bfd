"""Try every way to split a budget: each K, at the given ridge and at its best one."""

import numpy as np
import pandas as pd

from rftheory.analysis import optima
from rftheory.analysis.search import HIGH, LOW
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Setting

MOST_K = 10_000


def splits(single: Setting, max_k: int) -> pd.DataFrame:
    """The table of a `Plan`, for one point of a model with a `width`, a `ridge` and a `k`."""
    model, budget = single.model, int(single.arrays["width"])
    ks = np.arange(1, min(budget, max_k) + 1)
    given = single.with_arrays(width=budget // ks * ks, k=ks)
    low, high = model.trusted_range("ridge", given)
    ridges, _ = optima.minima(given.with_arrays(**{LOW: low, HIGH: high}), "ridge")
    tuned, tuned_single = given.with_arrays(ridge=ridges), single.with_arrays(ridge=ridges[0])

    def columns(prefix: str, setting: Setting, baseline: Setting) -> dict[str, np.ndarray]:
        total = evaluate(setting, [*model.outputs])[model.objective]
        errors = model.standard_errors(setting, baseline)
        chi = np.where(ks == 1, 0.0, optima.resolved_fall(model, total[:1], total))
        found = {"total": total, "total_se": errors[model.objective], "chi": chi}
        return {prefix + name: v for name, v in (found | {"chi_se": errors["chi"]}).items()}

    table = {"member_width": budget // ks, **columns("", given, single), "best_ridge": ridges}
    table |= columns("tuned_", tuned, tuned_single)
    table["chi_against_tuned"] = table["tuned_total"][0] - table["total"]
    table["chi_against_tuned_se"] = model.standard_errors(given, tuned_single)["chi"]
    return pd.DataFrame(table, pd.Index(ks, name="k"))
