"""The report on a random-feature study."""

import pandas as pd
import xarray as xr

from rftheory.validation.judging.gaps import fit_gaps
from rftheory.validation.judging.plots import report_figure
from rftheory.validation.judging.predictions import has_theory
from rftheory.validation.judging.recipes import is_by_steps
from rftheory.validation.judging.reports import Report, describe
from rftheory.validation.judging.sizes import is_on_data
from rftheory.validation.judging.verdict import compare


def report(result: xr.Dataset) -> Report:
    tables: dict[str, pd.DataFrame] = {}
    outcome, parts = "not judged", []
    if has_theory(result):
        verdict = compare(result)
        tables["terms"] = verdict.table.reset_index(names="term")
        outcome, parts = verdict.outcome, [repr(verdict)]
    if not has_theory(result) or is_by_steps(result):
        tables["advantage"] = _signs_of_advantage(result)
        parts.append(
            "Widths at which χ_K differs from zero by two standard errors:\n"
            + tables["advantage"].to_string(index=False)
        )
    text = "\n\n".join(parts)
    if diverged := int((result.diverged > 0).sum()) if "diverged" in result else 0:
        outcome = "fail" if outcome == "fail" else "diverged"
        text += f"\nSGD diverged in {diverged} cells."
    if "own_design" in result.attrs:
        text += "\nTo judge it, call validation.compare(result, rftheory.derive(design))."
    elif not has_theory(result) and (is_by_steps(result) or is_on_data(result)):
        text += "\nThe result holds no spectrum to judge it by; running its study again adds one."
    elif not has_theory(result):
        text += "\nThe theory does not cover this study."
    if "input_dim" in result.dims:
        gaps = fit_gaps(result)
        tables["gaps"] = gaps.reset_index(names="term")
        text += "\n\nFits of gap = amplitude · D^(−exponent):\n"
        text += gaps.to_string(float_format="{:.3g}".format, na_rep="")
    return Report(describe(result), text, outcome, tables, lambda: report_figure(result))


def _signs_of_advantage(result: xr.Dataset) -> pd.DataFrame:

    margin = 2 * result.chi_se
    signs = {
        "advantage": result.chi > margin,
        "disadvantage": result.chi < -margin,
        "undecided": abs(result.chi) <= margin,
        **({"diverged": result.diverged > 0} if "diverged" in result else {}),
    }
    counts = xr.Dataset(signs).sum("width").reset_coords(drop=True)
    table = (
        (counts if counts.sizes else counts.expand_dims(design=["own"]))
        .to_dataframe()
        .reset_index()
    )
    is_plain = "member_samples" not in result.coords
    is_telling = (table.k > 1 if is_plain else table.undecided >= 0) | (
        table.get("diverged", 0) > 0
    )
    return table[is_telling] if is_telling.any() else table
