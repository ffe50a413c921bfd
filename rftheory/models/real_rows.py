"""A data set as a source, corrected for rows and features that are not all alike."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rftheory.core.evaluation import evaluate
from rftheory.core.model import Setting
from rftheory.core.parameters import ANOVA, OUTPUTS, Output
from rftheory.core.results import Floats
from rftheory.models.sources import Extent, Need, Source
from rftheory.models.spectral import OfSpectrum
from rftheory.models.theory import EQUAL, RIDGE, theory
from rftheory.solvers.numerics import splines
from rftheory.solvers.numerics.row_grids import (
    CORRECTIONS,
    LOG_R,
    NOISE_NODES,
    PENALTIES,
    RESIZED_WIDTHS,
    WIDTHS,
)
from rftheory.solvers.readouts import real_rows
from rftheory.solvers.readouts.real_rows import Tables
from rftheory.spectra import misclassification, narrow_fits
from rftheory.spectra.row_sums import RowSums

_OWN_ERROR = (
    Output("margin", label="the method's own error, as a share of the test error"),
    Output("narrow_doubt", label="the part of the margin from the narrow fits"),
    Output("unlike_rows", label="spread of the change in the rows' influence"),
    Output("log_r", label="log of the matching kernel ridge", signed=True),
    Output("place", label="place among the narrow fits' penalties", signed=True),
)
_LEAST_RESOLVED = 5e-4
"""The tables cannot tell two errors apart that differ by less than this share."""


def _where_resolved(misses: Floats) -> Floats:
    """Each correction, shrunk by as much as its own noise could account for."""
    values, errors = np.split(misses, 2, axis=-1)
    kept = np.maximum(1 - errors**2 / np.maximum(values**2, 1e-30), 0)
    return np.concatenate([kept * values, errors[..., :2]], axis=-1)


def _every_field(setting: Setting) -> dict[str, Floats]:
    """One compiled program gives them all."""
    return evaluate(setting, [*setting.model.outputs, *setting.model.extras])


class RealRows(OfSpectrum):
    """It answers for plain ensembles at convergence, and hands the rest to the `plain` source."""

    method, solves_pairs, ridge_readout = "rows", False, staticmethod(real_rows.ridge)

    def __init__(self, plain: OfSpectrum, sums: RowSums, tables: Tables | None = None) -> None:
        """Without `tables`, they are made from the sums and corrected by the narrow fits."""
        super().__init__(plain.modes)
        self.plain, self.sums, self.search_decades = plain, sums, (-14, 8)
        self.extras = (*ANOVA, *_OWN_ERROR, *([OUTPUTS["error"]] if sums.has_classes else []))
        if tables is not None:
            self.tables = tables

    @cached_property
    def tables(self) -> Any:
        """`Tables`, of NumPy's arrays."""
        sums, tables = self.sums, self._tables(is_whole=True)
        if len(sums.narrow):
            of_rows = RealRows(self.plain, sums, self._tables(is_whole=False))
            narrow = of_rows._misses(sums.narrow[None], np.array([self.modes.rows]), WIDTHS)[0]
            tables = tables._replace(narrow=narrow[..., : len(CORRECTIONS)])
            left = RealRows(self.plain, sums, tables)._misses(
                sums.resized, sums.sizes, RESIZED_WIDTHS
            )
            tables = tables._replace(resized=_where_resolved(left))
        # Set last, so that the narrow fits correct the tables and not the floor.
        return tables._replace(floor=sums.floor)

    def for_kinds(self, kinds: Collection[str]) -> Source:
        return self if {*kinds} <= {self.kind, RIDGE.kind, EQUAL.kind} else self.plain

    def constants(self, needs: Collection[Need]) -> Tables:
        return self.tables

    def cell_cost(self, needs: Collection[Need]) -> int:
        """Every call then goes in pieces of one size, and so compiles once."""
        return 128

    def _tables(self, is_whole: bool) -> Any:
        """Without the narrow fits. Unless `is_whole`, they describe the M rows alone."""
        sums, modes, means = self.sums, self.modes, self.sums.means.copy()
        means[:, -1] *= is_whole
        errors, size = np.zeros((len(LOG_R), NOISE_NODES, NOISE_NODES)), np.zeros(len(LOG_R))
        if sums.has_classes:
            errors, size = (
                sums.errors + is_whole * sums.error_shift[:, None, None],
                sums.output_size,
            )
        rank = np.inf if modes.eigenvalues.all() else np.count_nonzero(modes.eigenvalues)
        shift = 1 / (sums.rows_of_mean - 1) if modes.has_intercept else np.inf
        power = modes.total_power * ((1 + shift) ** 2 if modes.has_intercept else 1)
        numbers = (
            WIDTHS[len(sums.narrow) - 1], modes.rows, self.ridge_unit(), modes.outputs, power, rank,
            0, shift, sums.majority or 1 / modes.outputs, modes.trace,
        )  # fmt: skip
        fields: list[Any] = [
            *(splines.coefficients(v, (0, 1)) for v in (sums.odds, sums.sums, sums.spread)),
            splines.coefficients(means, (0,)),
            np.zeros((len(WIDTHS), len(PENALTIES), len(CORRECTIONS))),
            np.zeros((len(sums.sizes), len(RESIZED_WIDTHS), len(PENALTIES), len(CORRECTIONS))),
            np.log(sums.sizes),
            errors,
            *(splines.coefficients(v, (0,)) for v in (size, sums.unfitted_mean)),
            *map(np.float64, numbers),
        ]
        return Tables(*fields)

    def _misses(self, measured: Floats, sizes: Floats, widths: np.ndarray) -> Floats:
        """(size, width, penalty, correction): how the fits differ from the tables so far.

        A width that was not fitted takes the one before. The corrections fade at huge penalties.
        """
        sizes, widths = sizes[:, None, None, None], widths[:, None, None]
        ridges = narrow_fits.MEASURED[:, None] * self.ridge_unit() / (widths * sizes)
        asked = {"width": widths, "samples": sizes, "ridge": ridges, "k": [1, np.inf, 4]}
        predicted = _every_field(theory(self).bind(asked | {"split": False}))
        found = np.zeros((len(sizes), len(widths), len(PENALTIES), narrow_fits.QUANTITIES))
        for cell in np.ndindex(found.shape[:2]):
            if cell[1] >= measured.shape[1] or not measured[cell][:, 0].all():
                found[cell] = found[cell[0], max(cell[1] - 1, 0)]
                continue
            values, errors = np.hsplit(measured[cell].copy(), 2)
            values[:, 1] = values[:, 1].clip(1e-3 * values[:, 0])
            errors[:, :2] /= values[:, :2]
            errors[:, 2:] /= np.maximum(values[:, 2:] * (1 - values[:, 2:]), 1e-9)
            totals = np.log(values[:, :2] / np.maximum(predicted["total"][cell][:, :2], 1e-300))
            rates = [values[:, 2:], predicted.get("error", predicted["total"])[cell][:, ::2]]
            odds = np.subtract(*(misclassification.log_odds(v, self.tables.rows) for v in rates))
            misses = np.hstack([totals, odds * self.sums.has_classes, errors]).clip(-5, 5)
            places = predicted["place"][cell][:, 0]
            places, misses = np.append(places, places[-1] + 2), np.vstack([misses, 0 * misses[-1]])
            nodes = np.arange(len(PENALTIES))
            found[cell][:-1] = np.transpose([np.interp(nodes[:-1], places, v) for v in misses.T])
        return found

    def is_extrapolated(self, setting: Setting) -> bool:
        """Whether a planned model has more rows than the spectrum was taken from."""
        return self.modes.has_intercept and bool(setting.arrays["samples"] > self.tables.rows)

    def cautions(self, extent: Callable[[], Extent | None]) -> Iterator[str]:
        if asked := extent():
            beyond = np.where(asked.rows > self.tables.rows, asked.usable, 0)
            yield from self._about_question(asked._replace(usable=beyond))

    def standard_errors(self, setting: Setting, baseline: Setting) -> dict[str, Floats]:
        """The draw of the rows, and half of the method's own `margin`."""
        ours, theirs = _every_field(setting), _every_field(baseline)
        plain = [replace(side, model=theory(self.plain)) for side in (setting, baseline)]
        drawn, unit = self.plain.standard_errors(*plain), evaluate(plain[0], ["total"])["total"]
        with np.errstate(invalid="ignore", divide="ignore"):
            scale = np.nan_to_num(ours["total"] / unit, nan=1, posinf=1)
            scale = scale * np.interp(ours["log_r"], LOG_R, self.sums.scatter_ratio)
            found = {
                name: np.hypot(scale * drawn[name], ours["margin"] / 2 * ours[name])
                for name in drawn.keys() - {"chi"}
            }
            # The two models err together, apart from their narrow fits and what tells them apart.
            differs = ours["variance"] + theirs["variance"] + abs(ours["bias"] - theirs["bias"])
            own = [side["narrow_doubt"] * side["total"] for side in (ours, theirs)]
            shared = np.maximum(
                *(side["margin"] / 2 - side["narrow_doubt"] for side in (ours, theirs))
            )
            own.append(_LEAST_RESOLVED * ours["total"])
            chi = np.sqrt(sum(part**2 for part in (scale * drawn["chi"], shared * differs, *own)))
        is_same = setting.is_single & (setting.arrays["ridge"] == baseline.arrays["ridge"])
        found["chi"] = np.where(is_same, 0, chi)
        if self.sums.has_classes:
            rate = ours["error"]
            found["error"] = np.sqrt(rate * (1 - rate) / self.tables.rows)
        return {name: np.where(np.isnan(value), np.inf, value)[()] for name, value in found.items()}
