"""`pools` and its answer, `Pools`: tables, forecasts and a report in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from rftheory.analysis.pools import comparison, inputs
from rftheory.analysis.pools.losses import LABELS, squared_metric
from rftheory.analysis.pools.scaling import FEWEST_SIZES, Laws
from rftheory.core import checks
from rftheory.core.spelling import argument
from rftheory.core.text import as_table, with_error, wrapped

MOST_KS, FURTHEST = 64, 100
_NO_LAW = f"a scaling law needs pools of at least {FEWEST_SIZES} sizes, each with three members"


def checked_ks(name: str, ks: Any) -> list[int]:
    listed = np.ravel(checks.as_array(name, ks))
    checks.whole_number(f"the number of {name}", len(listed), MOST_KS)
    return sorted({1, *(checks.whole_number(name, k, 10**6) for k in listed.tolist())})


def _interval(value: float, margin: float) -> str:
    if np.isnan(value):
        return "-"
    shown = with_error(pd.Series({"chi": value, "chi_se": margin}), "chi")
    return "+" * bool(value > 0) + shown + " ± unknown" * bool(margin == np.inf)


@dataclass(frozen=True, repr=False, eq=False)
class Pools:
    """The answer of `pools`. Printing it gives the answer in words.

    `dataset` holds every number, and `Pools(dataset)` rebuilds the rest from it.
    """

    dataset: xr.Dataset

    @property
    def test(self) -> xr.DataArray:
        """The test score over (metric, parameters, k), where `parameters` is one member's."""
        return self.dataset.test

    @property
    def squared_metric(self) -> str:
        return squared_metric(self.dataset.metric.values)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each metric, budget and K that the pools can compare with one model."""
        found = self.dataset
        sizes = found.member_parameters.where(found.member_parameters > 0, found.budget)
        is_squared = found.metric == self.squared_metric
        cells = found[["member_parameters", "chi", "chi_margin"]].assign(
            mismatch=sizes * found.k / found.budget - 1,
            single_test=found.test.sel(parameters=found.budget, k=1).reset_coords(drop=True),
            test=found.test.sel(parameters=sizes, k=found.k).reset_coords(drop=True),
            ensemble_gain=found.ensemble_gain.where(is_squared),
            shrinkage_cost=found.shrinkage_cost.where(is_squared),
        )
        rows = cells.reset_coords(drop=True).to_dataframe(["metric", "budget", "k"]).reset_index()
        rows = rows[(rows.member_parameters > 0) & (rows.k > 1)].reset_index(drop=True)
        verdicts = comparison.verdict_of(rows.chi, rows.chi_margin, "too few members")
        return rows.assign(verdict=verdicts)

    @property
    def best_k(self) -> pd.DataFrame:
        """By budget and metric: the K that beats every other beyond doubt, or "undecided"."""
        best = self.dataset.best_k.T.to_pandas().loc[self.table.budget.unique()]
        return best.astype(object).where(best > 0, "undecided")

    def _laws(self, below: float = np.inf) -> Laws | None:
        found = self.dataset
        usable = np.flatnonzero((found.members >= 3) & (found.parameters < below))
        if len(usable) < FEWEST_SIZES:
            return None
        found = found.isel(parameters=usable, other_pool=usable)
        terms = np.array([found.bias, found.variance])
        return Laws.of(found.parameters.values.astype(float), terms, found.covariance.values)

    @cached_property
    def laws(self) -> Laws | None:
        """How one member's bias and variance fall with its size, if there are enough sizes."""
        return self._laws()

    def forecast(self, budget: float, ks: Sequence[int] | None = None) -> pd.DataFrame:
        """The squared error and χ that the scaling laws give each split of a budget.

        Each has a 95% interval, and `chance_best` is the share of redrawn laws under which that K
        wins. Members smaller than any that were trained are left out.
        """
        if self.laws is None:
            raise ValueError(f"{_NO_LAW}; train more of them")
        least = int(self.dataset.parameters[self.dataset.members >= 3][0])
        size = checks.whole_number("budget", budget, int(FURTHEST * self.laws.largest), least)
        counts = np.array(checked_ks("ks", self.dataset.k.values if ks is None else ks))
        counts = counts[size / counts >= least / (1 + self.dataset.tolerance)]
        columns = {"member_parameters": size // counts, **self.laws.splits(size / counts, counts)}
        return pd.DataFrame(columns, pd.Index(counts, name="k"))

    def held_out(self) -> pd.DataFrame:
        """The largest budget's χ as measured, and as forecast with its largest pool hidden."""
        largest, rows = int(self.dataset.budget[-1]), self.table
        rows = rows[(rows.metric == self.squared_metric) & (rows.budget == largest)].set_index("k")
        if (laws := self._laws(below=largest)) is None or rows.empty:
            raise ValueError(f"{_NO_LAW} below the largest, whose budget some K must match")
        split = laws.splits(np.append(largest, rows.member_parameters), np.append(1, rows.index))
        ends = {f"forecast{end}": split[f"chi{end}"][1:] for end in ("", "_low", "_high")}
        return rows[["chi", "chi_margin"]].assign(**ends)

    def forecast_in_words(self, budget: float) -> str:
        found = self.forecast(budget)
        shown = {
            "K": found.index,
            "member's parameters": found.member_parameters.map("{:,}".format),
        }
        for name, title, form in (
            ("test", LABELS[self.squared_metric], ".4g"),
            ("chi", "χ", "+.3g"),
        ):
            ends = found[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            shown[title] = [f"{v:{form}} ({low:{form}} to {high:{form}})" for v, low, high in ends]
        shown["chance of being best"] = found.chance_best.map("{:.0%}".format)
        likely = found.chance_best.idxmax()
        choice = (
            f"{likely}" if found.chance_best.max() >= 0.95 else f"undecided, and likeliest {likely}"
        )
        heading = f"Forecast for a budget of {budget:,.0f} parameters. The best K is {choice}."
        return f"{heading}\n{as_table(pd.DataFrame(shown))}"

    def _about_laws(self) -> str:
        if self.laws is None:
            return wrapped(f"There is no forecast, since {_NO_LAW}.")
        ranges = [np.quantile(fit[:, 2], [0.025, 0.975]) for fit in self.laws.fits]
        bias, variance = (
            f"{fit[0, 2]:.2g} ({low:.2g} to {high:.2g})"
            for fit, (low, high) in zip(self.laws.fits, ranges, strict=True)
        )
        said = (
            f"A member's bias is fitted as a constant plus a multiple of P^−α, where α = "
            f"{bias}. For its variance, α = {variance}."
        )
        try:
            checked = self.held_out()
        except ValueError:
            return wrapped(f"{said} These laws are unchecked, for want of a pool to hide.")
        lines = [
            f"  K = {row.Index}: forecast {row.forecast:+.3g} ({row.forecast_low:+.3g} to "
            f"{row.forecast_high:+.3g}), measured {_interval(row.chi, row.chi_margin)}"
            for row in checked.itertuples()
        ]
        return "\n".join([wrapped(f"{said} With the largest pool hidden, its χ would be:"), *lines])

    def _metric_in_words(self, metric: str, rows: pd.DataFrame) -> str:
        shown = {
            "budget": rows.budget.map("{:,}".format),
            "K": rows.k,
            "one model": rows.single_test.map("{:.4g}".format),
            "K members": rows.test.map("{:.4g}".format),
            "χ": list(map(_interval, rows.chi, rows.chi_margin)),
        }
        if metric == self.squared_metric:
            shown["gain"] = rows.ensemble_gain.map("{:+.3g}".format)
            shown["cost"] = rows.shrinkage_cost.map("{:+.3g}".format)
        shown["verdict"] = rows.verdict
        best = self.best_k[metric][rows.budget].to_numpy()
        shown["best K"] = np.where(rows.budget.duplicated(), "", best)
        table = as_table(pd.DataFrame(shown).replace(["nan", "+nan"], "-"))
        return f"{LABELS[metric]}:\n{table}"

    def __repr__(self) -> str:
        found, table = self.dataset, self.table
        sizes = zip(found.members.values, found.parameters.values, strict=True)
        listed = "; ".join(f"{count} with {size:,} parameters" for count, size in sizes)
        parts = [wrapped(f"Members, scored on {found.rows:,} rows: {listed}.")]
        parts += [self._metric_in_words(m, rows) for m, rows in table.groupby("metric", sort=False)]
        notes = [
            "χ is one model's test score minus the ensemble's, with a 95% interval over seeds and "
            "test rows. The training set's own randomness is not counted."
        ]
        if table.empty:
            notes = [
                f"No K members come within {found.tolerance:.0%} of another pool's size, so there "
                "is no split to compare. Train a pool of half the size, or change "
                f"{argument('ks')} or {argument('tolerance')}"
            ]
        if np.isinf(table.chi_margin).any():
            notes.append("An interval needs more than K members, and at least two single models.")
        uneven = table[abs(table.mismatch) > comparison.MISMATCH].drop_duplicates(["budget", "k"])
        notes += [
            f"At a budget of {row.budget:,}, the {row.k} members have {abs(row.mismatch):.0%} "
            f"{'more' if row.mismatch > 0 else 'fewer'} parameters than the single model."
            for row in uneven.itertuples()
        ]
        return "\n\n".join([*parts, wrapped(*notes), self._about_laws()])


def pools(
    predictions: Mapping[int, ArrayLike],
    targets: ArrayLike,
    ks: Sequence[int] = (1, 2, 4),
    *,
    kind: str | None = None,
    tolerance: float = 0.15,
) -> Pools:
    """Compare one wide network with K narrow ones, from the saved predictions of trained pools.

    Args:
        predictions: For each parameter count, its members' predictions as (member, row, output).
            The members of a pool differ only in their seeds, and all share the test rows.
        targets: For those rows: numbers, labels counted from 0, or one-hot rows.
        ks: The numbers of members to try.
        kind: What the predictions are: "values", "probabilities" or "logits". By default they are
            probabilities if the targets are classes. Ensembles average probabilities.
        tolerance: How far K members' parameters may be from a budget, as a share of it.
    """
    counts, most = checked_ks("ks", ks), checks.nonnegative("tolerance", tolerance)
    return Pools(
        comparison.compared(inputs.checked_pools(predictions, targets, kind), counts, most)
    )
