"""The designs that a study asks for, and each one in whole features and rows at each width."""

import hashlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rftheory.core import checks
from rftheory.core.layouts import Layout
from rftheory.core.parameters import DESIGN, LAYERS, PARAMETERS, ROWS
from rftheory.core.results import Floats
from rftheory.validation.features.arrangements import arranged
from rftheory.validation.features.ensembles import checked_depth
from rftheory.validation.features.members import Budget, Depth, distinct_rows, member_width, whole
from rftheory.validation.features.settings import RidgeSettings, SgdSettings
from rftheory.validation.features.tasks import Task
from rftheory.validation.running.settings import MOST_CELLS

MOST_MEMBERS = 64
"""Every member of a design is really fitted."""
_MOST_ROUNDING = 0.02
_SET_BY_STUDY = ("width", "samples", "input_dim", "ridge", "k")
_NEUTRAL = {name: float(PARAMETERS[name].default or 0) for name in DESIGN}


@dataclass(frozen=True, eq=False)
class Cell:
    """One ensemble. `ridges` and `weights` are (member, setting)."""

    features: list[np.ndarray]
    row_counts: np.ndarray
    rows: list[np.ndarray] | None
    """None if each member draws its own."""
    ridges: Floats
    weights: Floats
    depth: Depth
    bootstrap: np.ndarray
    """Whether each member draws with replacement."""
    has_spare: bool
    """Whether a lone member has a second of no weight, which is there only to disagree with it."""

    @classmethod
    def of(
        cls, layouts: list[Layout], samples: int, depth: Depth, has_spare: bool = False
    ) -> "Cell":
        """From a layout in whole numbers for each value of the study's ridge."""
        first, sizes = layouts[0], ("rows", "shared_features", "shared_rows")
        if not all(
            np.array_equal(getattr(first, n), getattr(o, n)) for o in layouts for n in sizes
        ):
            raise ValueError("the design's sizes depend on the ridge, so simulate one at a time")
        if min(first.widths.min(), first.rows.min()) < 1:
            raise ValueError(
                "a member would have no features or no rows; raise widths or samples, or lower K"
            )
        rows = first.shared_rows
        return cls(
            arranged(first.shared_features.astype(int), math.inf, "features"),
            first.rows.astype(int),
            None if rows is None else arranged(rows.astype(int), samples, "rows"),
            np.stack([layout.ridges for layout in layouts], axis=1),
            np.stack([layout.weights for layout in layouts], axis=1),
            depth,
            np.zeros(len(first.rows), bool) if first.bootstrap is None else first.bootstrap,
            has_spare,
        )

    @property
    def widths(self) -> np.ndarray:
        return np.array(list(map(len, self.features)))

    @property
    def common_width(self) -> int:
        """The features that the first and last members both have. At depth they share layers."""
        return np.intersect1d(self.features[0], self.features[-1]).size * (self.depth.layers == 1)

    def nearest_peak(self, samples: int) -> int:
        """The member whose width is closest to its rows. Its finite size matters most."""
        is_idle = np.isinf(self.ridges[:, 0]) | ~self.weights.any(axis=1)
        rows = distinct_rows(self.row_counts, samples, self.bootstrap)
        return int(np.where(is_idle, np.inf, abs(self.widths - rows)).argmin())


def _rows(samples: int, count: int, table: Mapping[str, Any], fitted: int) -> dict[str, Any]:
    """The fields of a `Layout` that concern rows, for a design of `count` members."""
    subsample, bootstrap, split_data = (table.get(name, _NEUTRAL[name]) for name in ROWS)
    if split_data and subsample < 1:
        raise ValueError(checks.SPLIT_AND_SUBSAMPLE)
    if split_data and bootstrap:
        raise ValueError(checks.SPLIT_AND_SUBSAMPLE.replace("subsample", "bootstrap"))
    if split_data and samples % count:
        raise ValueError(
            f"split_data needs samples to be a multiple of K; got {samples} and {count}"
        )
    rows = samples // count if split_data else round(subsample * samples)
    return {
        "rows": np.full(fitted, float(rows)),
        "shared_rows": rows * np.eye(count) if split_data and count > 1 else None,
        "bootstrap": np.full(fitted, bool(bootstrap)),
    }


