"""How the settings of the random-feature studies are checked, one at a time."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from rftheory.core import checks, domains
from rftheory.core.errors import unknown_name
from rftheory.core.parameters import DESIGN, LAYERS, PARAMETERS, ROWS, STEPS
from rftheory.core.training import SGD
from rftheory.spectra.modes import MOST_MODES, Modes
from rftheory.validation.running.settings import (
    real_numbers,
)

DESCENT_KEYS = ("batch_size", "rate", "iterations")
BATCHES = ("shuffled", "fresh")


def finite_ridges(name: str, values: Any) -> float | tuple[float, ...]:
    ridges = one_or_axis(name, values)
    if np.isinf(ridges).any():
        raise ValueError("ridge must be finite in a simulation; at inf every model predicts zero")
    return ridges


def finite_ridge(name: str, value: Any) -> Any:
    return finite_ridges(name, checks.scalar(name, value))


def checked_momentum(name: str, value: Any) -> float:
    if (momentum := checks.nonnegative(name, value)) >= 1:
        raise ValueError(f"momentum must be below 1; got {value}")
    return momentum


def checked_batches(name: str, value: Any) -> str:
    if value not in BATCHES:
        raise ValueError(unknown_name("kind of batches", value, BATCHES))
    return str(value)


RECIPE_CHECKS = {
    "momentum": checked_momentum,
    "readout_variance": checks.nonnegative,
    "batches": checked_batches,
    "norm_penalty": checks.nonnegative,
}
"""What holds for a whole SGD study, unless one of its named settings says otherwise."""


def named_descents(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping) or not table:
        raise ValueError("settings must map names to settings, as validation.PAPER_SETTINGS does")
    for setting in (setting for setting in table.values() if setting != "ridge"):
        for key in setting if isinstance(setting, Mapping) else ():
            if key not in (known := (*DESCENT_KEYS, *RECIPE_CHECKS)):
                raise ValueError(unknown_name("key in settings", key, known))
        if not isinstance(setting, Mapping) or not setting.keys() >= {*DESCENT_KEYS}:
            raise ValueError(
                f'each of settings is "ridge" or gives {", ".join(DESCENT_KEYS)}; got {setting!r}'
            )
    return {str(label): setting for label, setting in table.items()}


def checked_training(name: str, value: Any) -> SGD:
    """A study file gives its fields as a table."""
    if isinstance(value, Mapping):
        for key in value.keys() - {*STEPS}:
            raise ValueError(unknown_name("key in training", key, STEPS))
        if not value.keys() >= {"rate", "iterations"}:
            raise ValueError("training needs rate and iterations")
        value = SGD(**value)
    if not isinstance(value, SGD):
        raise ValueError(f"training must be a rftheory.SGD; got {value!r:.60}")
    return value


def one_or_axis(name: str, values: Any, domain: domains.Domain | None = None) -> Any:
    """One number stays one number, and so is no axis."""
    found = real_numbers(name, values, domain or PARAMETERS[name].domain)
    return found if isinstance(values, Mapping) or np.ndim(values) else found[0]


def checked_spectrum(name: str, value: Any) -> Modes:
    if isinstance(value, Mapping):
        build: Any = Modes if {"eigenvalues", "target_power"} <= value.keys() else Modes.power_law
        known = inspect.signature(build).parameters
        for key in value.keys() - known.keys():
            raise ValueError(
                unknown_name("key in spectrum", key, [*known, "eigenvalues", "target_power"])
            )
        value = build(**value)
    if not isinstance(value, Modes):
        raise ValueError(f"spectrum must be a rftheory.Spectrum; got {value!r:.60}")
    if value.rows is not None:
        raise ValueError(
            "this spectrum is a sample's, not a population's; simulate on its data instead"
        )
    if (modes := value.multiplicity.sum()) > MOST_MODES:
        raise ValueError(
            f"each mode is simulated, and this spectrum has {modes:.7g} of them, or stands for "
            f"endlessly many. Use at most {MOST_MODES:,}, as in Spectrum.power_law(2000)"
        )
    if (broken := value.multiplicity[value.multiplicity % 1 > 0]).size:
        raise ValueError(
            f"each mode is simulated, so multiplicity must be whole; got {broken[0]:.15g}"
        )
    return value


def layer_count(name: str, value: Any) -> int:
    if isinstance(value, Mapping) or np.ndim(value):
        raise ValueError(
            f"{name} must be one number. To compare several in a ridge study, name them as "
            'designs, such as {"two layers": {"k": 4, "depth": 2}}'
        )
    return int(checks.checked(name, checks.scalar(name, value), PARAMETERS[name].domain))


def _mixture(table: Mapping[str, Any]) -> dict[str, Any]:
    shares = real_numbers("shares", table["shares"], domains.POSITIVE)
    count = len(shares)
    factors = real_numbers(
        "ridge_factors", table.get("ridge_factors", [1] * count), PARAMETERS["ridge"].domain
    )
    weights = real_numbers("weights", table.get("weights", [1 / count] * count), domains.REAL)
    if count < 2 or {len(factors), len(weights)} != {count}:
        raise ValueError(
            "shares, ridge_factors and weights must each list the same two or more members"
        )
    if abs(sum(weights) - 1) > 1e-9:
        raise ValueError(f"weights must sum to 1; they sum to {sum(weights):.12g}")
    return {"shares": shares, "ridge_factors": factors, "weights": weights}


def named_designs(name: str, tables: Any) -> dict[str, Any]:
    if not (
        isinstance(tables, Mapping)
        and tables
        and all(isinstance(t, Mapping) for t in tables.values())
    ):
        raise ValueError(
            'designs must map names to tables, as {"bagged": {"k": 4, "subsample": 0.5}}'
        )
    found = {}
    for label, table in tables.items():
        of_mixture = ("shares", "ridge_factors", "weights", "depth", *ROWS)
        keys = of_mixture if "shares" in table else ("k", *DESIGN, *LAYERS)
        for key in table.keys() - {*keys}:
            raise ValueError(
                unknown_name(f"key in the design {label!r}", key, dict.fromkeys([*keys, "shares"]))
            )
        numbers = {n: checks.scalar(n, table[n]) for n in ("k", *DESIGN) if n in table}
        own = _mixture(table) if "shares" in table else {"k": int(numbers.get("k", 2))}
        found[str(label)] = numbers | own
        found[str(label)] |= {key: layer_count(key, table[key]) for key in LAYERS if key in table}
    return found


def own_design(name: str, value: Any) -> Any:
    if not callable(getattr(value, "layout", None)):
        raise ValueError(
            f"design must be a rftheory.Ensemble; got {value!r:.60}. For names, use designs"
        )
    return value


def own_values(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise ValueError('parameters must map the names of symbols to values, as {"share": 0.3}')
    return {str(key): one_or_axis(str(key), value, domains.REAL) for key, value in table.items()}
