"""The best value of any parameter, and what is left of the advantage once it is tuned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rftheory.analysis import search
from rftheory.analysis.search import HIGH, LOW
from rftheory.core import checks, evaluation, progress
from rftheory.core.comparison import fall
from rftheory.core.evaluation import evaluate
from rftheory.core.model import Model, Setting
from rftheory.core.results import Floats, Record

DEFAULT_MOST, MOST_WHOLE = 1000, 1_000_000
"""How far a search over whole numbers goes by default, and at most."""
_PER_DECADE, _COARSE_STEP, _COARSE_REACH = 4, 6, 90
_EVEN_POINTS = 41
_BESIDE_THRESHOLD = 1 + np.outer([-1, 1], np.logspace(-9, -1, 9)).ravel()


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Record):
    """The best `value`, and the model's objective there.

    `at_bound` is true at either end of the search, or for a whole number at the upper end only.
    """

    value: Any
    objective: Floats
    at_bound: NDArray[np.bool_]


@dataclass(frozen=True, repr=False, eq=False)
class Tuned(Record):
    """`chi` is `single`'s objective minus `ensemble`'s, and exactly zero within rounding."""

    chi: Floats
    single: Optimum
    ensemble: Optimum


def optimum(model: Model, name: str, /, **values: Any) -> Optimum:
    """The value of the parameter `name` with the least objective, for each cell of the others.

    `min_<name>` and `max_<name>` bound the search. Every whole number is tried, by default up to
    1,000, and the smallest wins a tie. For a real number, every local minimum on a logarithmic
    grid is refined to a zero of the slope and compared with the bounds, which win a tie.
    """
    return _best(_bounded(model, name, values, compares=False), name)


def tuned(model: Model, name: str, /, **values: Any) -> Tuned:
    """χ_K with the parameter `name` tuned separately for the single model and for the ensemble.

    A parameter of the design, such as `subsample`, is tuned for the ensemble alone.
    """
    search.require_members(model)
    if name == "k":
        raise ValueError("χ compares a given K with one model; tune another parameter")
    setting = _bounded(model, name, values, compares=True)
    ensemble = _best(setting, name)
    if name in model.design:
        neutral = np.full(setting.shape, model.design[name])
        alone = setting.with_arrays(**{name: neutral}).single().reviewed(compares=False)
        objective = evaluate(alone, [model.objective])[model.objective]
        single = Optimum(neutral[()], objective, np.zeros(setting.shape, bool)[()])
    else:
        single = _best(_bounded(model, name, values, compares=True, is_single=True), name)
    return Tuned(
        resolved_fall(setting.model, single.objective, ensemble.objective), single, ensemble
    )


def tuned_fields(setting: Setting, name: str, fields: Sequence[str]) -> dict[str, Any]:
    """Any fields, with `name` tuned for each ensemble that they involve. `setting` lacks it."""
    model = setting.model
    if model.parameters[name].domain.is_whole and name != "k":
        raise ValueError(f"of the whole numbers, a map tunes only k; for {name}, use optimum")
    is_shared = name != "k" and name not in model.design

    # The searches find the objective too, which saves compiling another kernel for χ.
    least: dict[Setting, Floats] = {}

    def at_best(side: Setting) -> Setting:
        best = _best(_within(side, name, [None, None]), name)
        progress.advance()
        least[side := side.with_arrays(**{name: best.value})] = best.objective
        return side

    def fall_to_members(other: Setting, field: str) -> Floats:
        before, after = (
            least[side]
            if field == model.objective and side in least
            else evaluate(side, [field])[field]
            for side in (other, members)
        )
        return resolved_fall(model, before, after)

    members = at_best(setting)
    best = {f"best_{name}": members.arrays[name]}
    if name == "k":
        return evaluate(members, fields) | {"best_k": members.arrays["k"].astype(np.int64)}
    own = [field for field in fields if not evaluation.compares([field])]
    found = evaluate(members, own) if own else {}
    if evaluation.compares(fields):
        single = members.single()
        if is_shared:
            # The single model does not vary along an axis of K or of the design.
            neutral = {n: v for n, v in {"k": 1, **model.design}.items() if n in setting.arrays}
            alone = at_best(setting.single().with_arrays(**neutral))
            value = np.broadcast_to(alone.arrays[name], setting.shape).copy()
            least[single := single.with_arrays(**{name: value})] = least[alone]
            best[f"single_best_{name}"] = single.arrays[name]
        falls = {"chi": model.objective, "ensemble_gain": "variance", "shrinkage_cost": "bias"}
        for field in falls.keys() & {*fields}:
            change = fall_to_members(single, falls[field])
            found[field] = 0 - change if field == "shrinkage_cost" else change
        if "increment" in fields:
            has_fewer, k = model.has_fewer(setting), setting.arrays["k"]
            fewer = setting.with_arrays(k=np.where(has_fewer, np.maximum(k - 1, 1), k))
            is_single = members.is_plain and np.all(fewer.arrays["k"] == 1)
            step = fall_to_members(single if is_single else at_best(fewer), model.objective)
            if not has_fewer.all():
                step = np.where(has_fewer, step, fall_to_members(single, model.objective))[()]
            found["increment"] = step
        if "chi_se" in fields:
            found["chi_se"] = model.standard_errors(members, single)["chi"]
    return {field: found[field] for field in fields} | best


def resolved_fall(model: Model, before: Floats, after: Floats) -> Floats:
    """before − after, or zero if that is within the model's rounding."""
    chi = fall(np.asarray(before), after)
    is_tie = np.isfinite(before) & (abs(chi) <= 2 * model.rounding * abs(before))
    return np.where(is_tie, 0.0, chi)[()]


