"""`rftheory predict`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import rftheory as rf
from rftheory.activations import resolution
from rftheory.cli import options, output, plan_text
from rftheory.core import checks, files
from rftheory.core.parameters import PARAMETERS
from rftheory.core.text import printable
from rftheory.models.spectra import cautions
from rftheory.models.spectra.samples import DEFAULT_ROWS, FEWEST_ROWS, MOST_ROWS


def _centred(data: rf.Data) -> rf.Data:
    """The models have no intercept, and anyone fitting one would take the mean off first."""
    if data.classes:
        return data
    mean = np.vstack([data.y, data.y_test]).mean(axis=0, dtype=np.float64)
    preparation = data.preparation.replace("target, unscaled", "target, centred but not scaled")
    return replace(data, y=data.y - mean, y_test=data.y_test - mean, preparation=preparation)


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


def predict(
    data: Annotated[
        str,
        typer.Argument(
            help="A CSV, Parquet, .xlsx or .npz file, an IDX folder, or one of digits, diabetes, "
            "breast-cancer, wine, mnist and fashion-mnist."
        ),
    ] = "digits",
    target: Annotated[str | None, _reading("A table's target column.")] = None,
    budget: Annotated[
        float | None,
        typer.Option(help="The features P to spend. Default: 1,000, or half the rows if fewer."),
    ] = None,
    samples: Annotated[
        float | None, typer.Option(help="The training samples N. Default: every training row.")
    ] = None,
    ridge: Annotated[str, options.for_entry(PARAMETERS["ridge"])] = "1e-2",
    activation: Annotated[str, options.for_entry(resolution.ACTIVATION)] = "relu",
    bandwidth: Annotated[
        float | None,
        typer.Option(help="ℓ in σ(⟨θ, x⟩/ℓ), such as the RBF kernel's for fourier. Default: √D."),
    ] = None,
    tolerance: Annotated[
        float, typer.Option(help="The relative rise in error to accept for parallel members.")
    ] = 0.01,
    max_k: Annotated[int, typer.Option(help="The most members to consider.")] = 1000,
    max_samples: Annotated[
        int, typer.Option(help="The most rows M to take the spectrum from.")
    ] = DEFAULT_ROWS,
    seed: Annotated[int, typer.Option(help="Draws those rows, and seeds --check.")] = 0,
    check: Annotated[
        bool, typer.Option("--check", help="Also cross-validate a few of the models.")
    ] = False,
    trials: Annotated[int, typer.Option(help="How often --check repeats it.")] = 10,
    time: Annotated[str | None, _training("time")] = None,
    rate: Annotated[str | None, _training("rate")] = None,
    iterations: Annotated[str | None, _training("iterations")] = None,
    batch_size: Annotated[str | None, _training("batch_size")] = None,
    momentum: Annotated[str | None, _training("momentum")] = None,
    readout_variance: Annotated[str | None, _training("readout_variance")] = None,
    labels: Annotated[str, _reading("auto, classes or numbers.")] = "auto",
    scale: Annotated[str | None, _reading("columns, global or none.")] = None,
    ignore: Annotated[list[str] | None, _reading("A column to leave out; repeat for more.")] = None,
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
    if any(path.resolve() == Path(data).expanduser().resolve() for path in destinations):
        raise ValueError(f"--out would overwrite the data in {data}; choose another name")
    features = rf.activation(resolution.from_text(activation))
    penalty = checks.scalar("ridge", options.number("ridge", ridge))
    training = _training_budget(
        time=time, rate=rate, iterations=iterations, batch_size=batch_size, momentum=momentum,
        readout_variance=readout_variance,
    )  # fmt: skip
    checks.nonnegative("tolerance", tolerance)
    checks.whole_number("trials", trials, 10**6, least=2)
    checks.whole_number("max_samples", max_samples, MOST_ROWS, least=FEWEST_ROWS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        loaded = _centred(rf.load_data(
            data, folder=folder, target=target, labels=labels, scale=scale, ignore=ignore or (),
            encoding=encoding, delimiter=delimiter, decimal=decimal, header=header, sheet=sheet,
        ))  # fmt: skip
        x, y = loaded.pooled()
        rows = min(len(x), max_samples)
        width = checks.whole_number(
            "budget", min(1000, min(rows, len(loaded.x)) // 2) if budget is None else budget, 10**15
        )
        count = checks.whole_number(
            "samples", len(loaded.x) if samples is None else samples, 10**15
        )
        if check and count > len(x) - 2:
            raise ValueError(f"--check can train on at most {len(x) - 2:,} rows; lower --samples")
        # Refused now, not after the diagonalisation.
        cautions.check_range(rows, np.array(float(min(width, count))))
        spectrum = rf.Spectrum.from_data(
            x, y, features, max_samples=rows, seed=seed, bandwidth=bandwidth
        )
        plan = spectrum.plan(width, count, penalty, tolerance=tolerance, max_k=max_k, **training)
    notes = list(dict.fromkeys(printable(str(warning.message)) for warning in caught))
    baseline = float(y.var(axis=0, dtype=np.float64).sum())

    document: dict[str, Any] = {"format_version": 1, "data": loaded.name}
    document |= {"preparation": loaded.preparation, "activation": features.name, "rows": rows}
    names = ("budget", "samples", "ridge", "tolerance", "best_k", "parallel_k", "at_bound")
    document |= {name: getattr(plan, name) for name in names}
    document |= {"seed": seed, "error_of_mean": baseline, "warnings": notes}
    document |= {"training": plan.training} if plan.training else {}
    document |= {"columns": dict(loaded.columns), "dropped_rows": loaded.dropped_rows}
    document["recommended"] = recommended = plan_text.recommended(plan, baseline)
    document["table"] = plan.table.reset_index().to_dict("records")
    if not json:
        parts = [plan_text.opening(loaded, spectrum, plan, seed, baseline), repr(plan)]
        parts.append(plan_text.hand_over(loaded, plan, recommended, bandwidth))
        print(*parts, *map(plan_text.caution, notes), sep="\n\n", flush=True)
    checked = None
    if check:
        from rftheory.validation.judging.spot_check import check_plan

        checked = check_plan(plan, loaded, features, trials, seed)
        document["check"] = checked.to_dict("records")
        if not json:
            print(
                f"\nCross-validated {trials} times, on {len(x):,} rows. χ is the gain over K = 1."
            )
            print(plan_text.check_table(checked, plan.tuned))

    def figure() -> Any:
        from rftheory.plotting.plans import prediction_figure

        return prediction_figure(loaded.name, spectrum, plan, checked)

    output.write_each(destinations, document, plan.table, figure)
    print(output.as_json(document) if json else "".join(f"\nwrote {path}" for path in destinations))
