"""Judge a ridge simulation against the theory, term by term."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from rftheory import arguments
from rftheory.results import Risk
from rftheory.theory import risk

JUDGED = ("bias", "samp", "init", "noise", "total", "train", "chi")
Theory = Callable[..., Risk[Any]]

# The allowance includes what this many more or fewer features and samples would change.
FEATURES, SAMPLES = 1, 2
_ROUNDING = 1e-12
_HEADLINES = {"pass": "PASSED", "fail": "FAILED", "inconclusive": "INCONCLUSIVE: run more trials"}


@dataclass(frozen=True, repr=False, eq=False)
class Verdict:
    """`table` has a row for each term. `cells` has every comparison, along an extra `term` axis."""

    table: pd.DataFrame
    cells: xr.Dataset
    alpha: float
    critical: float

    @property
    def outcome(self) -> str:
        """Pass, fail, or inconclusive if sampling error could hide a doubled total."""
        if self.table.failed.sum():
            return "fail"
        total = self.cells.sel(term="total")
        is_blind = total.judged & (self.critical * total.se > total.theory) & (total.theory > 0)
        return "inconclusive" if 2 * is_blind.sum() > total.judged.sum() else "pass"

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        percent = "{:.1%}".format
        formats = {
            "median_gap": percent,
            "worst_gap": percent,
            "median_limit": percent,
            "worst_ratio": "{:.2f}".format,
        }
        return (
            f"{self.table.to_string(formatters=formats, na_rep='')}\n"
            f"{_HEADLINES[self.outcome]}. A cell's limit is {self.critical:.2f} "
            f"standard errors (level {self.alpha:g} over {self.table.cells.sum()} cells) "
            "plus the finite-size allowance.\nGaps and limits are relative to the theory, or for "
            "chi to its total. worst_ratio is gap/limit."
        )


def has_theory(result: xr.Dataset) -> bool:
    return (
        result.attrs.get("kind") in ("ridge", "finite-size")
        and result.attrs["data"] == "synthetic"
        and result.attrs["weight_variance"] == 1
    )


def predict(
    result: xr.Dataset,
    single_width: Any,
    member_width: Any,
    theory: Theory = risk,
    samples: Any = None,
) -> xr.Dataset:
    """The theory at a result's parameters, for these widths and, if given, sample counts."""
    names = ("ridge", "k", "signal", "noise_std", "nonlinear")
    sizes = (single_width, member_width, result.samples if samples is None else samples)
    arrays = xr.broadcast(
        *(size / result.input_dim for size in sizes), *(result[name] for name in names)
    )
    single, member, n_over_d, *others = (array.values for array in arrays)
    common = dict(zip(names, others, strict=True)) | {"n_over_d": n_over_d, "split": False}
    common["activation"] = (result.mu1, result.mu_star)
    terms = dict(vars(theory(p_over_d=member, **common)))
    with np.errstate(invalid="ignore"):
        terms["chi"] = theory(p_over_d=single, **common | {"k": 1}).total - terms["total"]
    return xr.Dataset({name: arrays[0].copy(data=value) for name, value in terms.items()})


def _allowance(result: xr.Dataset, member_width: xr.DataArray, theory: Theory) -> xr.Dataset:
    """How far a correct theory may be from a simulation of this size; see docs/simulation.md."""

    def at(width: xr.DataArray, samples: xr.DataArray) -> xr.Dataset:
        return predict(result, width, width, theory, samples).drop_vars("chi")

    def shifted(size: xr.DataArray, count: int) -> list[xr.DataArray]:
        return [size + count, size - np.minimum(count, size / 2)]

    centre = at(member_width, result.samples)
    by_width = [
        abs(at(width, result.samples) - centre) for width in shifted(member_width, FEATURES)
    ]
    by_samples = [abs(at(member_width, size) - centre) for size in shifted(result.samples, SAMPLES)]
    # The limit leaves out the constant mode, and treats the D²/2 quadratic modes as infinitely
    # many. Each mode that is learned after all fits its share of whatever is unexplained.
    noise = result.noise_std**2
    df = result.samples * (1 - np.sqrt(centre.train / (centre.total + noise)).fillna(0))
    share = (1 + 2 * (df / result.input_dim) ** 2) / result.samples
    sources = {"noise": noise, "total": centre.bias + noise, "train": centre.bias + noise}
    unexplained = xr.Dataset({name: sources.get(str(name), centre.bias) for name in centre})
    # An input's norm varies by 1/√D. Unless the activation is homogeneous its gain varies too,
    # which turns a share 1/D of what has been learned into a nonlinear target.
    learned = np.maximum(result.signal**2 + result.nonlinear**2 - centre.bias, 0)
    nonlinear = np.sqrt(result.nonlinear**2 + learned / result.input_dim)
    rougher = result.assign_coords(nonlinear=nonlinear.variable)
    by_norms = predict(rougher, member_width, member_width, theory).reset_coords(drop=True) - centre
    return abs(by_norms) + (
        xr.ufuncs.maximum(*by_width)
        + xr.ufuncs.maximum(*by_samples)
        + centre * 2 / result.input_dim
        + (centre + unexplained) * share
    )


