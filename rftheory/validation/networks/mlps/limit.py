"""Pools of real MLPs, for comparison with `network_limit` or, under μP, with a pilot."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from rftheory.networks.lazy_training import check_rows
from rftheory.networks.pilot_model import check_mup
from rftheory.networks.wide_kernels import check_regular
from rftheory.validation.networks import pools
from rftheory.validation.networks.mlps import dealing
from rftheory.validation.networks.mlps.base import AbcStudy, Fit, warn_of_divergence
from rftheory.validation.networks.mlps.settings import SQUARE, LimitSettings
from rftheory.validation.running.estimates import Arrays
from rftheory.validation.running.settings import takes

_PILOT = "pilot"


class LimitStudy(AbcStudy):
    """The study behind `abc_limit`. A unit is a pool of `members` networks, or a pilot's trial."""

    kind = "abc-limit"
    declared = LimitSettings
    shares_units = True

    def __init__(self, given: LimitSettings) -> None:
        super().__init__(given)
        # What has no prediction is refused now, and not once it has been trained.
        self.pilots: dict[int, tuple[int, ...]] = {}
        for index, (label, parametrization) in enumerate(self.parametrizations.items()):
            try:
                if check_regular(parametrization).feature_learning:
                    check_mup(parametrization)
                    self.pilots[index] = dealing.checked_widths(
                        "pilot_widths", given.pilot_widths, parametrization.hidden_layers
                    )
            except ValueError as error:
                raise ValueError(f"{label}: {error}") from None
        if given.pilot_widths and not self.pilots:
            raise ValueError("pilot_widths is for μP, which is not among the parametrizations")
        check_rows(self.samples, self.test_points)
        if self.loss != SQUARE or self.batch_size != self.samples:
            raise ValueError(
                "the limit is for full batches and the squared loss; leave batch_size and loss "
                "out, or measure other training with the study abc-split"
            )
        self.members, self.ks = given.members, sorted({1, *given.ks})
        if len(self.ks) < 2:
            raise ValueError("ks needs a K above 1, to compare with the single model")
        self.splits = [self._splits(index) for index in range(len(self.parametrizations))]

    def _splits(self, index: int) -> pools.Splits:
        return pools.Splits.of(self.widths, self.ks, lambda n: self.shape(index, n).parameters)

    def settings(self) -> dict[str, Any]:
        pilots = {"pilots": list(self.pilots.values())} if self.pilots else {}
        return super().settings() | {"ks": self.ks, "members": self.members} | pilots

    def trained_widths(self, index: int) -> list[int]:
        return self.splits[index].pools

    def units(self) -> list[str]:
        pilots = itertools.product(self.pilots, range(self.trials))
        return super().units() + [self._pilot_unit(index, trial) for index, trial in pilots]

    def _pilot_unit(self, index: int, trial: int) -> str:
        """Its last part names its seeds, which no pool has."""
        return f"fit-{index}-{self.pilots[index][-1]}-{_PILOT}{trial}"

    def networks_in(self, unit: str) -> int:
        return 3 * dealing.POOL if _PILOT in unit else self.members

    def bytes_needed(self) -> int:
        pilots = (self.shape(index, widths[-1]) for index, widths in self.pilots.items())
        return super().bytes_needed() + max((p.bytes_in_training for p in pilots), default=0)

    def measure(self, fit: Fit) -> Arrays:
        if not fit.trial.startswith(_PILOT):
            return dealing.pool_terms(map(fit.train, fit.members(self.members)), *self.test_rows())
        wide, x = list(fit.members(dealing.POOL)), self.training_rows()[0]
        widths = self.pilots[fit.index]
        return {"terms": dealing.pilot_trial(wide, widths, fit.train, x, self.test_rows())}

    def _pilot_results(self, result_of: Callable[[str], Arrays]) -> dict[str, Any]:
        """A lazy parametrization has no pilot: its widths are zero, and its terms NaN."""
        widths = np.zeros((len(self.parametrizations), 3), int)
        terms = np.full((2, len(widths), self.trials, 3), np.nan)
        for index, trial in itertools.product(self.pilots, range(self.trials)):
            widths[index] = self.pilots[index]
            terms[:, index, trial] = result_of(self._pilot_unit(index, trial))["terms"]
        dims = ("parametrization", "trial", "pilot_size")
        return {
            "pilot_width": (dims[::2], widths),
            "pilot_bias": (dims, terms[0]),
            "pilot_variance": (dims, terms[1]),
        }

    def combine(self, result_of: Callable[[str], Arrays]) -> xr.Dataset:
        widths = np.array([splits.member_widths for splits in self.splits])
        bias, variance, diverged = np.empty((3, *widths.shape, self.trials))
        by_row = np.zeros((*widths.shape[:2], self.test_points))
        for cell, trial in itertools.product(np.ndindex(widths.shape), range(self.trials)):
            unit, place = result_of(f"fit-{cell[0]}-{widths[cell]}-{trial}"), (*cell, trial)
            bias[place], diverged[place] = unit["bias"], unit["diverged"]
            variance[place] = unit["row_variance"].mean()
            if self.ks[cell[2]] == 1:
                by_row[cell[:2]] += unit["row_variance"] / self.trials
        dims = ("parametrization", "width", "k", "trial")
        (x, y), (x_test, y_test) = self.training_rows(), self.test_rows()
        result = self.searches(result_of).assign_coords(
            width=self.widths, k=self.ks, member_width=(dims[:3], widths)
        )
        # The rows travel with the result, so that it can be judged wherever it is opened.
        result = result.assign(
            member_bias=(dims, bias),
            member_variance=(dims, variance),
            row_variance=((*dims[:2], "test_row"), by_row),
            diverged=((*dims[:2], "trial"), diverged.any(axis=2).astype(np.int8)),
            x=(("row", "input"), x),
            y=(("row", "output"), y),
            x_test=(("test_row", "input"), x_test),
            y_test=(("test_row", "output"), y_test),
        )
        warn_of_divergence(result.diverged)
        return result.assign(self._pilot_results(result_of) if self.pilots else {})


@takes(LimitSettings)
def abc_limit(given: LimitSettings) -> xr.Dataset:
    """K narrow MLPs against one wide one, for `report` to compare with their limit or a pilot."""
    return LimitStudy(given).run()