def _bounded(
    model: Model, name: str, values: dict[str, Any], compares: bool, is_single: bool = False
) -> Setting:
    setting, given = search.bind(model, name, values, compares)
    return _within(setting.single() if is_single else setting, name, given)


def _within(setting: Setting, name: str, given: Sequence[Any]) -> Setting:
    """With the bounds that were given, or else the model's own."""
    model = setting.model
    low, high = model.trusted_range(name, setting)
    if not model.parameters[name].domain.is_whole:
        return search.bounded(setting, name, given, low, high)
    least = int(model.design.get(name, 1))
    first = least if given[0] is None else given[0]
    first = checks.whole_number(f"min_{name}", first, MOST_WHOLE, least)
    last = DEFAULT_MOST if given[1] is None else given[1]
    last = checks.whole_number(f"max_{name}", last, MOST_WHOLE, least)
    if first > last:
        raise ValueError(f"min_{name} must be at most max_{name}; got {first} and {last}")
    return setting.with_arrays(**{LOW: np.asarray(first), HIGH: np.clip(high, first, last)})


def _best(setting: Setting, name: str) -> Optimum:
    model, (low, high) = setting.model, (setting.arrays[end] for end in (LOW, HIGH))
    for end in (low, high):
        model.in_range(setting.with_arrays(**{name: end}), compares=name == "k")
    value, objective = minima(setting, name)
    setting.with_arrays(**{name: value}).reviewed(compares=name == "k")
    if model.parameters[name].domain.is_whole:
        return Optimum(value.astype(np.int64)[()], objective[()], (value == high)[()])
    return Optimum(value[()], objective[()], ((value == low) | (value == high))[()])


def minima(setting: Setting, name: str) -> tuple[Floats, Floats]:
    """Each cell's best value and objective, for a setting with the bounds `LOW` and `HIGH`."""
    model = setting.model
    dips = model.lowest_dip(name, setting, *_inner_bounds(setting, name))
    if dips is None:
        return scanned(setting, name)
    low, high = setting.arrays[LOW], setting.arrays[HIGH]
    places = np.stack(np.broadcast_arrays(low, high, np.fmin(dips, high)))
    tried = setting.with_arrays(**{name: places})
    heights = evaluate(tried, [model.objective], allows_nan=True)[model.objective]
    value, least = _first_of_best(model, places, heights)
    if (lost := np.flatnonzero(np.isnan(dips) | np.isnan(heights).any(axis=0))).size:
        value.flat[lost], least.flat[lost] = scanned(setting.rows(lost), name)
    return value, least


def scanned(setting: Setting, name: str) -> tuple[Floats, Floats]:
    """`minima` by the general search, which needs nothing of a model but its kernel."""
    if setting.model.parameters[name].domain.is_whole:
        first, last = setting.arrays[LOW].item(), setting.arrays[HIGH].max(initial=0)
        find, candidates = _among_whole, np.arange(first, max(first, last) + 1)
    else:
        find, candidates = _among_real, _relative_grid(setting.model, name)
    value, objective = np.empty((2, setting.size))

    def work(index: slice, block: Setting) -> None:
        value[index], objective[index] = find(block, name, candidates)

    search.in_blocks(setting, candidates.size, work)
    return value.reshape(setting.shape), objective.reshape(setting.shape)


def _beats(model: Model, challenger: Floats, holder: Floats) -> NDArray[np.bool_]:
    return challenger < holder * (1 - model.rounding * np.sign(holder))


def _first_of_best(model: Model, places: Floats, heights: Floats) -> tuple[Floats, Floats]:
    """Along the first axis. An earlier place wins a tie."""
    value, least = places[0], heights[0]
    for place, height in zip(places[1:], heights[1:], strict=True):
        wins = _beats(model, height, least)
        value, least = np.where(wins, place, value), np.where(wins, height, least)
    return value, least


