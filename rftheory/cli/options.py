"""Options that the commands share, and how their text becomes numbers."""

from typing import Annotated

import numpy as np
import typer

from rftheory import arguments
from rftheory.activations import NAMES, ActivationLike

POverN = Annotated[
    str | None,
    typer.Option(metavar="X", help="The whole budget of features over the samples, P/N."),
]
POverD = Annotated[str | None, typer.Option(metavar="X", help="P/D, instead of --p-over-n.")]
NOverD = Annotated[
    str | None, typer.Option(metavar="X", help="Samples over the input dimension, N/D.")
]
Ridge = Annotated[str, typer.Option(metavar="X", help="The ridge λ; 0 means the limit.")]
Members = Annotated[str, typer.Option("--k", metavar="X", help="The number of members K.")]
Signal = Annotated[str, typer.Option(metavar="X", help="The norm F of the linear target.")]
NoiseStd = Annotated[str, typer.Option(metavar="X", help="The label noise's standard deviation τ.")]
Nonlinear = Annotated[str, typer.Option(metavar="X", help="The norm F★ of the nonlinear target.")]
Activation = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help=f"One of {', '.join(NAMES)}; 'leaky_relu(0.2)'; or two moments MU1,MU_STAR.",
    ),
]
Split = Annotated[
    bool, typer.Option(help="Members have P/K features each, or with --no-split P each.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

DEFAULT_POINTS = 301


def spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def activation(text: str) -> ActivationLike:
    try:
        mu1, mu_star = map(float, text.split(","))
    except ValueError:
        return text
    return mu1, mu_star


def number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"{spelled(name)} takes a number such as 0.5 or 1e-2; got {text!r}"
        ) from None


def values(name: str, text: str) -> np.ndarray:
    """A number, a list A,B,C, or a range LOW:HIGH[:COUNT]."""
    if ":" not in text:
        parts = [number(name, part) for part in text.split(",")]
        return np.array(parts if len(parts) > 1 else parts[0])
    low, high, *rest = (number(name, part) for part in text.split(":", 2))
    arguments.checked(name, [low, high], is_split=False)
    if not low < high < np.inf:
        raise ValueError(f"{spelled(name)} {text}: a range LOW:HIGH must rise to a finite end")
    default = high - low + 1 if name == "k" else DEFAULT_POINTS
    count = arguments.whole_number(
        f"the number of points in {spelled(name)}",
        rest[0] if rest else default,
        arguments.MAX_CELLS,
        least=2,
    )
    if name == "k":
        return (
            np.unique(np.geomspace(low, high, count).round()) if rest else np.arange(low, high + 1)
        )
    if low == 0:
        return np.linspace(low, high, count)
    # Spacing the exponents, unlike np.geomspace's rounding, lands exactly on P/N = 1.
    first, last = np.log10([low, high])
    points = 10 ** ((first * np.arange(count)[::-1] + last * np.arange(count)) / (count - 1))
    points[[0, -1]] = low, high
    return points
