"""Judge pools of real networks against their lazy limit or, under μP, against a pilot."""

import itertools
import json
import textwrap
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from rftheory.analysis.values import evaluate
from rftheory.api.networks import NetworkLimit, network_limit
from rftheory.data import Data
from rftheory.networks.parametrization import Parametrization
from rftheory.networks.pilot_model import PilotModel
from rftheory.validation.judging import abc, panels
from rftheory.validation.judging.judge import Findings, Judge
from rftheory.validation.judging.reports import HEADLINES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ALPHA = 0.01
_NOT_JUDGED = "not judged"
_OUTCOMES = ("fail", "diverged", "inconclusive", "pass", _NOT_JUDGED)
_ERROR = "test error"


class _Claim(NamedTuple):
    """measured/predicted − 1 is in −`below` … `above`, or is within `errors` standard errors."""

    least_width: int
    below: float
    above: float
    errors: float
    words: str


_LAZY = _Claim(
    512, 0.1, 0.1, 0,
    "the single network's test error and each χ pass within 10% of the limit at infinite width, "
    "unless that is zero",
)  # fmt: skip
_OF_PILOTS = {
    1: _Claim(
        256, 0.25, 0.25, 2,
        "μP's χ passes within 25% of its pilot's, or two standard errors, if the gap's standard "
        "error is at most 25%",
    ),
    2: _Claim(
        256, 0.5, 1, 0,
        "μP's χ at two hidden layers passes if it has its pilot's sign and is within a factor of "
        "two, wherever the pilot's interval gives a sign",
    ),
}  # fmt: skip


class _Predicted(NamedTuple):
    value: float
    error: float = 0.0
    """From a pilot's seeds alone, so that a wide interval excuses nothing."""
    is_claimed: bool = False


def _mean_and_error(by_trial: np.ndarray) -> tuple[float, float]:
    return float(by_trial.mean()), float(by_trial.std(ddof=1) / np.sqrt(len(by_trial)))


def _with_error(value: float, error: float, form: str) -> str:
    margin = f" ± {2 * error:{form.lstrip('+')}}" if error else ""
    return "" if np.isnan(value) else f"{value:{form}}{margin}"


