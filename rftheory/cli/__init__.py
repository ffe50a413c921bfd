"""The `rftheory` command. Only the command that is asked for is imported, so help needs no JAX."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from rftheory._version import __version__
from rftheory.core import spelling
from rftheory.core.errors import UnitsFailed
from rftheory.core.text import printable

if TYPE_CHECKING:
    from rftheory.core.model import Model

COMMANDS = {
    "derive": ("formulas", "Derive the terms of the test error with SymPy."),
    "risk": ("numbers", "Print the test error at one point, term by term."),
    "phase-map": ("numbers", "Draw or save the advantage, or another field, on a grid."),
    "explore": ("exploring", "Open a live map, with sliders."),
    "mixture": ("mixtures", "Print the test error of members that differ."),
    "figures": ("figures", "Redraw the paper's figures."),
    "predict": ("prediction", "Compare one wide model with K narrow ones on your data."),
    "pools": ("pools", "Compare your own networks, from their saved predictions."),
    "abc": ("parametrizations", "Classify an abc-parametrization."),
    "network-limit": ("networks", "Predict the error of infinitely wide MLPs."),
    "network-pilot": ("networks", "Predict ensembles of μP networks from a few small ones."),
    "run": ("studies", "Run or resume a simulation study."),
    "report": ("studies", "Print a study's verdict, and draw its plots."),
}
"""Each one's module, which has a function of its name, and its line in the list of commands."""

_new_app = partial(
    typer.Typer, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def load(argv: Sequence[str]) -> dict[str, Callable[..., None]]:
    """Import the command that these words name, if they name one."""
    name = next((word for word in argv if not word.startswith("-")), "")
    if name not in COMMANDS:
        return {}
    module = import_module(f"{__name__}.{COMMANDS[name][0]}")
    return {name: getattr(module, name.replace("-", "_"))}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rftheory {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """With a fixed parameter budget, is one wide model better than K narrow ones?"""


def _only_listed() -> None:
    raise AssertionError("`load` should have imported this command")


def _app(argv: Sequence[str], model: Model | None) -> typer.Typer:
    app = _new_app()
    if model is None:
        app.callback()(_options)
        commands = dict.fromkeys(COMMANDS, _only_listed) | load(argv)
    else:
        commands = import_module(f"{__name__}.exploring").commands_for(model)
    for name, command in commands.items():
        app.command(name, short_help=COMMANDS[name][1])(command)
    return app


def main(argv: list[str] | None = None, *, model: Model | None = None) -> None:
    """Run the command. A user's mistake prints one message and exits with status 2.

    With a `model`, the commands are `risk`, `phase-map` and `explore`, with its options.
    """
    app = _app(sys.argv[1:] if argv is None else argv, model)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *details, **more: printable(f"warning: {message}\n")
    try:
        with spelling.as_options():
            app(argv, prog_name="rftheory" if model is None else None)
    except (ValueError, OSError, ModuleNotFoundError, UnitsFailed) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(1 if isinstance(error, UnitsFailed) else 2)
