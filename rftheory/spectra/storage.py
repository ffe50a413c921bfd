"""A spectrum as JSON: in a file of its own, or inside a simulation's result."""

import json
import math
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rftheory.core import files
from rftheory.spectra.modes import Modes
from rftheory.spectra.row_sums import RowSums
from rftheory.spectra.samples import Sample
from rftheory.spectra.sampling import Scatter

Kind = TypeVar("Kind", bound=Modes)
FORMAT_VERSION = 4
"""Version 2 adds `row_sums`, 3 the intercept, and 4 test eigenvalues. A file has the least
version that holds it."""
_GIVEN = (
    "eigenvalues", "target_power", "input_dim", "multiplicity", "tail_trace", "unlearnable_power",
)  # fmt: skip


def _implied_moments(spectrum: Modes) -> tuple[float, float, float] | None:
    """Those of `Spectrum.gaussian`, if the spectrum has its form. A file lists any others."""
    dimension, powers = spectrum.input_dim, spectrum.target_power
    if spectrum.multiplicity.tolist() != [1, dimension] or powers[0]:
        return None
    mean, each = spectrum.eigenvalues
    return math.sqrt(mean), math.sqrt(each * dimension), math.sqrt(spectrum.tail_trace)


def _document(spectrum: Modes) -> dict[str, Any]:
    document: dict[str, Any] = {name: getattr(spectrum, name) for name in _GIVEN}
    document |= {"is_cut_off": True} if spectrum.is_cut_off else {}
    if spectrum.test_eigenvalues is not None:
        document["test_eigenvalues"] = spectrum.test_eigenvalues
    own, implied = spectrum.moments, _implied_moments(spectrum)
    if own != implied and not (own and implied and np.allclose(own, implied, 1e-12, 0)):
        document["moments"] = own
    if spectrum.scatter is not None:
        sample = {name: getattr(spectrum, name) for name in Sample._fields}
        sample["row_sums"] = spectrum.row_sums and vars(spectrum.row_sums)
        document["sample"] = vars(sample.pop("scatter")) | sample
    if spectrum.with_intercept is not None:
        document["with_intercept"] = _document(spectrum.with_intercept)
    return document


def to_text(spectrum: Modes) -> str:
    version = 4 if spectrum.test_eigenvalues is not None else 1 if spectrum.scatter is None else 3
    document = {"format_version": version} | _document(spectrum)
    return json.dumps(document, default=np.ndarray.tolist)


def _spectrum(kind: type[Kind], document: dict[str, Any]) -> Kind:
    spectrum = kind(
        **{n: document[n] for n in _GIVEN}, test_eigenvalues=document.get("test_eigenvalues")
    )
    vars(spectrum)["is_cut_off"] = bool(document.get("is_cut_off"))
    if moments := document.get("moments", _implied_moments(spectrum)):
        mu0, mu1, mu_star = map(float, moments)
        vars(spectrum)["moments"] = (mu0, mu1, mu_star)
    if (stored := document.get("sample")) is not None:
        scatter = Scatter(*(np.array(stored[name], np.float64) for name in ("log_r", "changes")))
        spectrum = spectrum._sampled(
            int(stored["rows"]), int(stored["outputs"]), str(stored["activation"]), scatter,
            tuple(stored["cautions"]), stored.get("row_sums") and RowSums(**stored["row_sums"]),
            float(stored.get("weight_variance", 1)), bool(stored.get("has_intercept")),
            bool(stored.get("has_bias")),
        )  # fmt: skip
    if "with_intercept" in document:
        vars(spectrum)["with_intercept"] = _spectrum(kind, document["with_intercept"])
    return spectrum


def from_text(kind: type[Kind], text: str | bytes, origin: Path) -> Kind:
    try:
        document = json.loads(text)
        version = document.get("format_version")
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(f"{origin} is not whole JSON from Spectrum.save; save it again") from None
    files.check_version(origin, version, FORMAT_VERSION)
    try:
        return _spectrum(kind, document)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{origin} does not hold a spectrum ({error!r}); save it again") from None


def save(spectrum: Modes, path: str | os.PathLike[str]) -> None:
    with files.replacing(files.checked_destination(path, (".json",))) as temporary:
        temporary.write_text(to_text(spectrum), encoding="utf-8")


def load(kind: type[Kind], path: str | os.PathLike[str]) -> Kind:
    source = Path(path).expanduser()
    return from_text(kind, source.read_bytes(), source)
