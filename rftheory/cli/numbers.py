"""`rftheory risk` and `phase-map`, whose options come from the parameters of a model."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rftheory as rf
from rftheory.cli import options, output
from rftheory.core import checks, evaluation, files
from rftheory.core.errors import unknown_name
from rftheory.core.model import Model
from rftheory.core.parameters import ANOVA, OPTIONAL_LOSS, PARAMETERS, STEPS, Choice, Parameter
from rftheory.core.spelling import as_option
from rftheory.models.selection import select

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

DATA_SUFFIXES = (".nc", ".csv", ".json")
# A classifier's cell costs far more than one of ridge regression.
_CLASSIFIER_SPANS = {"p_over_n": "1e-2:1e2:97", "n_over_d": "1e-1:1e2:61"}
_ARGUMENTS: dict[str, Parameter | Choice] = {**PARAMETERS, **rf.GAUSSIAN_CLASSIFIER.choices}

Quantity = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field to draw. Default: the first, chi.")
]
Fields = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Compute only these, such as chi,total or kappa,df,df2."),
]
Limit = Annotated[float | None, typer.Option(help="The value at the end of the colour scale.")]
ColourMap = Annotated[str | None, typer.Option(help="The name of a Matplotlib colour map.")]


@dataclass(frozen=True)
class ModelCommands:
    """The two commands for one model."""

    model: Model
    usual: Mapping[str, str] = field(default_factory=dict)
    """Values for the parameters that have no default in Python."""
    spans: Mapping[str, str] = field(default_factory=dict)
    """Ranges for those that become a map's axes, until it has two."""
    is_built_in: bool = False
    """Whether --spectrum and --loss can choose another of the package's models."""

    def commands(self) -> dict[str, Callable[..., None]]:
        risk, phase_map = self.with_options(self.risk, 1), self.with_options(self.phase_map, 2)
        about_spans = " ".join(
            f"Until there are two axes, a missing {as_option(name)} becomes {span}."
            for name, span in self.spans.items()
        )
        phase_map.__doc__ = f"{inspect.getdoc(phase_map)}\n\n{about_spans}"
        return {"risk": risk, "phase-map": phase_map}

    def with_options(self, command: Callable[..., None], members: int) -> Callable[..., None]:
        entries: list[Parameter | Choice] = [
            *self.model.parameters.values(),
            *self.model.choices.values(),
        ]
        shown = {"k": members, **self.usual}
        added = [options.keyword(entry, shown.get(entry.name, entry.default)) for entry in entries]
        if self.is_built_in:
            added += [
                options.keyword(entry, entry.default, "For classifiers") for entry in OPTIONAL_LOSS
            ]
            added += options.of_spectrum(PARAMETERS[name] for name in ("width", "samples", *STEPS))
        return options.with_options(command, added)

    def chosen(
        self, texts: dict[str, Any], parse: Callable[[Parameter, str], Any]
    ) -> tuple[Model, dict[str, Any]]:
        """The model that the options choose, and the arguments that they give."""
        if self.is_built_in:
            source = options.source_of(texts)
            return select(source, options.parsed(texts, _ARGUMENTS, parse))
        entries: dict[str, Any] = {**self.model.parameters, **self.model.choices}
        return self.model, options.parsed(texts, entries, parse)

    def _read(
        self, texts: dict[str, Any], parse: Callable[[Parameter, str], Any], axes: int
    ) -> tuple[Model, dict[str, Any]]:
        """With the usual values and axes in place of any that are missing."""
        model, given = self.chosen(texts, parse)
        spans = _CLASSIFIER_SPANS if self.is_built_in and "loss" in model.choices else self.spans
        present = {model.parameters[n].instead_of or n for n in given if n in model.parameters}
        for name, parameter in model.parameters.items():
            if (
                name in present
                or parameter.instead_of
                or parameter.is_optional
                or parameter.default is not None
            ):
                continue
            needs_axis = sum(getattr(value, "ndim", 0) for value in given.values()) < axes
            text = (spans.get(name) if needs_axis else None) or self.usual.get(name)
            if text is None:
                raise ValueError(f"{as_option(name)} is missing; give it a value")
            given[name] = parse(parameter, text)
        return model, given

    def risk(
        self,
        *,
        json: options.Json = False,
        out: Annotated[
            Path | None, typer.Option(help="Also write a .nc, .csv or .json file.")
        ] = None,
        anova: Annotated[
            bool, typer.Option("--anova", help="Add the symmetric split of the variance.")
        ] = False,
        fields: Fields = None,
        **texts: Any,
    ) -> None:
        """Print the test error at one point, term by term, and an ensemble's advantage."""
        destination = files.checked_destination(out, DATA_SUFFIXES) if out else None
        model, given = self._read(texts, options.number_or_optimal, 0)
        if "k" in model.parameters:
            given.setdefault("k", 1)
        extras = evaluation.checked_fields(model, [part.name for part in ANOVA]) if anova else ()
        names = [*(_names(fields) or model.fields), *extras]
        point = rf.analysis.phase_map(model, fields=names, **given)
        if destination:
            _write(model, point, destination)
        if json:
            output.say(output.as_json(_document(model, point)))
            return
        output.say(_describe(model, point))
        best = [str(name) for name in point.data_vars if "best_" in str(name)]
        is_single = not best and model.bind(given).is_single
        shown = [*best, *model.outputs, *extras, *(() if is_single else model.comparisons)]
        shown += [f"{name}_se" for name in shown if f"{name}_se" in point]
        for name in shown if fields is None else dict.fromkeys([*best, *names]):
            output.say(f"  {name:<15}{point[name].item():>20.12g}  {point[name].long_name}")

    def phase_map(
        self,
        *,
        quantity: Quantity = None,
        fields: Fields = None,
        both: Annotated[
            str | None,
            typer.Option(
                metavar="FLAG", help="Make a flag, such as split-data, an axis of two values."
            ),
        ] = None,
        limit: Limit = None,
        cmap: ColourMap = None,
        boundary: Annotated[
            Path | None, typer.Option(help="Also write the curves of χ = 0 to this .csv file.")
        ] = None,
        json: options.Json = False,
        out: Annotated[
            list[Path] | None,
            typer.Option(
                help="A .png, .pdf, .svg, .nc, .csv or .json file; repeat for several. "
                "Default: phase-map.png."
            ),
        ] = None,
        **texts: Any,
    ) -> None:
        """Draw or save the advantage χ_K, or any other field, on a grid.

        Each X is a number, a list A,B,C, or a range LOW:HIGH or LOW:HIGH:COUNT.
        A range is logarithmic, or linear from 0; --k 1:50 takes every K.
        With --ridge optimal, the ridge is tuned in each cell.
        --k, --time and --subsample take it too.
        """
        paths = out or ([] if json else [Path("phase-map.png")])
        destinations = [
            files.checked_destination(p, output.IMAGE_SUFFIXES + DATA_SUFFIXES) for p in paths
        ]
        axes = 2 - (both is not None)
        _, sized = self._read(dict(texts), partial(options.values, is_built=False), axes)
        check_size(sized, copies=3 - axes)
        model, given = self._read(texts, options.values, axes)
        if both is not None:
            flags = [n for n, entry in model.parameters.items() if isinstance(entry.default, bool)]
            if (flag := both.replace("-", "_")) not in flags:
                raise ValueError(unknown_name("flag for --both", flag, flags))
            given[flag] = [False, True]
        names = _names(fields)
        if names is None and quantity in model.extras:
            names = [*model.fields, *model.extras]
        table = files.checked_destination(boundary, (".csv",)) if boundary else None
        curves = rf.analysis.boundary(model, **given) if table else []
        grid = rf.analysis.phase_map(model, fields=names, **given)
        # Pictures go first: they can still be refused, and then nothing has been written.
        for path in sorted(destinations, key=lambda path: path.suffix.lower() in DATA_SUFFIXES):
            _write(model, grid, path, quantity, limit, cmap)
        if table:
            output.write_csv(_as_table(curves, list(map(str, grid.sizes))), table)
            destinations.append(table)
        if json:
            output.say(output.as_json(_document(model, grid)))
        else:
            output.say(
                _describe(model, grid), *(f"wrote {path}" for path in destinations), sep="\n"
            )


