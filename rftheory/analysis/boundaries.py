"""The curves on which χ_K changes sign, between any two axes."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rftheory.analysis import search
from rftheory.analysis.maps import on_grid
from rftheory.analysis.phases import resolved_chi
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.results import Floats

if TYPE_CHECKING:
    import pandas as pd


def boundary(model: Model, /, **values: Any) -> "list[pd.DataFrame]":
    """Each curve of χ_K = 0, as a table of points in their order along it.

    The arguments are those of `phase_map`, with two axes. A curve has a point wherever it crosses
    a line of that grid, and the point is refined to a root. A curve that lies within one cell is
    missed. On an axis of whole numbers, such as `k`, only the lines of those numbers count.
    """
    import contourpy
    import pandas as pd

    search.require_members(model)
    axes, setting = on_grid(model, values)
    if len(axes) != 2 or min(setting.shape) < 2:
        raise ValueError(f"a boundary needs two axes of two or more values; got {axes or 'none'}")
    is_real = [not model.parameters[name].domain.is_whole for name in axes]
    lines = [np.unique(setting.arrays[name]) for name in axes]
    for name in (name for name, line in zip(axes, lines, strict=True) if np.isinf(line[-1])):
        raise ValueError(
            f"the axis {name} includes inf, where no curve can be placed; leave it out"
        )
    if not any(is_real):
        raise ValueError("χ has no roots between whole numbers; make one axis a real parameter")
    setting = setting.with_arrays(**{axes[0]: lines[0][:, None], axes[1]: lines[1][None]})
    signs = np.sign(resolved_chi(setting.reviewed(compares=True)))
    contours = contourpy.contour_generator(z=np.ma.masked_equal(signs.T, 0), corner_mask=False)
    curves = (_refined(setting, axes, lines, is_real, places) for places in contours.lines(0))
    return [pd.DataFrame(curve, columns=axes) for curve in curves if len(curve)]


def _refined(
    setting: Setting, axes: list[str], lines: list[Floats], is_real: list[bool], places: Any
) -> Floats:
    """`places` are in steps of the grid. Each is on one line, and halfway between two others."""
    below = np.floor(places + 0.25).astype(int)
    is_between = places - below > 0.25
    points = np.column_stack([line[index] for line, index in zip(lines, below.T, strict=True)])
    cells = setting.rows(np.ravel_multi_index(below.T, setting.shape))
    for axis, name in enumerate(axes):
        rows = np.flatnonzero(is_between[:, axis] & is_real[axis])
        ends = (lines[axis][below[rows, axis] + step] for step in (0, 1))
        points[rows, axis] = search.refine_roots(
            lambda at: evaluate(at, ["chi"])["chi"], cells, rows, name, *ends
        )
    return points[(is_between & is_real).any(axis=1)]
