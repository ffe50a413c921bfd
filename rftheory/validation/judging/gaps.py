"""Fit how the gap between simulation and theory closes as D grows."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from rftheory.validation.judging.verdict import JUDGED, compare

_EXPONENTS = np.linspace(-1, 4, 1001)
_FALSE_ALARM = 1e-4


def fit_gaps(result: xr.Dataset) -> pd.DataFrame:
    """Fit gap = amplitude · D^(−exponent) to each term, by weighted least squares.

    `low` and `high` bound the exponent at 95%, within −1 … 4. A gap that is not `resolved`, at a
    level of 1e-4, or that fits no exponent in that range, gets NaN.
    """
    if "input_dim" not in result.dims:
        raise ValueError("result must come from finite_size, which varies input_dim")
    cells, rows = compare(result).cells, {}
    resolved_above, margin = stats.t.isf([_FALSE_ALARM / 2, 0.025], result.trials - 1)
    powers = result.input_dim.values.astype(float) ** -_EXPONENTS[:, None]
    for term in JUDGED:
        gap, error = (cells[name].sel(term=term).values for name in ("gap", "se"))
        rows[term] = {
            "resolved": False,
            **dict.fromkeys(("amplitude", "exponent", "low", "high"), np.nan),
        }
        if not (np.isfinite(gap).all() and error.all()):
            continue
        basis = powers / error
        # The misfit at each exponent is a constant minus the square of this significance.
        significance = basis @ (gap / error) / np.linalg.norm(basis, axis=1)
        best = abs(significance).argmax()
        if abs(significance[best]) > resolved_above and 0 < best < len(_EXPONENTS) - 1:
            allowed = _EXPONENTS[significance**2 > significance[best] ** 2 - margin**2]
            rows[term] = {
                "resolved": True,
                "amplitude": significance[best] / np.linalg.norm(basis[best]),
                "exponent": _EXPONENTS[best],
                "low": allowed.min(),
                "high": allowed.max(),
            }
    return pd.DataFrame.from_dict(rows, orient="index")
