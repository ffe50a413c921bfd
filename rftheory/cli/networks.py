"""`rftheory network-limit` and `network-pilot`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rftheory as rf
from rftheory.activations import resolution
from rftheory.cli import options, output
from rftheory.cli.numbers import DATA_SUFFIXES, ModelCommands
from rftheory.core import checks, files
from rftheory.core.model import Model
from rftheory.core.spelling import as_option
from rftheory.validation.networks.rows import fixed_order

_Data = Annotated[str, typer.Argument(help="A data set, as for predict.")]
_Target = Annotated[str | None, typer.Option(help="A table's target column.")]
_Samples = Annotated[
    int | None, typer.Option(help="Train on a fixed random subset of this many rows.")
]
_TestPoints = Annotated[int | None, typer.Option(help="Likewise for the test rows.")]
_Activation = Annotated[str, typer.Option(help=f"One of {', '.join(resolution.NAMES)}.")]
_Gain = Annotated[float, typer.Option(help="A factor on every initial weight.")]
_Centred = Annotated[bool, typer.Option(help="Take the initial function off.")]
_Quantity = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field to draw. Default: chi.")
]
_Out = Annotated[
    Path | None,
    typer.Option(help="Write a .nc, .csv or .json file, or for a range a .png, .pdf or .svg."),
]


def _numbers(text: str) -> object:
    return typer.Option(metavar="X", help=text)


def _some_rows(data: "rf.Data", samples: int | None, test_points: int | None) -> "rf.Data":
    def chosen(name: str, count: int | None, rows: int) -> np.ndarray:
        return fixed_order(rows)[
            : checks.whole_number(name, rows if count is None else count, rows)
        ]

    train = chosen("--samples", samples, len(data.x))
    test = chosen("--test-points", test_points, len(data.x_test))
    return replace(
        data, x=data.x[train], y=data.y[train], x_test=data.x_test[test], y_test=data.y_test[test]
    )


def _answer(
    model: Model, texts: dict[str, Any], quantity: str | None, json: bool, out: Path | None
) -> None:
    commands = ModelCommands(model)
    if _has_range(texts):
        commands.phase_map(quantity=quantity, json=json, out=[out] if out else None, **texts)
    else:
        commands.risk(json=json, out=out, **texts)


def _has_range(texts: dict[str, Any]) -> bool:
    return any(mark in text for text in texts.values() for mark in ",:")


def _check_request(texts: dict[str, Any], quantity: str | None, out: Path | None) -> None:
    """Before the work, which can take minutes."""
    if quantity is not None and not _has_range(texts):
        names = " or ".join(map(as_option, texts))
        raise ValueError(f"--quantity chooses what to draw; give {names} a range")
    if out is not None:
        files.checked_destination(out, output.IMAGE_SUFFIXES * _has_range(texts) + DATA_SUFFIXES)


def network_limit(
    name: Annotated[str, typer.Argument(help="A lazy preset: ntk or sp.")] = "ntk",
    data: _Data = "digits",
    target: _Target = None,
    samples: _Samples = None,
    test_points: _TestPoints = None,
    hidden_layers: Annotated[int, typer.Option(help="The depth.")] = 2,
    activation: _Activation = "relu",
    gain: _Gain = 1,
    centred: _Centred = False,
    gamma: Annotated[str, _numbers("The rate γ.")] = "0.5",
    steps: Annotated[str, _numbers("The steps of gradient descent, or inf.")] = "100",
    k: Annotated[str, _numbers("The number of members K.")] = "2",
    quantity: _Quantity = None,
    json: options.Json = False,
    out: _Out = None,
) -> None:
    """Predict the squared error of lazy MLPs of infinite width, and an ensemble's advantage.

    Each X is a number or "optimal". A list A,B,C or a range LOW:HIGH:COUNT draws a curve or a map.
    """
    from rftheory.networks.lazy_model import GAMMA

    texts = {"gamma": gamma, "steps": steps, "k": k}
    _check_request(texts, quantity, out)
    parametrization = rf.Parametrization.named(name, hidden_layers)
    rows = _some_rows(rf.load_data(data, target=target), samples, test_points)
    # The model serves every rate and time, so it is built at ones that cannot be refused.
    limit = rf.network_limit(
        parametrization, rows, GAMMA.domain.smallest, 0, activation, gain, centred
    )
    _answer(limit.model, texts, quantity, json, out)


def network_pilot(
    data: _Data = "digits",
    target: _Target = None,
    samples: _Samples = None,
    test_points: _TestPoints = None,
    hidden_layers: Annotated[int, typer.Option(help="The depth: 1 or 2.")] = 1,
    activation: _Activation = "relu",
    gain: _Gain = 1,
    centred: _Centred = False,
    gamma: Annotated[float, typer.Option(help="The rate γ.")] = 0.5,
    steps: Annotated[int, typer.Option(help="The steps of gradient descent.")] = 100,
    widths: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="The pilot's own widths. Default: 64,128,1024, or 64,128,256 for two layers.",
        ),
    ] = None,
    trials: Annotated[int, typer.Option(help="Each trains four wide networks.")] = 16,
    seed: Annotated[int, typer.Option(help="Every random draw follows from it.")] = 0,
    width: Annotated[str, _numbers("The single network's width n, which is the budget.")] = "1024",
    k: Annotated[str, _numbers('The number of members K, or "optimal".')] = "2",
    quantity: _Quantity = None,
    json: options.Json = False,
    out: _Out = None,
) -> None:
    """Train a few small MLPs in μP, and predict an ensemble's advantage at any larger budget.

    Each X is a number. A list A,B,C or a range LOW:HIGH:COUNT draws a curve or a map.
    """
    from rftheory import validation
    from rftheory.networks.pilot_model import MEMBERS, WIDTH, Budget, check_mup
    from rftheory.validation.networks.mlps.dealing import checked_widths

    texts = {"width": width, "k": k}
    _check_request(texts, quantity, out)
    check_mup(mup := rf.Parametrization.named("mup", hidden_layers))
    listed = None if widths is None else [options.number("widths", w) for w in widths.split(",")]
    sizes = checked_widths("--widths", listed, hidden_layers)
    rows = _some_rows(rf.load_data(data, target=target), samples, test_points)
    budgets = checks.checked("width", options.values(WIDTH, width), WIDTH.domain)
    members = checks.checked(
        "k", options.values(MEMBERS, k.replace("optimal", "1")), MEMBERS.domain
    )
    Budget.of(rows, hidden_layers, sizes[0]).check(np.min(budgets), np.max(members))
    pilot = validation.network_pilot(
        mup, rows, gamma, steps, activation, gain, centred, widths=sizes, trials=trials, seed=seed
    )
    _answer(pilot.model, texts, quantity, json, out)
    if not json:
        output.say(repr(pilot).strip("<>"))
    if not json and not _has_range(texts):
        if k == "optimal":
            members = rf.analysis.optimum(pilot.model, "k", width=budgets).value
        low, high = pilot.interval(budgets, members)
        output.say(f"The 95% interval for χ at K = {members:g} is {low:.2g} to {high:.2g}.")
