"""What a random-feature result says of its members, and of the single model beside them."""

import numpy as np
import xarray as xr

from rftheory.core.parameters import DESIGN, PARAMETERS

MIXTURE = ("mixture_width", "mixture_ridge_factor", "mixture_weight")


def is_on_data(result: xr.Dataset) -> bool:
    return result.attrs.get("data") != "synthetic" or "data_digest" in result.attrs


def of_member(result: xr.Dataset, name: str) -> xr.DataArray:
    """A member's width, samples or ridge. Of unequal members, it is the one nearest its peak."""
    return result[f"member_{name}" if f"member_{name}" in result.coords else name]


def is_single(result: xr.Dataset) -> xr.DataArray:
    """The cells whose ensemble is the single model itself, so that χ is zero by definition."""
    if "k" not in result.coords or "own_design" in result.attrs:
        return xr.DataArray(False)
    has_every_row = "member_samples" not in result.coords or result.member_samples == result.samples
    return ((result.k == 1) & has_every_row).reset_coords(drop=True)


def single_of(result: xr.Dataset) -> xr.Dataset:
    """The result with the coordinates of the one wide model that each cell's χ compares it with."""
    neutral = {"k": 1, "common_width": 0} | {name: PARAMETERS[name].default for name in DESIGN}
    changes = {
        name: result[name].variable.copy(data=np.full(result[name].shape, value, float))
        for name, value in neutral.items()
        if name in result.coords
    }
    changes |= {
        f"member_{name}": result[name].variable
        for name in ("width", "samples", "ridge")
        if f"member_{name}" in result.coords
    }
    return result.assign_coords(changes).drop_vars(MIXTURE, errors="ignore")


def between_widths(curve: xr.Dataset, points: int) -> xr.Dataset:
    """A result along one sorted axis of widths, with the coordinates of many budgets in between."""
    ends = curve.width.values[[0, -1]]
    widths = np.unique(np.append(np.geomspace(ends[0], ends[1], points).round(), curve.width))
    if "member_samples" in curve.coords:
        # Sizes are left unrounded, in the proportions of the widest ensemble.
        sizes = [
            name for name in ("member_width", "common_width", MIXTURE[0]) if name in curve.coords
        ]
        scale = xr.Variable("width", widths / ends[1])
        changes = {name: scale * curve[name].variable.isel(width=-1) for name in sizes}
    else:
        # Only budgets that K divides: the features that others leave unused would make teeth.
        shares = int(curve.k) if curve.split else 1
        widths = np.unique(widths // shares) * shares
        changes = {"member_width": xr.Variable("width", widths // shares)}
    return curve.isel(width=np.full(len(widths), -1)).assign_coords({"width": widths, **changes})
