"""`Plan`: how to spend a budget, as a table and in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from rftheory.core import checks
from rftheory.core.model import Setting
from rftheory.core.spelling import argument
from rftheory.core.text import as_table, with_error, wrapped
from rftheory.planning.splits import tuned_name

if TYPE_CHECKING:
    from rftheory.planning.estimators import RandomFeatureEnsemble
    from rftheory.spectra.modes import Modes

_TIE = 1e-11
_RESOLVED = 2
"""A gain counts only if it is more than this many standard errors."""
_LEAST_PLAIN_GAIN = 0.01
"""The plain spectrum's standard errors leave out its own error, so smaller shares do not count."""
_SHOWN = (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 512)
# For what a plan can tune: its name in words, its symbol, and how its values are shown.
TUNED = {
    "ridge": ("ridge", "λ", ".2g"),
    "time": ("stopping time", "t", ".3g"),
    "iterations": ("number of steps", "T", ",.0f"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """The answer of `Spectrum.plan`. Printing it gives the answer in words.

    `table` has a row for each K. `total` and `chi` are at the given ridge. `tuned_total` is at
    `best_ridge`, and `tuned_chi` is the tuned single model's error minus that. `chi_against_tuned`
    is that model's error minus `total`. Each `*_se` is a standard error. `tuned_at_edge` is true
    where the best value lies at an end of the search. For classes, `error` and `tuned_error` are
    the shares of rows that are classified wrongly.

    Under a training budget the ridge stays as given. What is tuned is then `best_time` or
    `best_iterations`: when to stop, within that budget.
    """

    budget: int
    samples: float
    ridge: float
    noise_std: float
    tolerance: float
    table: pd.DataFrame
    activation: str | None
    """That of a data set's spectrum."""
    training: dict[str, float] = field(default_factory=dict)
    """The `time`, or the fields of `SGD`, if there is a training budget."""
    spectrum: "Modes | None" = None
    """That of the planned model. For a data set, the model has an intercept."""
    setting: Setting | None = None
    """The single model, as it was asked about."""
    features: Mapping[str, Any] | None = None
    """The estimator's arguments that say what kind of model it is, if they are known."""
    measured_on: str = ""
    """Which rows were held out, if the figures are measured by real fits and not predicted."""

    @property
    def is_plain(self) -> bool:
        """Whether a data set's prediction lacks the corrections for unlike rows and features."""
        if self.activation is None or self.spectrum is None:
            return False
        return bool(self.training) or self.spectrum.row_sums is None

    @property
    def tuned(self) -> str:
        """What the `tuned_*` columns have tuned: "ridge", "time" or "iterations"."""
        return tuned_name(self.training)

    @property
    def given(self) -> float:
        """The ridge, time or number of steps that was asked for, at which `total` and `chi` are."""
        return self.training.get(self.tuned, self.ridge)

    def _as_given(self) -> str:
        _, symbol, form = TUNED[self.tuned]
        return f"{symbol} = {self.given:{form if self.tuned == 'iterations' else 'g'}}"

    def _at_best(self, k: int) -> str:
        _, symbol, form = TUNED[self.tuned]
        return f"{symbol} = {self.table[f'best_{self.tuned}'][k]:{form}}"

    def _best_resolved(self, prefix: str) -> int:
        totals, chi, error = (self.table[prefix + name] for name in ("total", "chi", "chi_se"))
        least = _LEAST_PLAIN_GAIN * totals if self.is_plain else 0
        is_resolved = (chi > _RESOLVED * error) & (chi > least)
        totals = totals[(totals.index == 1) | is_resolved | (chi == math.inf)]
        return int(totals.index[totals <= totals.min() * (1 + _TIE)][0])

    @property
    def best_k(self) -> int:
        """The K with the least error at the given ridge, of those whose gain is resolved.

        That means a gain of more than two standard errors, and of over 1% if the plan `is_plain`.
        If no split has one, this is 1.
        """
        return self._best_resolved("")

    @property
    def recommended_k(self) -> int:
        """The K that `best_k` would choose once each K is tuned."""
        return self._best_resolved("tuned_")

    def estimator(self, k: int | None = None, **changes: Any) -> "RandomFeatureEnsemble":
        """The recommended model, tuned but not yet fitted; or the tuned one with `k` members.

        Like the prediction, it takes x and y as given. `changes` replace any of its arguments.
        """
        from rftheory.planning.estimators import RandomFeatureEnsemble

        if self.features is None:
            raise ValueError("only a spectrum from from_data knows the features to build; use one")
        if self.tuned == "iterations":
            raise ValueError(
                "the estimator fits by ridge or gradient flow, and this plan is for SGD; plan with "
                "time= instead, or with no training budget"
            )
        k = self.recommended_k if k is None else checks.whole_number("k", k)
        if k not in self.table.index:
            raise ValueError(f"the plan has no row for k={k}; choose one from plan.table.index")
        chosen: dict[str, Any] = {
            "budget": self.budget // k * k, "k": k, "ridge": self.ridge,
            self.tuned: float(self.table[f"best_{self.tuned}"][k]), **self.features,
        }  # fmt: skip
        if changes.get("bandwidth") is not None:
            del chosen["weight_variance"]
        return RandomFeatureEnsemble(**chosen | changes)

    def model(self, k: int | None = None) -> Any:
        """A fitted pipeline, for a plan from `rftheory.plan`."""
        raise ValueError(
            "a spectrum holds no rows to fit; use plan.estimator().fit(x, y), or rftheory.plan"
        )

    @property
    def best_ridge(self) -> pd.Series:
        """The best ridge for each K."""
        return self.table.best_ridge

    @property
    def parallel_k(self) -> int:
        """The most members that, at their best ridge, stay within `tolerance` of a tuned model."""
        totals = self.table.tuned_total
        return int(totals.index[totals <= totals[1] * (1 + self.tolerance + _TIE)][-1])

    @property
    def at_bound(self) -> bool:
        """Whether `best_k` or `parallel_k` is `max_k`, so that a wider search might find more."""
        return max(self.best_k, self.parallel_k) == int(self.table.index[-1]) < self.budget

    def sentences(self) -> list[str]:
        single, best = self.table.loc[1], self.table.loc[self.best_k]
        words = TUNED[self.tuned][0]
        if best.total == float("inf"):
            return ["Training diverges for every K; lower the rate."]
        if single.total == float("inf"):
            return [
                f"One model diverges at this rate. Of the splits that do not, "
                f"{self._members(self.best_k)} are best, with a test error of "
                f"{with_error(best, 'total')} at {self._as_given()}."
            ]
        if self.best_k == 1:
            choice = f"choose one model, whose test error is {with_error(single, 'total')}."
            if (lowest := self.table.loc[self.table.total.idxmin()]).chi > 0:
                choice += (
                    f" The largest gain from a split, {with_error(lowest, 'chi')}, is within the "
                    "uncertainty."
                )
        else:
            choice = (
                f"{self._members(self.best_k)} are best, with a test error of "
                f"{with_error(best, 'total')} against one model's {single.total:.4g}: a gain of "
                f"{with_error(best, 'chi')}."
            )
        tuned = (
            f"One model at its best {words}, {self._at_best(1)}, reaches "
            f"{with_error(single, 'tuned_total')}."
        )
        if len(self.table) > 1:
            k = max(self.best_k, 2)
            split = self.table.loc[k]
            tuned += (
                f" Against it, {k:,} members {_compared(split.total, single.tuned_total)} at your "
                f"{words}, and {_compared(split.tuned_total, single.tuned_total)} at their own "
                f"best, {self._at_best(k)}."
            )
        within = f"within {100 * self.tolerance:g}% of that model's error"
        parallel = (
            f"No split stays {within}."
            if self.parallel_k == 1
            else f"Up to {self._members(self.parallel_k)} can run in parallel {within}, at "
            f"{self._at_best(self.parallel_k)}."
        )
        limit = argument("max_k").rstrip("=")
        bound = [f"That is the largest K searched; raise {limit}."] * self.at_bound
        if len(self.table) == 1:
            return [
                f"At {self._as_given()}, one model's test error is {with_error(single, 'total')}.",
                tuned,
                *self._advice(),
            ]
        return [f"At {self._as_given()}, {choice}", tuned, parallel, *bound, *self._advice()]

    def _advice(self) -> list[str]:
        k, words = self.recommended_k, TUNED[self.tuned][0]
        row, best = self.table.loc[k], self.table[f"best_{self.tuned}"][k]
        found = [
            f"Recommended: {'one model' if k == 1 else self._members(k)} at {self._at_best(k)}."
        ]
        if best == (math.inf if self.tuned == "ridge" else 0):
            guess = "predicting zero" if self._lacks_intercept else "guessing the mean"
            found.append(
                f"That {words} is the edge of the search: nothing beats {guess}, so these "
                "features find no signal in the target."
            )
        elif row.get("tuned_at_edge") and best > 0:
            found.append(
                f"That {words} is the edge of the search, so a value beyond it may be better. "
                + (
                    "Below that ridge, errors are too erratic to be trusted."
                    if self.tuned == "ridge"
                    else "The search keeps within your training budget."
                )
            )
        sums = getattr(self.spectrum, "row_sums", None)
        if sums is not None and sums.floor > 0:
            found.append(
                "No fit clearly beats guessing the mean, so more rows are not credited with a gain."
            )
        if self._lacks_intercept and self.activation is not None:
            found.append(
                "This saved spectrum lacks what an intercept needs, so the model has none. Make "
                "the spectrum again to plan for one."
            )
        if self.is_plain:
            found.append(
                "These figures use the plain spectrum, which treats all rows alike, so a split "
                f"counts only if it gains over {_LEAST_PLAIN_GAIN:.0%}."
            )
        return found

    @property
    def _lacks_intercept(self) -> bool:
        return self.spectrum is not None and not self.spectrum.has_intercept

    def _members(self, k: int) -> str:
        return f"{k:,} members of width {self.budget // k:,}"

    def __repr__(self) -> str:
        rows = self.table[self.table.index.isin([*_SHOWN, self.best_k, self.parallel_k])]
        least, (_, symbol, form) = self.table.tuned_total[1], TUNED[self.tuned]
        least = least if least < float("inf") else 0
        errors = {n: [with_error(row, n) for _, row in rows.iterrows()] for n in ("total", "chi")}
        shown = pd.DataFrame({
            "K": rows.index,
            "width": rows.member_width,
            f"error at {self._as_given()}": errors["total"],
            "gain over K = 1": errors["chi"],
            f"best {symbol}": rows[f"best_{self.tuned}"].map(lambda value: f"{value:{form}}"),
            "error there": rows.tuned_total.map("{:.4g}".format),
            "against K = 1": (rows.tuned_total / least - 1).map("{:+.1%}".format) if least else "",
        })  # fmt: skip
        heading = f"A budget of P = {self.budget:,} features, and N = {self.samples:,.10g} samples."
        if self.training:
            fixed = {"ridge": self.ridge, **self.training}
            listed = ", ".join(f"{n}={v:g}" for n, v in fixed.items() if n != self.tuned)
            method = "gradient flow" if "time" in fixed else "SGD"
            heading += f" The readout is trained by {method}, with {listed}."
        heading += f" Errors are measured on {self.measured_on}." if self.measured_on else ""
        if self.table.total.min() == float("inf"):
            return wrapped(heading, *self.sentences())
        return f"{wrapped(heading, *self.sentences())}\n\n{as_table(shown)}"


def _compared(total: float, reference: float) -> str:
    if abs(total - reference) <= _TIE * reference:
        return "tie"
    size = f"{100 * abs(total / reference - 1):.3g}%" if reference else f"{total:.3g}"
    return f"lose {size}" if total > reference else f"gain {size}"
