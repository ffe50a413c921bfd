"""The real sizes of an ensemble's members: how they are set, and how a result states them.

A result states `member_width`. It states `member_samples` and `member_ridge` too if its members
may differ from the single model in those. Of unequal members, they are the one's nearest its peak.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from rftheory.core.parameters import DESIGN, LAYERS, PARAMETERS

_MIXTURE = ("mixture_width", "mixture_ridge_factor", "mixture_weight")


def whole(sizes: Any) -> Any:
    """Rounded down, so that no budget is exceeded, unless only rounding has made it less."""
    return np.floor(np.multiply(sizes, 1 + 1e-12))


class Depth(NamedTuple):
    """A member's number of layers, and how many of the first are common to all members."""

    layers: Any = 1
    shared: Any = 0

    @classmethod
    def of(cls, stated: Mapping[Any, Any]) -> "Depth":
        return cls(*(stated.get(name, PARAMETERS[name].default) for name in LAYERS))

    def description(self) -> dict[str, int]:
        """One layer goes unsaid."""
        return dict(zip(LAYERS, self, strict=True)) if self.layers > 1 else {}


class Budget(NamedTuple):
    """Members of width p have linear · p + square · p² hidden weights for each input."""

    linear: Any
    square: Any

    @classmethod
    def of(cls, input_dim: Any, depth: Depth, k: Any = 1, shared_features: float = 0) -> "Budget":
        """Whatever is common to the K members counts once."""
        is_shared = depth.shared > 0
        own = shared_features + k * (1 - shared_features)
        first_layers = is_shared + (1 - is_shared) * own
        every_layer = depth.shared + (depth.layers - depth.shared) * own
        return cls(first_layers, (every_layer - first_layers) / input_dim)

    def weights(self, width: Any) -> Any:
        return width * (self.linear + self.square * width)

    def width(self, weights: Any) -> Any:
        return 2 * weights / (self.linear + np.sqrt(self.linear**2 + 4 * self.square * weights))


def member_width(
    width: int, k: float, split: bool, input_dim: float, depth: Depth, shared_features: float = 0
) -> int:
    """The widest members with no more weights than the single model. A remainder goes unused."""
    members = Budget.of(input_dim, depth, k if split else 1, shared_features)
    return int(whole(members.width(Budget.of(input_dim, depth).weights(width))))


def _budgets(result: xr.Dataset) -> tuple[Budget, Budget]:
    """Of the single model, and of equal members."""
    stated = {**result.attrs, **result.coords}
    depth, k = Depth.of(stated), stated.get("k", 1) if stated.get("split", True) else 1
    return Budget.of(result.input_dim, depth), Budget.of(result.input_dim, depth, k)


class Members(NamedTuple):
    width: xr.DataArray
    samples: xr.DataArray
    ridge: xr.DataArray

    @classmethod
    def of(cls, result: xr.Dataset) -> "Members":
        return cls(*(result.get(f"member_{name}", result[name]) for name in cls._fields))


def redraws(result: xr.Dataset) -> Any:
    """How many times a member's random units are drawn again from earlier ones."""
    return Depth.of({**result.attrs, **result.coords}).layers - 1


def distinct_rows(rows: Any, samples: Any, bootstrap: Any) -> Any:
    """The mean number of different ones among a member's rows."""
    return rows - bootstrap * (rows + samples * np.expm1(-rows / samples))


def _is_laid_out(result: xr.Dataset) -> bool:
    """Whether `Designs` dealt out the features and the rows."""
    return "common_width" in result.coords