BUILT_IN = ModelCommands(
    rf.GAUSSIAN,
    usual={"p_over_n": "2", "n_over_d": "10", "ridge": "1e-2"},
    spans={"p_over_n": "1e-2:1e2:401", "n_over_d": "1e-1:1e2"},
    is_built_in=True,
)
risk, phase_map = BUILT_IN.commands().values()


def check_size(given: Mapping[str, Any], copies: int = 1) -> None:
    sizes = {name: value.size for name, value in given.items() if getattr(value, "ndim", 0)}
    checks.check_cells(sizes, math.prod(sizes.values()) * copies)


def _names(fields: str | None) -> list[str] | None:
    return None if fields is None else [name.strip() for name in fields.split(",")]


def _choices(model: Model, grid: "xr.Dataset") -> dict[str, Any]:
    """As they were given: a map stores a flag as 0 or 1."""
    return {
        name: bool(grid.attrs[name]) if isinstance(choice.default, bool) else grid.attrs[name]
        for name, choice in model.choices.items()
        if name in grid.attrs
    }


def _describe(model: Model, grid: "xr.Dataset") -> str:
    parts = [
        f"{name}={axis.values[0]:g}…{axis.values[-1]:g} ({axis.size})"
        if axis.ndim
        else f"{name}={axis.item():g}"
        for name, axis in grid.coords.items()
    ]
    return ", ".join([*parts, *(f"{n}={value}" for n, value in _choices(model, grid).items())])


def _document(model: Model, grid: "xr.Dataset") -> dict[str, Any]:
    arrays = {str(name): grid[name].values.tolist() for name in (*grid.coords, *grid.data_vars)}
    return {**grid.attrs, **_choices(model, grid), "axes": list(grid.sizes), **arrays}


def _as_table(curves: list[Any], axes: list[str]) -> "pd.DataFrame":
    import pandas as pd

    numbered = [curve.assign(curve=number) for number, curve in enumerate(curves)]
    return pd.concat(numbered) if curves else pd.DataFrame(columns=[*axes, "curve"])


def _write(
    model: Model,
    grid: "xr.Dataset",
    destination: Path,
    quantity: str | None = None,
    limit: float | None = None,
    cmap: str | None = None,
) -> None:
    suffix = destination.suffix.lower()
    if suffix == ".json":
        output.write_text(output.as_json(_document(model, grid)), destination)
    elif suffix in DATA_SUFFIXES:
        rf.save_map(grid, destination)
    else:
        from matplotlib.figure import Figure

        if len(grid.sizes) not in (1, 2):
            raise ValueError(
                f"a picture needs one or two axes, and there are {len(grid.sizes)}; "
                "change the ranges, or write .nc or .csv"
            )
        quantity = quantity or str(next(iter(grid.data_vars)))
        figure = Figure(figsize=(6.4, 4.6), layout="constrained")
        if len(grid.sizes) == 1:
            rf.plot_curve(grid, figure.subplots(), quantity=quantity)
        else:
            rf.plot_phase_map(grid, figure.subplots(), quantity=quantity, limit=limit, cmap=cmap)
        output.write_figure(figure, destination)