def _equal_layout(
    width: int, task: Task, ridge: float, depth: Depth, table: Mapping[str, Any], least: int = 1
) -> Layout:
    """Members of no weight make their number up to `least`."""
    count = checks.whole_number("in a design, K", table.get("k", 1), MOST_MEMBERS)
    if (common := table.get("shared_features", 0)) and depth.layers > 1:
        raise ValueError(
            "at depth, members have whole layers in common; use shared_layers, not shared_features"
        )
    each = member_width(width, count, table.get("split", True), task.input_dim, depth, common)
    ones = np.ones(fitted := max(count, least))
    return Layout(
        each * ones,
        ridges=ridge * ones,
        weights=(np.arange(fitted) < count) / count,
        shared_features=np.where(np.eye(fitted), each, round(common * each)),
        **_rows(task.samples, count, table, fitted),
    )


def _mixed_layout(
    width: int, task: Task, ridge: float, depth: Depth, table: Mapping[str, Any]
) -> Layout:
    if depth.shared:
        raise ValueError("a mixture's members have layers of their own; leave shared_layers out")
    budget = Budget.of(task.input_dim, depth)
    widths = whole(budget.width(np.multiply(table["shares"], budget.weights(width))))
    ridges = np.array([math.inf if f == math.inf else ridge * f for f in table["ridge_factors"]])
    rows, weights = _rows(task.samples, len(widths), table, len(widths)), np.array(table["weights"])
    return Layout(widths, ridges=ridges, weights=weights, shared_features=np.diag(widths), **rows)


def _own_layout(design: Any, values: dict[str, float]) -> Layout:
    exact: Layout = design.layout(values, MOST_MEMBERS)
    for name in ("widths", "rows"):
        sizes = getattr(exact, name)
        for size in sizes[whole(sizes) < (1 - _MOST_ROUNDING) * sizes]:
            raise ValueError(
                f"at width={values['width']:g}, a member's {name.replace('widths', 'width')} of "
                f"{size:.4g} would be rounded by over {_MOST_ROUNDING:.0%}; choose sizes that "
                "make it a whole number"
            )
    sized = ("widths", "rows", "shared_features", "shared_rows")
    return replace(exact, **{n: whole(v) for n in sized if (v := getattr(exact, n)) is not None})


