"""μP networks at a finite width, as a `Model` of the width and K that is fitted to a pilot.

A network of width m has the bias B∞ + b/m + b′/m² and the variance v/m + v′/m². Without the terms
in 1/m², a pilot of affordable widths would misjudge b itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy import special

from rftheory.core.domains import COUNT, Domain
from rftheory.core.model import Model, Setting
from rftheory.core.parameters import PARAMETERS, Parameter
from rftheory.core.results import Floats
from rftheory.data import Data
from rftheory.networks.parametrization import Parametrization
from rftheory.networks.wide_kernels import MEASURE_IT, check_regular

WIDTH = Parameter(
    "width", Domain("a width, at least 1", 1, 1e9), None, "n", "one network's width n",
    "The width n of the single network, whose weights the K members share.",
)  # fmt: skip
MEMBERS = replace(PARAMETERS["k"], domain=COUNT)
_MOST_DRIFT, _MOST_SURPRISE = 1.5, 0.1
"""The factor by which n·Var may differ among a pilot's widths, and the share by which the widest
may miss, beyond three standard errors, what the other two lead one to expect."""
_DRIFT_SHARE, _ROUGH_SHARE = 1 / 2, 1 / 3
"""A standard error also holds these shares of the drift and, with two hidden layers, of χ."""


def check_mup(parametrization: Parametrization) -> None:
    if not check_regular(parametrization).feature_learning:
        raise ValueError(
            "the parametrization learns no features, so it needs no pilot; use network_limit"
        )
    if not parametrization.trains_as("mup"):
        raise ValueError(
            "the parametrization learns features but is not μP, for which alone a pilot is known "
            f"to work. {MEASURE_IT}"
        )
    if (depth := parametrization.hidden_layers) > 2:
        raise ValueError(f"a pilot takes one or two hidden layers; got {depth}. {MEASURE_IT}")


class Budget(NamedTuple):
    """A network of width m has m(`ends` + `middle` m) weights. None may be below `least_width`."""

    ends: float
    middle: float
    least_width: float

    @classmethod
    def of(cls, data: Data, hidden_layers: int, least_width: int) -> "Budget":
        ends = data.x.shape[1] + data.y.shape[1]
        return cls(float(ends), hidden_layers - 1.0, float(least_width))

    def weights(self, width: Any) -> Any:
        return width * (self.ends + self.middle * width)

    def units(self, width: Any, k: Any) -> Any:
        """Km, for K members with the weights of one network. It takes NumPy or JAX."""
        weights = self.weights(width)
        return 2 * weights / (self.ends + (self.ends**2 + 4 * self.middle * weights / k) ** 0.5)

    def most_members(self, width: Any) -> Any:
        return np.floor(self.weights(width) / self.weights(self.least_width))

    def check(self, width: ArrayLike, k: ArrayLike) -> None:
        width, k = np.broadcast_arrays(width, k)
        if (is_narrow := k > self.most_members(width)).any():
            n, members = width[is_narrow][0], k[is_narrow][0]
            raise ValueError(
                f"at width={n:g} and k={members:g}, a member has the width "
                f"{self.units(n, members) / members:.4g}, and the pilot says nothing below its "
                f"least, {self.least_width:g}. Raise width, lower k, or run a narrower pilot"
            )


class Law(NamedTuple):
    """B∞, b, v, b′ and v′."""

    bias: float
    b: float
    v: float
    b_next: float
    v_next: float
    budget: Budget


def _kernel(*, width: Array, k: Array, constants: Law) -> dict[str, Array]:
    units = constants.budget.units(width, k)
    small = k / units
    bias = constants.bias + small * (constants.b + small * constants.b_next)
    init = (constants.v + small * constants.v_next) / units
    errors = {"bias": bias, "init": init, "variance": init, "total": bias + init}
    # The training rows and their labels are fixed.
    fixed = dict.fromkeys(("samp", "noise"), jnp.zeros_like(bias))
    return errors | fixed | {"member_width": units / k}


class PilotModel(Model):
    """`bias` and `variance` are one network's, as (trial, width), at three rising `widths`.

    Maps record `about`.
    """

    def __init__(
        self,
        widths: Sequence[int],
        bias: Floats,
        variance: Floats,
        hidden_layers: int,
        data: Data,
        about: Mapping[str, Any],
    ) -> None:
        self.widths, self.hidden_layers, self._about = tuple(widths), hidden_layers, about
        scaled, (narrow, middle, wide) = variance * widths, 1 / np.array(widths)
        _check_steady(widths, scaled)
        slopes = np.diff(bias) / np.diff([narrow, middle, wide])
        b_next = (slopes[:, 0] - slopes[:, 1]) / (narrow - wide)
        b = slopes[:, 1] - b_next * (middle + wide)
        # There are many more narrow networks than wide ones, so they give the variance's drift.
        v_next = (scaled[:, 0] - scaled[:, 1]) / (narrow - middle)
        limit, v = bias[:, 2] - wide * (b + b_next * wide), scaled[:, 2] - v_next * wide
        self._by_trial = np.array([limit, b, v, b_next, v_next])
        self._covariance = np.cov(self._by_trial) / len(bias)
        self.errors_in_interval = float(special.stdtrit(len(bias) - 1, 0.975))
        law = Law._make(
            [*self._by_trial.mean(axis=1).tolist(), Budget.of(data, hidden_layers, widths[0])]
        )
        super().__init__(
            "μP pilot", [WIDTH, MEMBERS], ["bias", "samp", "init", "noise", "variance", "total"],
            _kernel, constants=law, extras=["member_width"],
        )  # fmt: skip

    def _basis(self, member_width: Any, k: Any) -> Floats:
        """What each coefficient adds to the error of K members, along a last axis.

        The last entry is by how much that error departs from the plain 1/n law of the pilot's
        wider networks.
        """
        small, (_, middle, wide), law = 1 / member_width, 1 / np.array(self.widths), self.constants
        drift = (small - wide) * (law.b_next * (small - middle) + law.v_next * small / k)
        terms = np.broadcast_arrays(1.0, small, small / k, small**2, small**2 / k, drift)
        return np.stack(terms, axis=-1)

    def _error(self, basis: Floats, is_chi: bool) -> Floats:
        terms, drift = basis[..., :-1], basis[..., -1]
        spread = np.sum(terms @ self._covariance * terms, axis=-1).clip(0)
        rough = terms @ self._by_trial.mean(axis=1) * (is_chi and self.hidden_layers > 1)
        return np.sqrt(spread + (_DRIFT_SHARE * drift) ** 2 + (_ROUGH_SHARE * rough) ** 2)

    def standard_errors(
        self, setting: Setting, baseline: Setting | None = None
    ) -> dict[str, Floats]:
        width, k = setting.arrays["width"], setting.arrays["k"]
        members = self._basis(np.where(k == 1, width, self.constants.budget.units(width, k) / k), k)
        single = self._basis((baseline or setting).arrays["width"], 1)
        return {"total": self._error(members, False), "chi": self._error(single - members, True)}

    def errors_of_v_and_b(self) -> Floats:
        (_, middle, wide), law = 1 / np.array(self.widths), self.constants
        # No extrapolation goes further than these two, so they take the whole of their drift.
        drifts = np.array([law.v_next * wide, law.b_next * (middle + wide)]) / _DRIFT_SHARE
        return self._error(np.column_stack([np.eye(5)[[2, 1]], drifts]), is_chi=False)

    def chi_by_trial(self, width: int, member_width: int, k: int) -> Floats:
        """Each trial's own prediction, for real networks whose weights need not match exactly."""
        return (self._basis(width, 1) - self._basis(member_width, k))[:-1] @ self._by_trial

    @property
    def uncertain(self) -> tuple[str, ...]:
        return "total", "chi"

    def attributes(self, setting: Setting) -> dict[str, Any]:
        v_se, b_se = self.errors_of_v_and_b().tolist()
        fitted = {"v": self.constants.v, "v_se": v_se, "b": self.constants.b, "b_se": b_se}
        return super().attributes(setting) | dict(self._about) | fitted

    def in_range(self, setting: Setting, compares: bool) -> None:
        if "width" in setting.arrays:
            width, k = setting.arrays["width"], setting.arrays.get("k", 1)
            self.constants.budget.check(width, k)

    def summary(self) -> str:
        """v and b, each with two standard errors."""
        law, (of_v, of_b) = self.constants, 2 * self.errors_of_v_and_b()
        return f"v = {law.v:.3g} ± {of_v:.2g} and b = {law.b:.3g} ± {of_b:.2g}"

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike]:
        if name == "width":
            raise ValueError("width is the budget, which has no best value; give it a number")
        return 1, self.constants.budget.most_members(setting.arrays["width"])

    def target_power(self, setting: Setting) -> Floats | float:
        return abs(self.constants.bias) or 1.0


