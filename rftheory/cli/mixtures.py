"""`rftheory mixture`."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rftheory as rf
from rftheory import analysis
from rftheory.api import mixtures
from rftheory.cli import options, output
from rftheory.core import files
from rftheory.core.parameters import OUTPUTS, Parameter
from rftheory.models.gaussian import GAUSSIAN_INPUTS
from rftheory.models.selection import select
from rftheory.models.spectral import OfSpectrum

FORMAT_VERSION = 1
_LISTS = ("p_over_n", "p_over_d", "width", "ridge", "time", "weights")
_USUAL = {"n_over_d": "10", "ridge": "1e-2"}
_OF_INPUTS: list[Any] = [*mixtures.parameters(GAUSSIAN_INPUTS), *GAUSSIAN_INPUTS.choices]
_OF_SPECTRA = mixtures.parameters(OfSpectrum)  # type: ignore[arg-type]
_ENTRIES = {
    entry.name: replace(entry, description=f"A list A,B. {entry.description}")
    if entry.name in _LISTS
    else entry
    for entry in (*_OF_SPECTRA, *_OF_INPUTS)
}


def _options() -> list[inspect.Parameter]:
    names = [entry.name for entry in _OF_INPUTS]
    added = [options.keyword(_ENTRIES[n], _USUAL.get(n, _ENTRIES[n].default)) for n in names]
    return added + options.of_spectrum(_ENTRIES[name] for name in _ENTRIES if name not in names)


def _mixture(
    *,
    json: options.Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a .json file.")] = None,
    **texts: Any,
) -> None:
    """Print the test error of a weighted average of members with their own widths and ridges."""
    destination = files.checked_destination(out, (".json",)) if out else None
    source = options.source_of(texts)
    for name in _USUAL.keys() & {entry.name for entry in mixtures.parameters(source)}:
        texts[name] = texts[name] or _USUAL[name]
    given = options.parsed(texts, _ENTRIES, _value)
    members, spread = mixtures.spread(source, {source.sizes[0].name: None, "weights": None} | given)
    model, arguments = select(source, spread, members=members)
    found = rf.Mixture(**analysis.evaluate(model, **arguments))
    values = {name: value.tolist() for name, value in vars(found).items()}
    document = output.as_json({"format_version": FORMAT_VERSION, **given, **values})
    if destination:
        output.write_text(document, destination)
    if json:
        print(document)
        return
    for name in rf.Risk.field_names():
        print(f"  {name:<15}{values[name]:>20.12g}  {OUTPUTS[name].label}")
    print("  weights:", ", ".join(f"{weight:.6g}" for weight in found.weights))
    print(
        "  products of the members' errors:",
        np.array2string(found.error_products, precision=6),
        sep="\n",
    )


mixture = options.with_options(_mixture, _options())


def _value(parameter: Parameter, text: str) -> Any:
    if (parameter.name, text) == ("weights", "optimal"):
        return text
    if parameter.name in _LISTS:
        return [options.number(parameter.name, part) for part in text.split(",")]
    return options.number(parameter.name, text)