def _among_whole(block: Setting, name: str, candidates: Floats) -> tuple[Floats, Floats]:
    model, scan = block.model, block.with_arrays(**{name: candidates})
    found = evaluate(scan, [model.objective, "chi"] if name == "k" else [model.objective])
    objective, is_past = found[model.objective], candidates > block.arrays[HIGH]
    merit = -objective
    if name == "k" and scan.has_exact_chi:
        # χ resolves differences that the totals round away, unless the single model diverges.
        merit = np.where(np.isposinf(found["chi"]).any(axis=1, keepdims=True), merit, found["chi"])
    merit = np.where(is_past, -np.inf, merit)
    most = merit.max(axis=1, keepdims=True)
    slack = (
        0
        if name == "k" and scan.has_exact_chi
        else model.rounding * np.nan_to_num(abs(most), posinf=0)
    )
    choice = (merit >= most - slack).argmax(axis=1)
    least = np.take_along_axis(objective, choice[:, None], axis=1)[:, 0]
    if name == "k":
        # If every K diverges as λ → 0, the one that gains most on the way there is the best.
        gains = np.where(is_past, -np.inf, found["chi"])[:, ::-1]
        choice = np.where(np.isposinf(least), len(candidates) - 1 - gains.argmax(axis=1), choice)
    return candidates[choice], least


def _relative_grid(model: Model, name: str) -> Floats:
    """Fine where minima compete, and coarse out to the ends of float64's useful range."""
    first, last = model.decades(name)
    sizes = 10.0 ** np.concatenate([
        np.arange(-_COARSE_REACH, first, _COARSE_STEP),
        np.arange(first, last, 1 / _PER_DECADE),
        np.arange(last, _COARSE_REACH + 1, _COARSE_STEP),
    ])  # fmt: skip
    return np.append(-sizes, sizes) if model.parameters[name].domain.allows_negative else sizes


def _inner_bounds(cells: Setting, name: str) -> tuple[Floats, Floats]:
    """Those of the search, with the nearest values that a kernel takes in place of 0 and inf."""
    domain, low, high = cells.model.parameters[name].domain, cells.arrays[LOW], cells.arrays[HIGH]
    if not domain.allows_negative:
        low = np.maximum(low, domain.smallest)
    return low, np.maximum(np.minimum(high, domain.largest), low)


def _grid(block: Setting, name: str, relative: Floats) -> Floats:
    """A row of points for each cell. Between finite bounds, evenly spaced ones join them."""
    domain, (low, high) = block.model.parameters[name].domain, _inner_bounds(block, name)
    parts = [(relative * block.model.scale(name, block)).clip(low, high)]
    if (is_bounded := (high < domain.largest) | (high == domain.most)).any():
        even = np.linspace(low[:, 0], high[:, 0], _EVEN_POINTS, axis=1)
        parts.append(np.where(is_bounded, even, high))
    for size in block.model.thresholds(name, block):
        parts.append((size * _BESIDE_THRESHOLD).clip(low, high))
    grid = np.sort(np.hstack(parts))
    return grid[:, (np.diff(grid, prepend=-np.inf) > 0).any(axis=0)]


def _among_real(block: Setting, name: str, candidates: Floats) -> tuple[Floats, Floats]:
    model, grid = block.model, _grid(block, name, candidates)

    def objective_at(cells: Setting, points: Floats) -> Floats:
        return evaluation.objective_and_slope(cells.with_arrays(**{name: points}), name)[0]

    def slope_of(cells: Setting) -> Floats:
        return evaluation.objective_and_slope(cells, name)[1]

    scan = block.with_arrays(**{name: grid})
    heights, slopes = evaluation.objective_and_slope(scan, name)
    fix = f"keep the search away from there with min_{name} and max_{name}"
    evaluation.refuse_nan(scan, model.objective, heights, fix)

    bounds = np.hstack([block.arrays[LOW], block.arrays[HIGH]])
    # At 0 or inf a kernel may read 0/0, and the nearest point of the grid is then its limit.
    at_bounds = objective_at(block, bounds)
    at_bounds = np.where(np.isnan(at_bounds), heights[:, [0, -1]], at_bounds)
    value, least = _first_of_best(model, bounds.T, at_bounds.T)

    rows, columns = np.nonzero((slopes[:, :-1] < 0) & (slopes[:, 1:] >= 0))
    dips = search.refine_roots(
        slope_of, block, rows, name, grid[rows, columns], grid[rows, columns + 1]
    )
    depths = objective_at(block.rows(rows), dips[:, None])[:, 0]
    deepest = np.full(len(least), np.inf)
    np.fmin.at(deepest, rows, depths)
    wins = (depths == deepest[rows]) & _beats(model, depths, least[rows])
    value[rows[wins]], least[rows[wins]] = dips[wins], depths[wins]

    # A kernel with steps in it has minima that no slope shows.
    lowest, place = heights.min(axis=1), grid[np.arange(len(grid)), heights.argmin(axis=1)]
    wins = _beats(model, lowest, least)
    return np.where(wins, place, value), np.where(wins, lowest, least)