def arguments(result: xr.Dataset, by_member: bool) -> dict[str, Any]:
    """Every setting and coordinate by name, with the sizes that whole rows and features came to.

    With `by_member`, `width` is a member's and `split` is false. Otherwise it is the budget.
    """
    stated = {**result.attrs, **{str(name): array for name, array in result.coords.items()}}
    if "mu1" in stated:
        stated["activation"] = (stated["mu1"], stated["mu_star"])
    elif "spectrum" in stated:
        stated.pop("activation", None)
    if "member_width" not in stated:
        return stated
    if _is_laid_out(result) and (by_member or "own_design" not in stated):
        share = result.member_samples / result.samples
        stated["subsample"] = share.where(stated.get("split_data", 0) == 0, 1)
    if not by_member:
        if not _is_laid_out(result):
            single, members = _budgets(result)
            stated["width"] = single.width(members.weights(result.member_width))
        return stated
    if _is_laid_out(result):
        stated["shared_features"] = (result.common_width / result.member_width).clip(max=1)
    if "depth" in stated:
        stated.pop("shared_features", None)
    return stated | {"width": result.member_width, "split": False}


def mixtures(result: xr.Dataset) -> Iterator[tuple[xr.DataArray, list[dict[str, xr.DataArray]]]]:
    """For each number of members, the cells that are such mixtures, and each member's arguments."""
    if _MIXTURE[0] not in result.coords:
        return
    widths, factors, weights = (result[name] for name in _MIXTURE)
    is_mixture, is_finite = weights.any("member"), factors < np.inf
    columns = {
        "width": widths,
        "p_over_n": widths / result.samples,
        "ridge": (factors.where(is_finite, 0) * result.ridge).where(is_finite, np.inf),
        "time": xr.zeros_like(weights) + result.coords.get("time", np.inf),
    }
    for count in np.unique(result.k.values[is_mixture.values]):
        is_such = is_mixture & (result.k == count)
        columns["weight"] = weights.where(is_such, 1)
        yield is_such, [{n: v.isel(member=i) for n, v in columns.items()} for i in range(count)]


def is_single(result: xr.Dataset) -> xr.DataArray:
    """The cells whose ensemble is the single model itself, so that χ is zero by definition."""
    if "k" not in result.coords or "own_design" in result.attrs:
        return xr.DataArray(False)
    has_every_row = not _is_laid_out(result) or result.member_samples == result.samples
    has_every_row &= result.coords.get("bootstrap", 0) == 0
    return ((result.k == 1) & has_every_row).reset_coords(drop=True)


def single_of(result: xr.Dataset) -> xr.Dataset:
    """The result with the coordinates of the one wide model that each cell's χ compares it with."""
    defaults = {name: PARAMETERS[name].default for name in (*DESIGN, "shared_layers")}
    neutral = {"k": 1, "common_width": 0} | defaults
    changes = {
        name: result[name].variable.copy(data=np.full(result[name].shape, value, float))
        for name, value in neutral.items()
        if name in result.coords
    }
    changes |= {
        f"member_{name}": result[name].variable
        for name in Members._fields
        if f"member_{name}" in result.coords
    }
    return result.assign_coords(changes).drop_vars(_MIXTURE, errors="ignore")


def between_widths(curve: xr.Dataset, points: int) -> xr.Dataset:
    """A result along one sorted axis of widths, with the coordinates of many budgets in between."""
    ends = curve.width.values[[0, -1]]
    widths = np.unique(np.append(np.geomspace(ends[0], ends[1], points).round(), curve.width))
    single, members = (Budget(*map(float, budget)) for budget in _budgets(curve))
    if _is_laid_out(curve):
        # Sizes are left unrounded, and keep the share of the weights that they have at the widest.
        sizes = {"member_width", "common_width", _MIXTURE[0]} & {*map(str, curve.coords)}
        scale = xr.Variable("width", single.weights(widths) / single.weights(ends[1]))
        changes = {
            name: members.width(scale * members.weights(curve[name].variable.isel(width=-1)))
            for name in sizes
        }
    else:
        # Only budgets that are used up: the features that others leave unused would make teeth.
        narrow = np.unique(whole(members.width(single.weights(widths))))
        widths = single.width(members.weights(narrow))
        changes = {"member_width": xr.Variable("width", narrow)}
    return curve.isel(width=np.full(len(widths), -1)).assign_coords({"width": widths, **changes})
