"""`rftheory predict`."""

import inspect
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import rftheory as rf
from rftheory.activations import resolution
from rftheory.cli import cache, options, output
from rftheory.core import checks, files
from rftheory.core.parameters import PARAMETERS
from rftheory.core.text import as_table, printable, with_error, wrapped
from rftheory.data.sources import DEFAULTS
from rftheory.spectra.samples import DEFAULT_ROWS

if TYPE_CHECKING:
    import pandas as pd

    from rftheory.planning.data_plan import DataPlan


def _other_rows(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Rows that are not drawn like these")


def _reading(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Reading the data")


def _training(name: str) -> Any:
    return options.for_entry(PARAMETERS[name], panel="A training budget")


def _training_budget(**texts: str | None) -> dict[str, Any]:
    """The keywords of `plan` that these options come to."""
    given: dict[str, Any] = {
        name: checks.scalar(name, options.number(name, text))
        for name, text in texts.items()
        if text is not None
    }
    if given.keys() <= {"time"}:
        return given
    if "time" in given or not given.keys() >= {"rate", "iterations"}:
        raise ValueError(
            "for SGD give both --rate and --iterations; for gradient flow, only --time"
        )
    return {"training": rf.SGD(**given)}


def _as_python(source: str, arguments: dict[str, Any]) -> str:
    def written(value: Any) -> str:
        is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        return 'float("inf")' if value == float("inf") else repr(int(value) if is_whole else value)

    listed = [repr(source), *(f"{name}={written(value)}" for name, value in arguments.items())]
    return f"rftheory.plan({', '.join(listed)}).model()"


def _document(plan: "DataPlan", notes: list[str]) -> dict[str, Any]:
    examples = plan.examples
    document: dict[str, Any] = {"format_version": 1, "data": examples.name}
    document["rows"] = plan.spectrum.rows if plan.spectrum else len(examples.targets)
    names = (
        "preparation", "activation", "budget", "samples", "ridge", "tolerance", "best_k",
        "parallel_k", "at_bound", "seed", "columns", "recommended", "measured_on", "also_measured",
    )  # fmt: skip
    document |= {name: getattr(plan, name) for name in names}
    document |= {"error_of_mean": plan.of_mean["total"], "warnings": notes}
    document |= {"training": plan.training} if plan.training else {}
    document["dropped_rows"] = examples.dropped_rows
    return document | {"table": plan.table.reset_index().to_dict("records")}


def _check_table(checked: "pd.DataFrame", tuned: str) -> str:
    import pandas as pd

    from rftheory.planning.plan import TUNED

    def column(name: str) -> list[str]:
        return [with_error(row, name) for _, row in checked.iterrows()]

    _, symbol, form = TUNED[tuned]
    shown = {"K": checked.k, symbol: checked[tuned].map(lambda value: f"{value:{form}}")}
    shown |= {name: column(name) for name in ("predicted", "measured")}
    ratios = checked.predicted / checked.measured
    shown["off by"] = [f"{ratio - 1:+.1%}" if ratio > 0 else "" for ratio in ratios]
    shown |= {f"{name} χ": column(f"{name}_chi") for name in ("predicted", "measured")}
    if "measured_error" in checked:
        pairs = zip(checked.predicted_error, checked.measured_error, strict=True)
        shown["accuracy"] = [f"{1 - ours:.1%}, measured {1 - real:.1%}" for ours, real in pairs]
    return as_table(pd.DataFrame(shown))


def predict(
    data: Annotated[
        str,
        typer.Argument(
            help="A CSV, Parquet, Feather, .xlsx or .npz file, a folder, or one of digits, "
            "diabetes, breast-cancer, wine, mnist and fashion-mnist."
        ),
    ] = "digits",
    target: Annotated[str | None, _reading("A table's target column.")] = None,
    budget: Annotated[
        float | None,
        typer.Option(help="The features P to spend. Default: 1,000, or half the rows if fewer."),
    ] = None,
    samples: Annotated[
        float | None, typer.Option(help="The training samples N. Default: every row.")
    ] = None,
    ridge: Annotated[str, options.for_entry(PARAMETERS["ridge"])] = "1e-2",
    activation: Annotated[str, options.for_entry(resolution.ACTIVATION)] = "relu",
    bandwidth: Annotated[
        float | None,
        typer.Option(
            help="ℓ in σ(⟨θ, x⟩/ℓ), such as the RBF kernel's for fourier. Default: √(D + 1)."
        ),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="The relative rise in error to accept for parallel members.")
    ] = 0.01,
    max_k: Annotated[int, typer.Option(help="The most members to consider.")] = 1000,
    max_samples: Annotated[
        int, typer.Option(help="The most rows M to take the spectrum from.")
    ] = DEFAULT_ROWS,
    seed: Annotated[int, typer.Option(help="Draws those rows, the folds and the features.")] = 0,
    check: Annotated[
        bool, typer.Option("--check", help="Also cross-validate a few of the models.")
    ] = False,
    trials: Annotated[int, typer.Option(help="How often --check repeats it.")] = 10,
    groups: Annotated[str | None, _other_rows("A column: plan for its unseen values.")] = None,
    order: Annotated[str | None, _other_rows("A column of dates: plan for later rows.")] = None,
    test: Annotated[str | None, _other_rows("A second table: plan for its rows.")] = None,
    time: Annotated[str | None, _training("time")] = None,
    rate: Annotated[str | None, _training("rate")] = None,
    iterations: Annotated[str | None, _training("iterations")] = None,
    batch_size: Annotated[str | None, _training("batch_size")] = None,
    momentum: Annotated[str | None, _training("momentum")] = None,
    readout_variance: Annotated[str | None, _training("readout_variance")] = None,
    labels: Annotated[str, _reading("auto, classes or numbers.")] = "auto",
    scale: Annotated[str | None, _reading("columns, global or none.")] = None,
    ignore: Annotated[list[str] | None, _reading("A column to leave out; repeat for more.")] = None,
    keep: Annotated[list[str] | None, _reading("A column to use though it numbers rows.")] = None,
    categories: Annotated[list[str] | None, _reading("A column of codes for categories.")] = None,
    na_values: Annotated[
        list[str] | None, _reading("A further missing value. With '', NA is no longer one.")
    ] = None,
    day_first: Annotated[bool | None, _reading("Whether 01/02/2020 is in February.")] = None,
    keep_totals: Annotated[bool, _reading("Keep rows that add up others.")] = False,
    keep_copies: Annotated[bool, _reading("Keep copies of a whole row.")] = False,
    encoding: Annotated[str, _reading("A CSV file's text encoding.")] = "utf-8-sig",
    delimiter: Annotated[str | None, _reading("A CSV file's separator.")] = None,
    decimal: Annotated[str | None, _reading("A CSV file's decimal mark.")] = None,
    header: Annotated[bool | None, _reading("Whether the first row names the columns.")] = None,
    sheet: Annotated[str | None, _reading("The sheet of an .xlsx workbook.")] = None,
    folder: Annotated[Path | None, _reading("Where mnist or fashion-mnist lies.")] = None,
    json: options.Json = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .png, .pdf or .svg of the curves, a .csv of the table or a .json of all; "
            "repeat for several. Default: predict.png."
        ),
    ] = None,
) -> None:
    """Predict whether one wide random-feature model or K narrow ones do better on your data."""
    suffixes = (*output.IMAGE_SUFFIXES, ".csv", ".json")
    paths = out or ([] if json else [Path("predict.png")])
    destinations = [files.checked_destination(path, suffixes) for path in paths]
    for name in filter(None, (data, test)):
        if any(path.resolve() == Path(name).expanduser().resolve() for path in destinations):
            raise ValueError(f"--out would overwrite the data in {name}; choose another name")
    checks.whole_number("trials", trials, 10**6, least=2)
    if check and (groups or order or test):
        raise ValueError("--groups, --order and --test already measure real fits; drop --check")
    given: dict[str, Any] = {
        "target": target, "budget": budget, "groups": groups, "order": order, "test": test,
        "samples": samples, "ridge": options.number("ridge", ridge),
        "activation": resolution.from_text(activation), "bandwidth": bandwidth,
        "tolerance": tolerance, "max_k": max_k, "max_samples": max_samples, "seed": seed,
        "labels": labels, "scale": scale, "ignore": ignore or (), "keep": keep or (),
        "categories": categories or (), "na_values": na_values, "day_first": day_first,
        "keep_totals": keep_totals, "keep_copies": keep_copies, "encoding": encoding,
        "delimiter": delimiter, "decimal": decimal, "header": header, "sheet": sheet,
        "folder": folder and str(folder),
    } | _training_budget(
        time=time, rate=rate, iterations=iterations, batch_size=batch_size, momentum=momentum,
        readout_variance=readout_variance,
    )  # fmt: skip
    own = {name: entry.default for name, entry in inspect.signature(rf.plan).parameters.items()}
    arguments = {name: value for name, value in given.items() if value != (DEFAULTS | own)[name]}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        plan = rf.plan(data, **arguments)
    if check and plan.samples > (rows := len(plan.examples.targets)):
        raise ValueError(f"--check can train on at most {rows - 2:,} rows; lower --samples")
    warned = (warning.message for warning in caught if not cache.recovers_from(warning.message))
    notes = list(dict.fromkeys(printable(str(message)) for message in warned))
    document, parts = _document(plan, notes), [repr(plan)]
    if plan.tuned != "iterations" and plan.samples <= len(plan.examples.targets):
        document["python"] = _as_python(data, arguments)
        parts.append(f"This fits it, as a pipeline that takes raw rows:\n  {document['python']}")
    if not json:
        output.say(
            *parts, *(wrapped(f"Caution: {note}.") for note in notes), sep="\n\n", flush=True
        )
    checked = None
    if check:
        from rftheory.validation.judging.spot_check import check_plan

        checked = check_plan(plan, None, trials=trials, seed=seed)
        document["check"] = checked.to_dict("records")
        if not json:
            said = f"Cross-validated {trials} times, with N = {checked.samples[0]:,}."
            output.say(f"\n{said} χ is the gain over K = 1.\n{_check_table(checked, plan.tuned)}")

    def figure() -> Any:
        from rftheory.plotting.plans import prediction_figure

        return prediction_figure(plan.examples.name, plan, checked)

    output.write_each(destinations, document, plan.table, figure)
    output.say(
        output.as_json(document) if json else "".join(f"\nwrote {path}" for path in destinations)
    )
