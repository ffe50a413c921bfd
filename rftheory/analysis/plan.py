"""`Plan`: how to spend a budget, as a table and in words."""

from dataclasses import dataclass, field

import pandas as pd

from rftheory.analysis.planning import tuned_name
from rftheory.core.text import as_table, with_error, wrapped

_TIE = 1e-11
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
    is that model's error minus `total`. Each `*_se` is a standard error.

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

    @property
    def tuned(self) -> str:
        """What the `tuned_*` columns have tuned: "ridge", "time" or "iterations"."""
        return tuned_name(self.training)

    @property
    def given(self) -> float:
        """Its value in the other columns."""
        return self.training.get(self.tuned, self.ridge)

    def _as_given(self) -> str:
        _, symbol, form = TUNED[self.tuned]
        return f"{symbol} = {self.given:{form if self.tuned == 'iterations' else 'g'}}"

    def _at_best(self, k: int) -> str:
        _, symbol, form = TUNED[self.tuned]
        return f"{symbol} = {self.table[f'best_{self.tuned}'][k]:{form}}"

    @property
    def best_k(self) -> int:
        """The K with the least error at the given ridge. The smallest wins a tie."""
        totals = self.table.total
        return int(totals.index[totals <= totals.min() * (1 + _TIE)][0])

    @property
    def best_ridge(self) -> pd.Series:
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
            choice = f"one model is best, with a test error of {with_error(single, 'total')}."
        else:
            choice = (
                f"{self._members(self.best_k)} are best, with a test error of "
                f"{with_error(best, 'total')} against one model's {single.total:.4g}: a gain of "
                f"{with_error(best, 'chi')}"
                f"{', which is within the uncertainty' if best.chi < 2 * best.chi_se else ''}."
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
        bound = ["That is the largest K searched; raise max_k."] if self.at_bound else []
        if len(self.table) == 1:
            return [
                f"At {self._as_given()}, one model's test error is {with_error(single, 'total')}.",
                tuned,
            ]
        return [f"At {self._as_given()}, {choice}", tuned, parallel, *bound]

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
        if self.table.total.min() == float("inf"):
            return wrapped(heading, *self.sentences())
        return f"{wrapped(heading, *self.sentences())}\n\n{as_table(shown)}"


def _compared(total: float, reference: float) -> str:
    if abs(total - reference) <= _TIE * reference:
        return "tie"
    size = f"{100 * abs(total / reference - 1):.3g}%" if reference else f"{total:.3g}"
    return f"lose {size}" if total > reference else f"gain {size}"