def _check_steady(widths: Sequence[int], scaled: Floats) -> None:
    """`scaled` is n·Var, as (trial, width)."""
    if np.isnan(scaled).any():
        raise ValueError("training diverged in some of the pilot's networks; lower gamma")
    means = scaled.mean(axis=0)
    if not means.any():
        raise ValueError(
            "the pilot's networks all give the same output; check that the inputs are not all zero"
        )
    narrow, middle, wide = 1 / np.array(widths)
    ahead = (wide - middle) / (middle - narrow)
    misses = scaled @ [ahead, -1 - ahead, 1]
    surprise = abs(misses.mean()) - 3 * misses.std(ddof=1) / np.sqrt(len(misses))
    if means.max() > _MOST_DRIFT * means.min() or surprise > _MOST_SURPRISE * means[1]:
        errors = scaled.std(axis=0, ddof=1) / np.sqrt(len(scaled))
        found = ", ".join(
            f"{mean:.3g} ± {2 * error:.2g} at width {width}"
            for mean, error, width in zip(means, errors, widths, strict=True)
        )
        raise ValueError(
            f"n·Var is not steady across the widths, so the 1/n law does not hold here: it is "
            f"{found}. Lower gamma, or give the pilot larger widths, or more trials if those "
            f"margins are wide. {MEASURE_IT}"
        )
