"""Read a study from TOML: a user's file, or one that ships with the package."""

import difflib
import inspect
import os
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from rftheory import arguments, files
from rftheory.data import idx, load_data
from rftheory.data.sources import NAMES
from rftheory.errors import unknown_name
from rftheory.validation.ensembles import MOST_CELLS
from rftheory.validation.finite_size import FiniteSizeStudy
from rftheory.validation.simulations import RidgeStudy, SgdStudy
from rftheory.validation.study import FORMAT_VERSION, Study, checked_keys

KINDS: dict[str, type[Study]] = {
    study.kind: study for study in (RidgeStudy, SgdStudy, FiniteSizeStudy)
}
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
_FILE_KEYS = ("kind", "description", "format_version", "quick")
_WHOLE_RANGES = ("widths", "ks", "input_dims", "batch_size", "iterations")


def load_study(
    study: str | os.PathLike[str],
    *,
    quick: bool = False,
    data: str | os.PathLike[str] | None = None,
    **overrides: Any,
) -> Study:
    """A study by name or from a TOML file, ready for `run_study`.

    `quick` applies the file's [quick] table. `data` is where the study's data set lies, or another
    one to use. Other keywords replace the file's keys.
    """
    path = SHIPPED.get(str(study), Path(study).expanduser())
    if not path.is_file():
        raise FileNotFoundError(f"no such file; {unknown_name('study', str(study), SHIPPED)}")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from None
    try:
        return _build(document, path, quick, data, overrides)
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from error


def _build(
    document: dict[str, Any], path: Path, quick: bool, data: Any, overrides: dict[str, Any]
) -> Study:
    files.check_version(path, document.get("format_version", 1), FORMAT_VERSION)
    if "kind" not in document:
        slips = difflib.get_close_matches("kind", document, n=1)
        hint = f" Did you mean 'kind' by {slips[0]!r}?" if slips else ""
        raise ValueError(f'the study needs a kind, such as kind = "ridge".{hint}')
    if str(document["kind"]) not in KINDS:
        raise ValueError(unknown_name("kind", document["kind"], KINDS))
    study, small = KINDS[document["kind"]], _table("quick", document.get("quick", {}))
    # The [quick] table is checked even when it is not used, so that a slip shows at once.
    checked_keys(study, document | small | overrides, also=_FILE_KEYS)
    if quick and not small:
        raise ValueError("the study has no [quick] table; add one, or run it at full size")
    settings = {key: value for key, value in document.items() if key not in _FILE_KEYS}
    settings |= (small if quick else {}) | overrides
    for key, value in settings.items():
        if isinstance(value, dict) and key not in ("data", "settings"):
            settings[key] = _expand_range(key, value)
    if "data" in settings or data is not None:
        if "data" not in settings:
            raise ValueError(
                "the study uses Gaussian inputs; to use a data set, give it a [data] table"
            )
        settings["data"] = load_data(
            **_data_options(_table("data", settings["data"]), path.parent, data)
        )
    return study(**checked_keys(study, settings))


def _table(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be a table, written [{name}]; got {value!r}")
    return value


def _data_options(table: dict[str, Any], base: Path, override: Any) -> dict[str, Any]:
    accepted = inspect.signature(load_data).parameters
    for key, value in table.items():
        if key not in accepted:
            raise ValueError(unknown_name("key in [data]", key, accepted))
        items = value if key == "ignore" and isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in items):
            raise ValueError(f"{key} in [data] must be text in quotes; got {value!r}")
    options = {"source": "digits"} | table
    # Paths in a study are relative to its file, so that it runs from anywhere.
    for key in ("source", "folder"):
        if key in options and not (key == "source" and options[key] in NAMES):
            options[key] = base / Path(options[key]).expanduser()
    if override is None:
        return options
    if options["source"] in idx.ARCHIVES and Path(override).expanduser().is_dir():
        return options | {"folder": override}
    return options | {"source": override, "folder": None}


def _expand_range(name: str, table: dict[str, Any]) -> list[float]:
    """{from, to, count}: evenly spaced in the logarithm."""
    keys = ("from", "to", "count")
    for key in table:
        if key not in keys:
            raise ValueError(unknown_name(f"key in {name}", key, keys))
    low, high = arguments.interval(
        f"{name}.from", table.get("from"), f"{name}.to", table.get("to"), like="n_over_d"
    )
    count = arguments.whole_number(f"{name}.count", table.get("count"), MOST_CELLS, least=2)
    values = np.geomspace(low, high, count)
    if name not in _WHOLE_RANGES:
        # Rounded, so that the study is the same one under another maths library.
        return [float(f"{value:.12g}") for value in values]
    if count > high - low + 1 or not (low.is_integer() and high.is_integer()):
        raise ValueError(
            f"{name} has no {count} whole numbers from {low:g} to {high:g}; lower count"
        )
    # Where rounding would repeat a value, the next whole number is taken.
    steps = np.arange(count)
    return (np.maximum.accumulate(values.round() - steps) + steps).tolist()