def compare(result: xr.Dataset, theory: Theory = risk, alpha: float = 0.01) -> Verdict:
    """Whether each term of a ridge simulation agrees with the theory in every cell.

    A cell fails if its gap exceeds a multiple of its standard error plus a finite-size allowance.
    The multiple is Student's t at level `alpha` over all cells together (Bonferroni). A cell in
    which the theory or its allowance is infinite is skipped, and counted.

    `theory` is called as `rftheory.risk` is, with each member's width and `split=False`.
    """
    if not isinstance(result, xr.Dataset) or not has_theory(result):
        raise ValueError(
            "the theory covers ridge regression on Gaussian inputs with weight_variance=1; "
            "result must come from such a simulate_ridge or finite_size"
        )
    if not 0 < (alpha := arguments.scalar("alpha", alpha, like="n_over_d")) < 1:
        raise ValueError(f"alpha must be below 1; got {alpha}")

    def stacked(terms: xr.Dataset, suffix: str = "") -> xr.DataArray:
        array = terms[[name + suffix for name in JUDGED]].to_dataarray("term")
        return array.assign_coords(term=list(JUDGED))

    expected = predict(result, result.width, result.member_width, theory)
    allowance = _allowance(result, result.member_width, theory)
    one_member = (
        result.assign_coords(k=1) if result.k.ndim == 0 else result.isel(k=0).assign_coords(k=1)
    )
    single = _allowance(one_member, result.width, theory).total.reset_coords(drop=True)
    allowance["chi"] = allowance.total + single
    cells = xr.Dataset({"estimate": stacked(result), "se": stacked(result, "_se")}).drop_attrs()
    for name, terms in (("theory", expected), ("allowance", allowance)):
        cells[name] = stacked(terms).reset_coords(drop=True).transpose(*cells.estimate.dims)

    is_chi_1 = (cells.term == "chi") & (cells.k == 1)
    is_finite = np.isfinite(cells.theory + cells.allowance)
    cells["judged"] = is_finite & ~is_chi_1
    if not cells.judged.any():
        raise ValueError("the theory is infinite in or beside every cell; use a positive ridge")
    critical = float(stats.t.isf(alpha / (2 * int(cells.judged.sum())), result.trials - 1))
    power = result.signal**2 + result.nonlinear**2 + result.noise_std**2
    cells["gap"] = cells.estimate - cells.theory
    cells["limit"] = critical * cells.se + cells.allowance + _ROUNDING * power
    cells["failed"] = cells.judged & ~(abs(cells.gap) <= cells.limit)
    return Verdict(_tabulate(cells, ~is_finite & ~is_chi_1), cells, alpha, critical)


def _tabulate(cells: xr.Dataset, skipped: xr.DataArray) -> pd.DataFrame:
    scale = cells.theory.where(cells.term != "chi", cells.theory.sel(term="total", drop=True))
    columns = {"gap": abs(cells.gap) / scale, "limit": cells.limit / scale}
    columns = {name: column.where(cells.judged & (scale > 0)) for name, column in columns.items()}
    columns["ratio"] = (abs(cells.gap) / cells.limit).where(cells.judged)
    columns |= {"judged": cells.judged, "failed": cells.failed, "skipped": skipped}
    table = (
        xr.Dataset(columns)
        .reset_coords(drop=True)
        .to_dataframe()
        .groupby("term", sort=False)
        .agg(
            cells=("judged", "sum"),
            failed=("failed", "sum"),
            skipped=("skipped", "sum"),
            median_gap=("gap", "median"),
            worst_gap=("gap", "max"),
            median_limit=("limit", "median"),
            worst_ratio=("ratio", "max"),
        )
    )
    table.insert(
        0, "verdict", np.select([table.failed > 0, table.cells > 0], ["FAIL", "pass"], "-")
    )
    return table.rename_axis(None)
