"""A spectrum as JSON: in a file of its own, or inside a simulation's result."""

import json
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rftheory.core import files
from rftheory.models.spectra.modes import Modes
from rftheory.models.spectra.row_sums import RowSums
from rftheory.models.spectra.sampling import Scatter

Kind = TypeVar("Kind", bound=Modes)
FORMAT_VERSION = 2
"""Version 2 adds `row_sums`. A spectrum without them is still written as version 1."""
_GIVEN = (
    "eigenvalues", "target_power", "input_dim", "multiplicity", "tail_trace", "unlearnable_power",
)  # fmt: skip


def to_text(spectrum: Modes) -> str:
    document: dict[str, Any] = {"format_version": 2 if spectrum.row_sums else 1}
    document |= {name: getattr(spectrum, name) for name in _GIVEN}
    document |= {"is_cut_off": True} if spectrum.is_cut_off else {}
    if spectrum.scatter is not None:
        names = ("rows", "outputs", "activation", "cautions")
        document["sample"] = {name: getattr(spectrum, name) for name in names} | vars(
            spectrum.scatter
        )
        if spectrum.row_sums is not None:
            document["sample"]["weight_variance"] = spectrum.weight_variance
            document["sample"]["row_sums"] = vars(spectrum.row_sums)
    return json.dumps(document, default=np.ndarray.tolist)


def from_text(kind: type[Kind], text: str | bytes, origin: Path) -> Kind:
    try:
        document = json.loads(text)
        version = document.get("format_version")
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(f"{origin} is not whole JSON from Spectrum.save; save it again") from None
    files.check_version(origin, version, FORMAT_VERSION)
    try:
        spectrum = kind(**{name: document[name] for name in _GIVEN})
        vars(spectrum)["is_cut_off"] = bool(document.get("is_cut_off"))
        if (sample := document.get("sample")) is None:
            return spectrum
        scatter = Scatter(*(np.array(sample[name], np.float64) for name in ("log_r", "changes")))
        sums = RowSums(**sample["row_sums"]) if version > 1 else None
        return spectrum.sampled(
            int(sample["rows"]), int(sample["outputs"]), str(sample["activation"]),
            scatter, tuple(sample["cautions"]), sums, float(sample.get("weight_variance", 1)),
        )  # fmt: skip
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{origin} does not hold a spectrum ({error!r}); save it again") from None


def save(spectrum: Modes, path: str | os.PathLike[str]) -> None:
    with files.replacing(files.checked_destination(path, (".json",))) as temporary:
        temporary.write_text(to_text(spectrum), encoding="utf-8")


def load(kind: type[Kind], path: str | os.PathLike[str]) -> Kind:
    source = Path(path).expanduser()
    return from_text(kind, source.read_bytes(), source)