class LimitJudge(Judge):
    """`claimed` replaces some labels' parametrizations in the theory, to try a wrong one."""

    counted = "{} pools"

    def __init__(
        self, result: xr.Dataset, claimed: Mapping[str, Parametrization] | None = None
    ) -> None:
        super().__init__(result)
        study = json.loads(result.attrs["study"])
        data = Data(result.x.values, result.y.values, result.x_test.values, result.y_test.values)
        self.theories: dict[str, NetworkLimit | PilotModel] = {}
        self.refusals: dict[str, str] = {}
        self.claims: dict[str, _Claim] = {}
        for label, rule in (abc.parametrizations_of(result) | dict(claimed or {})).items():
            own, gain = result.sel(parametrization=label), (study["gains"] or {}).get(label, 1)
            has_pilot = "pilot_width" in own and rule.trains_as("mup")
            self.claims[label] = _OF_PILOTS[rule.hidden_layers] if has_pilot else _LAZY
            try:
                self.theories[label] = PilotModel(
                    own.pilot_width.values.tolist(), own.pilot_bias.values,
                    own.pilot_variance.values, rule.hidden_layers, data, {},
                ) if has_pilot else network_limit(
                    rule, data, float(own.gamma), study["steps"], study["activation"], gain,
                    study["centred"],
                )  # fmt: skip
            except ValueError as error:
                self.refusals[label] = str(error)

    def _predicted(self, label: str, width: int, member_width: int, k: int) -> _Predicted:
        """One network's error if K is 1, and otherwise χ."""
        theory = self.theories.get(label)
        if isinstance(theory, NetworkLimit):
            limit = theory.risk().total if k == 1 else theory.advantage(k).chi
            return _Predicted(float(limit), is_claimed=True)
        if theory is None or k > theory.constants.budget.most_members(width):
            return _Predicted(np.nan)
        found = evaluate(theory, fields=["total", "chi", "chi_se"], width=width, k=k)
        if k == 1:
            return _Predicted(float(found["total"]))
        has_sign = bool(abs(found["chi"]) > theory.errors_in_interval * found["chi_se"])
        value, error = _mean_and_error(theory.chi_by_trial(width, member_width, k))
        return _Predicted(value, error, is_claimed=has_sign or theory.hidden_layers == 1)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        """The single network's error and each χ. `gaps` holds each trial's relative gap."""
        result, rows = self.result, []
        totals = result.member_bias + result.member_variance / result.k
        axes = (result[name].values.tolist() for name in ("parametrization", "k", "width"))
        for label, k, width in itertools.product(*axes):
            own, claim = totals.sel(parametrization=label, width=width), self.claims[label]
            single, split = own.sel(k=1), own.sel(k=k)
            by_trial = single.values if k == 1 else single.values - split.values
            measured, error = _mean_and_error(by_trial)
            predicted = self._predicted(label, width, int(split.member_width), k)
            # A limit of zero gives no unit for the gap.
            unit = predicted.value or np.nan
            rows.append({
                "parametrization": label, "quantity": _ERROR if k == 1 else f"χ_{k}",
                "k": k, "width": width, "member_width": int(split.member_width),
                "predicted": predicted.value, "predicted_se": predicted.error,
                "measured": measured, "measured_se": error, "gap": measured / unit - 1,
                "gap_se": np.hypot(error, predicted.error) / abs(unit),
                "gaps": by_trial / unit - 1, "claim": claim,
                "is_claimed": predicted.is_claimed and width >= claim.least_width,
            })  # fmt: skip
        return pd.DataFrame(rows)

    def _errors_allowed(self, tests: int) -> float:
        """So that a right theory fails by chance in at most `_ALPHA` of studies."""
        return float(special.stdtrit(self.result.sizes["trial"] - 1, 1 - _ALPHA / max(tests, 1)))

    @cached_property
    def table(self) -> pd.DataFrame:
        cells, claims = self._cells, pd.DataFrame(self._cells.claim.tolist())
        is_judged = cells.is_claimed & cells.gap.notna()
        miss = np.maximum(-claims.below - cells.gap, cells.gap - claims.above)
        is_near = (miss <= 0) | (abs(cells.gap) <= claims.errors * cells.gap_se)
        verdicts = {
            "diverged": cells.measured.isna(),
            _NOT_JUDGED: ~is_judged,
            "fail": miss > self._errors_allowed(is_judged.sum()) * cells.gap_se,
            "inconclusive": ~is_near | (cells.gap_se > claims.below),
        }
        verdict = np.select(list(verdicts.values()), list(verdicts), "pass")
        return cells.drop(columns=["gaps", "claim", "is_claimed"]).assign(verdict=verdict)

    def _trend(self) -> tuple[str, str]:
        """The verdict on whether χ's gaps shrink from the least width to the greatest, and why."""
        cells, ends = self._cells, self.result.width.values[[0, -1]]
        of_chi = cells[(cells.k > 1) & cells.claim.map(_LAZY.__eq__)].groupby(
            ["parametrization", "k"]
        )
        known = of_chi.filter(lambda curve: curve.gap.notna().all())
        if known.empty or ends[0] == ends[1]:
            return _NOT_JUDGED, ""
        # Parametrizations share seeds, so their gaps are averaged within each trial.
        narrow, wide = (
            np.mean([np.sign(gaps.mean()) * gaps for gaps in known.gaps[known.width == n]], axis=0)
            for n in ends
        )
        fall, error = _mean_and_error(narrow - wide)
        words = (
            f"The mean size of χ's gap is {narrow.mean():.1%} at width {ends[0]} and "
            f"{wide.mean():.1%} at {ends[1]}: a fall of {_with_error(fall, error, '.1%')}."
        )
        if fall < -self._errors_allowed(1) * error:
            return "fail", f"{words} It should shrink with the width, and it grows."
        if fall > 2 * error:
            return "pass", f"{words} So it shrinks with the width."
        return _NOT_JUDGED, f"{words} That is too little to show whether it shrinks."

    def findings(self) -> Findings:
        table, (trend, about_trend) = self.table, self._trend()
        # A gap that shrinks does not make up for having no network that is wide enough.
        verdicts = {*table.verdict, *([trend] if trend == "fail" else [])}
        verdicts |= {"inconclusive"} if self.refusals and self.theories else set()
        outcome = next(name for name in _OUTCOMES if name in verdicts)
        rows, decimals = list(table.itertuples()), ".5f" if "pilot_width" in self.result else ".4f"
        shown = table[["parametrization", "quantity", "width", "member_width"]].assign(
            predicted=[_with_error(row.predicted, row.predicted_se, decimals) for row in rows],
            measured=[_with_error(row.measured, row.measured_se, decimals) for row in rows],
            gap=[_with_error(row.gap, row.gap_se, "+.1%") for row in rows],
            verdict=table.verdict.replace(_NOT_JUDGED, ""),
        )
        notes = [f"{label} has no prediction: {why}." for label, why in self.refusals.items()]
        notes += [
            f"{label}'s pilot, on its own seeds at the widths {', '.join(map(str, pilot.widths))}, "
            f"has {pilot.summary()}."
            for label, pilot in self.theories.items()
            if isinstance(pilot, PilotModel)
        ]
        judged = table[table.verdict != _NOT_JUDGED].groupby("quantity", sort=False).verdict
        tally = ", ".join(f"{n} in {(own == 'pass').sum()} of {len(own)}" for n, own in judged)
        notes += [f"Cells that pass: {tally}."] if tally else []
        claims = dict.fromkeys(self.claims.values())
        rules = " ".join(f"From width {claim.least_width} on, {claim.words}." for claim in claims)
        closing = f"{HEADLINES[outcome]}. {rules} Each ± is two standard errors over the seeds."
        parts = [abc.about_training(self.result), shown.to_string(index=False)]
        parts += [textwrap.fill(text, 96) for text in (*notes, about_trend, closing) if text]
        tables = {"gaps": table, "gammas": abc.gamma_table(self.result)}
        return Findings("\n\n".join(parts), outcome, tables)

    def figure(self) -> "Figure":
        ks = self.result.k.values.tolist()
        figure = panels.figure(15, 0.6 + 4.4 * (len(ks) - 1))
        axes = figure.subplots(len(ks) - 1, 3, squeeze=False)
        for k, (sizes, gaps, third) in zip(ks[1:], axes, strict=True):
            self._draw(sizes, k, is_relative=False)
            self._draw(gaps, k, is_relative=True)
            if k == ks[1]:
                self._draw(third, 1, is_relative=True)
            else:
                third.remove()
        handles, labels = axes[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside right center", fontsize="small")
        notes = "dashes are the predictions, and bars are two standard errors"
        return panels.titled(figure, f"{self.heading()}; {notes}")

    def _draw(self, ax: "Axes", k: int, is_relative: bool) -> None:
        name = "one network's test error" if k == 1 else rf"$\chi_{{{k}}}$"
        curves = list(self.table[self.table.k == k].groupby("parametrization", sort=False))
        for number, (label, curve) in enumerate(curves):
            look = panels.series(number)
            heights, errors = (
                (100 * curve.gap, 100 * curve.gap_se)
                if is_relative
                else (curve.measured, curve.measured_se)
            )
            # Side by side, so that the bars can be told apart.
            places = curve.width * 1.03 ** (number - (len(curves) - 1) / 2)
            ax.errorbar(places, heights, 2 * errors, markersize=4, label=panels.text(label), **look)
            if not is_relative:
                ax.plot(
                    curve.width, curve.predicted, "_--", color=look["color"], linewidth=1, ms=14
                )
        if is_relative:
            for claim in {c for c in self.claims.values() if k > 1 or c is _LAZY}:
                ax.axhspan(-100 * claim.below, 100 * claim.above, color="0", alpha=0.07, lw=0)
            ax.axhline(0, ls="--", color="0.3", linewidth=1)
        ax.set_title(
            f"{name} against its prediction" if is_relative else f"{name} at equal parameters"
        )
        ax.set_ylabel("measured / predicted − 1, in %" if is_relative else "fall in squared error")
        panels.width_axis(ax, self.result.width.values)
