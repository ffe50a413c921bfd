"""`rftheory explore`, which has the options of `phase-map`."""

import shlex
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rftheory.analysis.values import checked_model
from rftheory.cli import numbers, options
from rftheory.core.errors import unknown_name
from rftheory.core.model import Model
from rftheory.core.spelling import as_option
from rftheory.plotting import explore_ranges

if TYPE_CHECKING:
    from rftheory.plotting.explore_view import View


def commands_for(model: Model) -> dict[str, Callable[..., None]]:
    """Those of a user's script."""
    own = numbers.ModelCommands(checked_model(model))
    return own.commands() | {"explore": _command(own, ["python", sys.argv[0]])}


def _command(commands: numbers.ModelCommands, program: list[str]) -> Callable[..., None]:
    """`program` is the words that start the command that it prints."""

    def explore(
        *,
        quantity: numbers.Quantity = None,
        limit: numbers.Limit = None,
        cmap: numbers.ColourMap = None,
        slider: Annotated[
            list[str] | None,
            typer.Option(
                metavar="NAME=X",
                help="A slider's positions, such as ridge=1e-9:1; repeat for more.",
            ),
        ] = None,
        **texts: Any,
    ) -> None:
        """Open a live map, with a slider for each other parameter.

        Click a cell for its terms. Press P to print the command that redraws the view.

        A list A,B,C or a range LOW:HIGH:COUNT is an axis, as in phase-map.
        A number, or "optimal", is where a slider starts.
        Until there are two axes, the next parameter without a value becomes one.
        """
        from rftheory.plotting.exploring import opened

        _, sized = commands.chosen(dict(texts), partial(options.values, is_built=False))
        numbers.check_size(sized)
        model, given = commands.chosen(dict(texts), options.values)
        for name, span in explore_ranges.missing_axes(model, given).items():
            texts[name] = ":".join(_text(part) for part in span if part is not None)
            given[name] = options.values(model.parameters[name], texts[name])
        style = {"quantity": quantity, "limit": limit, "cmap": cmap}
        stops = dict(_slider(model, text) for text in slider or ())
        opened(model, given, style, stops, partial(_as_command, program, texts))

    return commands.with_options(explore, members=2)


def _slider(model: Model, text: str) -> tuple[str, Any]:
    name, _, positions = text.partition("=")
    if (name := name.replace("-", "_")) not in model.parameters:
        raise ValueError(unknown_name("slider", name, model.parameters))
    if positions in ("", "optimal"):
        raise ValueError(f"--slider takes a list or a range, such as {name}=1,2,5; got {text!r}")
    return name, options.values(model.parameters[name], positions)


def _text(value: Any) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _as_command(program: list[str], texts: Mapping[str, Any], view: "View") -> str:
    """The axes, the choices and the spectrum are as they were typed."""
    model = view.model
    typed = {
        name: text
        for name, text in texts.items()
        if name in view.axes
        or (name == "spectrum" and name not in model.parameters)
        or (
            name in model.choices and (isinstance(text, str) or text != model.choices[name].default)
        )
    }
    words = [*program, "phase-map"]
    numeric = {name: value for name, value in view.values.items() if name in model.parameters}
    for name, value in {**numeric, **typed, **view.style}.items():
        if isinstance(value, bool):
            words.append(as_option(name if value else f"no_{name}"))
        elif value is not None:
            words += [as_option(name), _text(value)]
    return shlex.join(words)


explore = _command(numbers.BUILT_IN, ["rftheory"])