class Designs:
    """The cells of a study in which some ensemble is not the plain one, in the order of `axes`."""

    def __init__(self, given: RidgeSettings | SgdSettings, task: Task, ridges: Floats) -> None:
        self._given, self._task = given, task
        self.keywords = {n: v for n in DESIGN if (v := getattr(given, n)) != _NEUTRAL[n]}
        if (given.designs is not None) + (given.design is not None) + bool(self.keywords) > 1:
            raise ValueError(f"give only one of design, designs, and {', '.join(DESIGN)}")
        self.values = dict(given.parameters or {}) | self.keywords
        own = [] if given.design is None else [symbol.name for symbol in given.design.symbols]
        for name in (
            name for name in given.parameters or {} if name not in own or name in _SET_BY_STUDY
        ):
            raise ValueError(f"parameters has {name!r}, which is no free symbol of the design")
        has_k = "k" in own if own else given.designs is None
        if not has_k and "ks" in given.model_fields_set:
            raise ValueError(
                "these designs say for themselves how many members they have; leave ks out"
            )
        if own and not given.split:
            raise ValueError("the design says how wide its members are; leave split out")
        if own and given.depth > 1:
            raise ValueError(
                "a design of your own is simulated with one layer; leave depth out, or use designs"
            )
        tables = given.designs or {}
        self._has_own_depths = any(table.keys() & {*LAYERS} for table in tables.values())
        if self._has_own_depths and Depth.of(dict(given)) != Depth():
            raise ValueError("give depth and shared_layers to the study or its designs, not both")
        if self._has_own_depths and any(t.get("shared_features") for t in tables.values()):
            raise ValueError(
                "designs with depth have whole layers in common; use shared_layers, or put those "
                "with shared_features in a study of their own"
            )

        self.axes: dict[str, list[Any]] = {"width": list(given.widths)}
        self.axes |= {"k": [int(k) if k < math.inf else k for k in given.ks]} if has_k else {}
        self.axes |= {"design": list(given.designs)} if given.designs else {}
        self.axes |= {name: list(value) for name, value in self.values.items() if np.ndim(value)}
        if (cells := math.prod(map(len, self.axes.values())) * len(ridges)) > MOST_CELLS:
            raise ValueError(
                f"the study has {cells:,} cells, past the limit of {MOST_CELLS:,}; split it"
            )
        points = (
            dict(zip(self.axes, at, strict=True)) for at in itertools.product(*self.axes.values())
        )
        self.cells: list[Cell] = []
        self.singles: list[Cell] = []
        """The one model that each cell is compared with. Cells may have the same one."""
        singles: dict[tuple[int, Depth], Cell] = {}
        for point in points:
            stated = tables[point["design"]] if self._has_own_depths else dict(given)
            depth = checked_depth(Depth.of(stated), task)
            table = self.values | point | tables.get(point.get("design", ""), {})
            layouts = [self._layout(table, ridge, depth) for ridge in ridges]
            has_spare = given.design is None and table.get("k") == 1
            self.cells.append(Cell.of(layouts, task.samples, depth, has_spare))
            if (key := (point["width"], alone := Depth(depth.layers))) not in singles:
                layouts = [
                    _equal_layout(point["width"], task, ridge, alone, {}) for ridge in ridges
                ]
                singles[key] = Cell.of(layouts, task.samples, alone)
            self.singles.append(singles[key])

    @property
    def fitted(self) -> list[Cell]:
        return [*self.cells, *dict.fromkeys(self.singles)]

    @staticmethod
    def are_asked(given: RidgeSettings | SgdSettings) -> bool:
        is_neutral = all(getattr(given, name) == _NEUTRAL[name] for name in DESIGN)
        return not is_neutral or any((given.design, given.designs, given.parameters))

    def _layout(self, table: dict[str, Any], ridge: float, depth: Depth) -> Layout:
        given, task = self._given, self._task
        if given.design is not None:
            sizes = {"samples": task.samples, "input_dim": task.input_dim, "ridge": ridge}
            return _own_layout(given.design, table | sizes)
        if "shares" in table:
            return _mixed_layout(table["width"], task, ridge, depth, table)
        return _equal_layout(table["width"], task, ridge, depth, table | {"split": given.split}, 2)

    def identity(self) -> dict[str, Any]:
        """Whatever determines the cells, as JSON values."""
        if self._given.design is None:
            return {"designs": self._given.designs} if self._given.designs else dict(self.values)
        digest = hashlib.sha256()
        for cell in self.cells:
            for part in (
                *cell.features,
                *(cell.rows or ()),
                cell.row_counts,
                cell.ridges,
                cell.weights,
                *np.argwhere(cell.bootstrap),
            ):
                digest.update(repr(part.tolist()).encode())
        return self.values | {"design_digest": digest.hexdigest()[:16]}

    def description(self) -> dict[str, str]:
        return {} if self._given.design is None else {"own_design": repr(self._given.design)}

    def coordinates(self, settings: dict[str, int]) -> dict[str, Any]:
        """The real sizes, at which a theory is asked. `settings` has the last axes' lengths."""
        shape, tables = (
            tuple(map(len, self.axes.values())),
            list((self._given.designs or {}).values()),
        )

        def over_cells(values: list[Any], **last: int) -> tuple[list[str], np.ndarray]:
            return [*self.axes, *last], np.reshape(values, (*shape, *last.values()))

        chosen = [(cell, cell.nearest_peak(self._task.samples)) for cell in self.cells]
        found: dict[str, Any] = {
            name: value for name, value in self.values.items() if not np.ndim(value)
        }
        found |= {
            "member_width": over_cells([cell.widths[i] for cell, i in chosen]),
            "member_samples": over_cells([cell.row_counts[i] for cell, i in chosen]),
            "member_ridge": over_cells([cell.ridges[i] for cell, i in chosen], **settings),
            "common_width": over_cells([cell.common_width for cell in self.cells]),
        }
        if self._given.design is not None and any(cell.bootstrap.any() for cell in self.cells):
            found["bootstrap"] = over_cells([float(cell.bootstrap[i]) for cell, i in chosen])
        if tables:
            found["k"] = "design", [t["k"] if "k" in t else len(t["shares"]) for t in tables]
            found |= {n: ("design", [t.get(n, _NEUTRAL[n]) for t in tables]) for n in DESIGN}
        if self._has_own_depths:
            depths = zip(*map(Depth.of, tables), strict=True)
            found |= {n: ("design", list(each)) for n, each in zip(LAYERS, depths, strict=True)}
        if most := max((len(table.get("shares", ())) for table in tables), default=0):
            # Shorter lists are filled up with members of no weight.
            def padded(values: Any, filling: float) -> Floats:
                return np.append(values, np.full(most, filling))[:most]

            found["mixture_width"] = over_cells(
                [padded(c.widths, 1) for c in self.cells], member=most
            )
            for name, filling in (("ridge_factor", 1), ("weight", 0)):
                rows = [padded(table.get(f"{name}s", ()), filling) for table in tables]
                found[f"mixture_{name}"] = ("design", "member"), rows
        return found
