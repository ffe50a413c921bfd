"""`rftheory risk`, `phase-map` and `figures`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rftheory as rf
from rftheory import files
from rftheory.cli import options, output

if TYPE_CHECKING:
    import xarray as xr

DATA_SUFFIXES = (".nc", ".csv", ".json")


def risk(
    p_over_n: options.POverN = None,
    n_over_d: options.NOverD = "10",
    ridge: options.Ridge = "1e-2",
    k: options.Members = "1",
    signal: options.Signal = "1",
    noise_std: options.NoiseStd = "1",
    nonlinear: options.Nonlinear = "0",
    activation: options.Activation = "relu",
    split: options.Split = True,
    p_over_d: options.POverD = None,
    json: options.Json = False,
    out: Annotated[Path | None, typer.Option(help="Also write a .nc, .csv or .json file.")] = None,
) -> None:
    """Print the test error at one point, term by term, and for K > 1 the advantage.

    With no budget given, P/N is 2.
    """
    destination = files.checked_destination(out, DATA_SUFFIXES) if out else None
    texts = {
        "p_over_n": "2" if p_over_n is None and p_over_d is None else p_over_n,
        "p_over_d": p_over_d, "n_over_d": n_over_d, "ridge": ridge, "k": k,
        "signal": signal, "noise_std": noise_std, "nonlinear": nonlinear,
    }  # fmt: skip
    given = {name: options.number(name, text) for name, text in texts.items() if text is not None}
    point = rf.phase_map(**given, activation=options.activation(activation), split=split)
    if destination:
        _write(point, destination)
    if json:
        print(output.as_json(_document(point)))
        return
    print(_describe(point))
    for name in rf.Risk.field_names() + (rf.Advantage.field_names() if point.k > 1 else ()):
        print(f"  {name:<15}{point[name].item():>20.12g}  {point[name].long_name}")


def phase_map(
    p_over_n: options.POverN = None,
    n_over_d: options.NOverD = None,
    ridge: options.Ridge = "1e-2",
    k: options.Members = "2",
    signal: options.Signal = "1",
    noise_std: options.NoiseStd = "1",
    nonlinear: options.Nonlinear = "0",
    activation: options.Activation = "relu",
    split: options.Split = True,
    p_over_d: options.POverD = None,
    quantity: Annotated[
        str, typer.Option(metavar="NAME", help="What to draw: chi, increment, total, bias, …")
    ] = "chi",
    limit: Annotated[
        float | None, typer.Option(help="The value at the end of the colour scale.")
    ] = None,
    json: options.Json = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .png, .pdf, .svg, .nc, .csv or .json file; repeat for several. "
            "Default: phase-map.png."
        ),
    ] = None,
) -> None:
    """Draw or save the advantage χ_K on a grid.

    Each X is a number, a list A,B,C, or a range LOW:HIGH or LOW:HIGH:COUNT.
    A range is logarithmic, or linear from 0; --k 1:50 takes every K.

    Until there are two axes, a missing --p-over-n becomes 1e-2:1e2
    and a missing --n-over-d 1e-1:1e2. After that they are 2 and 10.
    """
    paths = out or ([] if json else [Path("phase-map.png")])
    destinations = [
        files.checked_destination(p, output.IMAGE_SUFFIXES + DATA_SUFFIXES) for p in paths
    ]
    texts = {
        "p_over_n": p_over_n, "p_over_d": p_over_d, "n_over_d": n_over_d, "ridge": ridge, "k": k,
        "signal": signal, "noise_std": noise_std, "nonlinear": nonlinear,
    }  # fmt: skip
    given = {name: options.values(name, text) for name, text in texts.items() if text is not None}
    for name, span, single in (("p_over_n", "1e-2:1e2:401", "2"), ("n_over_d", "1e-1:1e2", "10")):
        if name not in given and not (name == "p_over_n" and "p_over_d" in given):
            needs_axis = sum(array.ndim for array in given.values()) < 2
            given[name] = options.values(name, span if needs_axis else single)

    grid = rf.phase_map(**given, activation=options.activation(activation), split=split)
    # Pictures go first: they can still be refused, and then nothing has been written.
    for destination in sorted(destinations, key=lambda path: path.suffix.lower() in DATA_SUFFIXES):
        _write(grid, destination, quantity, limit)
    if json:
        print(output.as_json(_document(grid)))
    else:
        print(_describe(grid), *(f"wrote {destination}" for destination in destinations), sep="\n")


def figures(
    out: Annotated[
        Path, typer.Option(help="The folder to write to; it is created if need be.")
    ] = Path("figures"),
    format: Annotated[str, typer.Option(help="png, pdf or svg.")] = "png",
    json: options.Json = False,
) -> None:
    """Redraw Figures 1–4 of "Ensembling With a Fixed Parameter Budget"."""
    from rftheory.figures import FIGURES

    if f".{format}" not in output.IMAGE_SUFFIXES:
        raise ValueError(f"--format must be png, pdf or svg; got {format!r}")
    if out.is_file() or out.suffix.lower() in output.IMAGE_SUFFIXES:
        raise ValueError(
            f"--out names the folder for four files, not {out}; --format picks their type"
        )
    folder = out.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    destinations = {number: folder / f"figure-{number}.{format}" for number in FIGURES}
    for number, destination in destinations.items():
        output.write_figure(FIGURES[number](), destination)
    names = [str(destination) for destination in destinations.values()]
    print(
        output.as_json({"files": names}) if json else "\n".join(f"wrote {name}" for name in names)
    )


def _describe(grid: "xr.Dataset") -> str:
    parts = [
        f"{name}={axis.values[0]:g}…{axis.values[-1]:g} ({axis.size})"
        if axis.ndim
        else f"{name}={axis.item():g}"
        for name, axis in grid.coords.items()
    ]
    return ", ".join([*parts, f"activation={grid.activation}", f"split={bool(grid.split)}"])


def _document(grid: "xr.Dataset") -> dict[str, Any]:
    arrays = {str(name): grid[name].values.tolist() for name in (*grid.coords, *grid.data_vars)}
    return {**grid.attrs, "split": bool(grid.split), "axes": list(grid.chi.dims), **arrays}


def _write(
    grid: "xr.Dataset", destination: Path, quantity: str = "chi", limit: float | None = None
) -> None:
    suffix = destination.suffix.lower()
    if suffix == ".json":
        output.write_text(output.as_json(_document(grid)), destination)
    elif suffix in DATA_SUFFIXES:
        rf.save_map(grid, destination)
    else:
        from matplotlib.figure import Figure

        if len(grid.sizes) not in (1, 2):
            raise ValueError(
                f"a picture needs one or two axes, and there are {len(grid.sizes)}; "
                "change the ranges, or write .nc or .csv"
            )
        figure = Figure(figsize=(6.4, 4.6), layout="constrained")
        if len(grid.sizes) == 1:
            rf.plot_curve(grid, figure.subplots(), quantity=quantity)
        else:
            rf.plot_phase_map(grid, figure.subplots(), quantity=quantity, limit=limit)
        output.write_figure(figure, destination)
