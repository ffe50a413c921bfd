"""`rftheory mixture`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rftheory as rf
from rftheory.activations.resolution import ACTIVATION
from rftheory.cli import options, output
from rftheory.core import files
from rftheory.core.parameters import OUTPUTS, PARAMETERS
from rftheory.core.spelling import as_option

FORMAT_VERSION = 1
_LISTS = ("p_over_n", "p_over_d", "width", "ridge", "time", "weights")


def _listed(text: str) -> Any:
    return typer.Option(metavar="A,B", help=text)


def mixture(
    p_over_n: Annotated[str | None, _listed("Each member's own width over N.")] = None,
    p_over_d: Annotated[str | None, _listed("Each member's own width over D, instead.")] = None,
    n_over_d: Annotated[str | None, options.for_entry(PARAMETERS["n_over_d"], 10)] = None,
    ridge: Annotated[str, _listed("Each member's λ, or one for all.")] = "1e-2",
    time: Annotated[str | None, _listed("Each member's training time, or one for all.")] = None,
    weights: Annotated[
        str | None, _listed("They sum to one, and are equal by default. `optimal` finds the best.")
    ] = None,
    signal: Annotated[str | None, options.for_entry(PARAMETERS["signal"], 1)] = None,
    noise_std: Annotated[str | None, options.for_entry(PARAMETERS["noise_std"], 1)] = None,
    nonlinear: Annotated[str | None, options.for_entry(PARAMETERS["nonlinear"], 0)] = None,
    activation: Annotated[str | None, options.for_entry(ACTIVATION, "relu")] = None,
    spectrum: Annotated[Path | None, options.SPECTRUM] = None,
    width: Annotated[str | None, _listed("With --spectrum, each member's width.")] = None,
    samples: Annotated[str | None, typer.Option(metavar="X", help="With --spectrum, N.")] = None,
    json: options.Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a .json file.")] = None,
) -> None:
    """Print the test error of a weighted average of members with their own widths and ridges."""
    destination = files.checked_destination(out, (".json",)) if out else None
    texts = {"ridge": ridge, "time": time, "weights": weights, "noise_std": noise_std}
    of_inputs = {"p_over_n": p_over_n, "p_over_d": p_over_d, "n_over_d": n_over_d}
    of_inputs |= {"signal": signal, "nonlinear": nonlinear, "activation": activation}
    of_spectrum = {"width": width, "samples": samples}
    own, foreign = (of_spectrum, of_inputs) if spectrum else (of_inputs, of_spectrum)
    for name in (name for name, text in foreign.items() if text is not None):
        when = "without" if spectrum else "with"
        raise ValueError(f"{as_option(name)} applies only {when} --spectrum")
    given: dict[str, Any] = {
        name: _value(name, text) for name, text in (own | texts).items() if text is not None
    }

    ask: Any = rf.Spectrum.load(spectrum).mixture if spectrum else rf.mixture
    given = (dict.fromkeys(of_spectrum) if spectrum else {"n_over_d": 10.0}) | given
    found = ask(**given)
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


def _value(name: str, text: str) -> Any:
    if name == "activation":
        return ACTIVATION.from_text(text)
    if (name, text) == ("weights", "optimal"):
        return text
    if name in _LISTS:
        return [options.number(name, part) for part in text.split(",")]
    return options.number(name, text)
