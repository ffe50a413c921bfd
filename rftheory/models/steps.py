"""A readout that is trained by SGD."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from rftheory.core.evaluation import evaluate
from rftheory.core.model import Setting
from rftheory.core.parameters import PARAMETERS, STEPS, Output, Parameter
from rftheory.core.results import Floats, TrainedRisk
from rftheory.core.rows import ROW_LENGTHS, Rows
from rftheory.models.members import member_sizes
from rftheory.models.readouts import Readout, Solver, endless, with_stopping
from rftheory.models.sources import Source
from rftheory.solvers.numerics import contours
from rftheory.solvers.readouts import steps

MOST_WORK = 2e8
"""The most steps in one call, summed over its learning curves: ten minutes or more."""
# Setting up a curve takes about as long as this many of its steps.
_SETUP = 2000
_PANELS = (32, 64, 128, 512)


@dataclass(frozen=True)
class Steps(Readout):
    kind, outputs, needs, sums_pairs = "training", TrainedRisk.field_names(), ("fine modes",), False
    overrides: ClassVar[dict[str, Any]] = {"rounding": 1e-8, "along": "iterations"}

    def arranged(self, parameters: list[Parameter]) -> list[Parameter]:
        return [*endless(parameters, "samples"), *(PARAMETERS[name] for name in STEPS)]

    def extras(self, source: Source) -> tuple[Output, ...]:
        return ()

    def solver(self, source: Source) -> Solver:
        return steps.Steps(_PANELS[-1])

    def tuned(
        self, source: Source, setting: Setting, fields: Collection[str], is_traced: bool
    ) -> Solver:
        needed = _most_panels(setting) if is_traced else _fewest_panels(setting)
        if needed > _PANELS[-1]:
            raise ValueError(
                "momentum is so close to 1 that these steps ring for too long to be resolved; "
                "lower momentum, or lower rate"
            )
        return steps.Steps(next(panels for panels in _PANELS if panels >= needed))

    def as_ridge(self, source: Source, setting: Setting) -> dict[str, Floats]:
        arrays = setting.arrays
        kept = {name: array for name, array in arrays.items() if name not in (*STEPS, "ridge")}
        if not arrays.keys() >= {"width", "ridge", "rate", "iterations", "momentum"}:
            return kept
        modes = setting.model.constants.modes
        step = 2 * member_sizes(source, setting, arrays["width"], 1.0)[0] * arrays["rate"]
        unit = modes.outputs * modes.ridge_unit / modes.trace * (1 - arrays["momentum"])
        ridge = with_stopping(arrays["ridge"], step * arrays["iterations"] / unit)
        return kept | {"ridge": np.broadcast_to(ridge, setting.shape)}

    def in_range(self, source: Source, setting: Setting | None) -> None:
        arrays = {} if setting is None else setting.arrays
        batch, samples = (arrays.get(name, np.inf) for name in ("batch_size", "samples"))
        if np.any(np.isfinite(batch) & (batch > samples)):
            raise ValueError("batch_size is more than samples; for a full batch, leave it out")

    def cautions(self, setting: Setting, compares: bool) -> Iterator[str]:
        entries = setting.model.parameters.values()
        if any(not (p.name in setting.arrays or p.of_design or p.is_optional) for p in entries):
            return
        curves = _curves(setting)
        many, single = _foreseen(curves, "largest_rate", curves.arrays["k"])
        widths, rates, limits = np.broadcast_arrays(
            curves.arrays["width"],
            curves.arrays["rate"],
            np.minimum(many, single) if compares else many,
        )
        if (diverges := rates >= limits).any():
            where = f" in {diverges.sum():,} of {rates.size:,} settings" if rates.size > 1 else ""
            yield (
                f"SGD diverges{where}, and the error there is inf. At a width of "
                f"{widths[diverges][0]:g}, a rate of {rates[diverges][0]:.3g} "
                f"is past the largest stable one, {limits[diverges][0]:.3g}"
            )

    def trusted_range(self, name: str, setting: Setting) -> tuple[ArrayLike, ArrayLike] | None:
        if name == "batch_size":
            return 1, np.floor(setting.arrays["samples"])
        return setting.model.parameters[name].domain.ends if name == "ridge" else None


@dataclass(frozen=True)
class _Outlook(Steps):
    """What can be told without taking a step."""

    outputs, objective = ("largest_rate", "panels"), "panels"
    overrides: ClassVar[dict[str, Any]] = {"cell_cost": 256}

    def tuned(
        self, source: Source, setting: Setting, fields: Collection[str], is_traced: bool
    ) -> Solver:
        return steps.outlook


def _curves(setting: Setting) -> Setting:
    """Only the last step of each learning curve, for a model that takes no step.

    Too many steps in all are refused.
    """
    model, counts, shape = setting.model, setting.arrays["iterations"], setting.shape
    rows = Rows.of([v for name, v in setting.arrays.items() if name != "iterations"], shape)
    last = np.array(counts, ndmin=len(shape)).max(axis=rows.last, keepdims=True, initial=0)
    runs = rows.count * -(-rows.length // ROW_LENGTHS[-1])
    if runs and (work := runs * (last.mean() + _SETUP)) > MOST_WORK:
        raise ValueError(
            f"{runs:,} learning curves come to {work:,.0f} steps, past the limit of "
            f"{MOST_WORK:,.0f} for one call; use fewer cells or fewer iterations, or use time"
        )
    return replace(setting.with_arrays(iterations=last), model=model.with_readout(_Outlook()))  # type: ignore[attr-defined]


def _foreseen(curves: Setting, name: str, k: Any) -> list[Floats]:
    """For this many members, and for the single model."""
    design = curves.model.design
    many = curves.with_arrays(**design | curves.arrays | {"k": k})
    return [evaluate(side, [name])[name] for side in (many, many.with_arrays(k=1, **design))]


def _fewest_panels(setting: Setting) -> float:
    """That resolve every contour."""
    curves = _curves(setting)
    k = curves.arrays["k"]
    needed = _foreseen(curves, "panels", k)
    needed += _foreseen(curves, "panels", np.maximum(k - 1, 1)) if np.any(k > 2) else []
    return max(side.max(initial=0) for side in needed)


def _most_panels(known: Setting) -> float:
    """Enough for any stable rate."""
    if "iterations" not in known.arrays or "momentum" not in known.arrays:
        raise ValueError(
            "iterations and momentum decide the size of the program, so they cannot be traced; "
            "give them as plain numbers"
        )
    largest = (known.arrays[name].max(initial=0) for name in ("momentum", "iterations"))
    return 5 + contours.most_panels(*largest)
