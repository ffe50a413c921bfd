"""`rftheory run` and `rftheory report`."""

import json as json_text
import shlex
import sys
import tomllib
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import jax
import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from rftheory.cli import options, output
from rftheory.core import files
from rftheory.core.text import printable

if TYPE_CHECKING:
    import xarray as xr


_SHIPPED = sorted(path.stem for path in Path(__file__).parents[1].glob("validation/studies/*.toml"))


def run(
    study: Annotated[
        str,
        typer.Argument(help=f"A TOML file, or one of {', '.join(_SHIPPED)}."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The .nc result. Default: the study's name.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run the study's small version.")] = False,
    preset: Annotated[str | None, typer.Option(help="Run one of the study's other sizes.")] = None,
    trials: Annotated[
        int | None, typer.Option(help="Replaces the study's number of trials.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the study's seed.")] = None,
    data: Annotated[
        str | None, typer.Option(help="The folder of the study's data, or another data set.")
    ] = None,
    other_data: Annotated[
        str | None, typer.Option(help="The same for the unfamiliar data of abc-uncertainty.")
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(help="cpu or gpu; an error if it is not there. Default: JAX's choice."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Compute on this Dask cluster's workers.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Compute in this many local processes.")
    ] = None,
    patience: Annotated[
        float, typer.Option(help="The seconds to wait while a cluster has no workers.")
    ] = 600,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the units, memory and time, and stop.")
    ] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Replaces a key; the value is TOML."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Run a simulation study. The same command resumes it, and more trials extend it."""
    from rftheory import validation
    from rftheory.validation.kinds import judge_of
    from rftheory.validation.running import devices, runner

    default = Path(study).stem + ("-quick.nc" if quick else f"-{preset}.nc" if preset else ".nc")
    destination = files.checked_destination(out or default, (".nc",))
    overrides = {
        name: value for name, value in (("trials", trials), ("seed", seed)) if value is not None
    }
    for change in changes or ():
        overrides |= _setting(change)
    if own := overrides.keys() & {"study", "quick", "preset", "data", "other_data"}:
        raise ValueError(f"--set cannot change {own.pop()}; it has its own option")
    is_spread = scheduler is not None or workers is not None
    if is_spread and (dry_run or None not in (scheduler, workers)):
        raise ValueError(
            "give only one of --scheduler, --workers and --dry-run, which times this machine"
        )
    devices.check_name(device)
    if device == "cpu" or is_spread:
        # A client only stores results, and must leave any GPU to the workers.
        jax.config.update("jax_platforms", "cpu")
    if is_spread:
        runner.cluster_module()
    else:
        devices.require_device(device)
    loaded = validation.load_study(
        study, quick=quick, preset=preset, data=data, other_data=other_data, **overrides
    )

    if dry_run:
        found = validation.dry_run(loaded, destination)
        output.say(output.as_json(vars(found)) if json else repr(found))
        return

    with ExitStack() as stack:
        client, console = None, Console(stderr=True)
        if is_spread:
            from rftheory.validation.running import clients, cluster

            client = stack.enter_context(
                clients.connect(str(scheduler))
                if workers is None
                else clients.local(workers, device)
            )
            found_on = Counter(cluster.worker_devices(client, device))
            place = ", ".join(f"{count} × {name}" for name, count in found_on.items())
            status = f"running on workers: {place or 'none yet'}"
        else:
            status = f"running on {devices.environment()['device']}"
        print(printable(status), file=sys.stderr)
        bar = stack.enter_context(
            Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
        )
        task = bar.add_task("units", visible=False)
        result = validation.run_study(
            loaded,
            destination,
            lambda done, total: bar.update(task, completed=done, total=total, visible=True),
            client=client,
            device=device,
            patience=patience,
        )
    if json:
        output.say(output.as_json({"result": str(destination), **_record(result)}))
        return
    preparation = [result.preparation] if "preparation" in result.attrs else []
    output.say(judge_of(result).heading(), *preparation, sep="\n")
    output.say(
        f"wrote {destination} on {result.device}\n"
        f"next: rftheory report {shlex.quote(str(destination))}"
    )


def report(
    result: Annotated[Path, typer.Argument(help="A result of `rftheory run`.")],
    out: Annotated[
        Path | None, typer.Option(help="The .png, .pdf or .svg plot. Default: beside the result.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Print the verdict and draw the plots. Exit with status 1 unless all is well."""
    from rftheory import validation

    found = validation.load_result(result)
    destination = files.checked_destination(
        out or result.with_suffix(".png"), output.IMAGE_SUFFIXES
    )
    try:
        said = validation.report(found)
        figure = said.figure()
    except (LookupError, AttributeError) as error:
        if not _is_from_xarray(error):
            raise
        raise ValueError(
            f"{result} lacks something that its report needs ({error!s:.80}); run its study "
            "again with the same --out, which rebuilds it from its units"
        ) from error
    output.write_figure(figure, destination)
    if json:
        rows = {
            name: json_text.loads(table.to_json(orient="records"))
            for name, table in said.tables.items()
        }
        document = {"verdict": said.outcome, "plot": str(destination), **rows, **_record(found)}
        output.say(output.as_json(document))
    else:
        output.say(repr(said), f"wrote {destination}", sep="\n\n")
    raise typer.Exit(int(said.outcome not in ("pass", "not judged")))


def _is_from_xarray(error: Exception) -> bool:
    """Whether the result was asked for a part that it lacks. Any other error is a fault of ours."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals["__name__"].startswith("xarray.")


def _setting(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        raise ValueError(
            f"--set takes a line of TOML, such as widths=[64,128] or 'activation=\"tanh\"'; "
            f"got {text!r:.200}"
        ) from None


def _record(result: "xr.Dataset") -> dict[str, Any]:
    names = ("kind", "data", "device", "versions")
    return {name: result.attrs.get(name) for name in names} | {"trials": int(result.trials)}
