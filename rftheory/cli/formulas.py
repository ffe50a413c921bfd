"""`rftheory derive`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rftheory as rf
from rftheory.cli import options, output
from rftheory.core import files

FORMAT_VERSION = 1


def derive(
    steps: Annotated[
        bool, typer.Option("--steps", help="Show every step, with its explanation.")
    ] = False,
    general: Annotated[
        bool, typer.Option("--general", help="Stop at the form for any spectrum.")
    ] = False,
    limit: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Take a limit: ridgeless-under, ridgeless-over, infinite-width, infinite-data, "
            "infinite-ensemble, large-ridge, linear, linear-ridgeless or peak. A design also has "
            "ridgeless. Join several with commas.",
        ),
    ] = None,
    series: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Expand about a limit: infinite-width, infinite-data, ridgeless-under, "
            "ridgeless-over or large-ridge.",
        ),
    ] = None,
    order: Annotated[
        int | None, typer.Option(help="The order of --series: 2 by default, or 1 at depth.")
    ] = None,
    best_ridge: Annotated[
        bool, typer.Option("--best-ridge", help="At depth, take --series at the best ridge.")
    ] = False,
    depth: Annotated[int, typer.Option(help="The number of random layers in each model.")] = 1,
    shared_layers: Annotated[
        int, typer.Option(help="How many of those all members have in common.")
    ] = 0,
    subsample: Annotated[
        bool, typer.Option("--subsample", help="Each member draws the share φ of the rows.")
    ] = False,
    bootstrap: Annotated[
        bool, typer.Option("--bootstrap", help="Each member draws its rows with replacement.")
    ] = False,
    split_data: Annotated[
        bool, typer.Option("--split-data", help="Each member has its own N/K rows.")
    ] = False,
    shared_features: Annotated[
        bool,
        typer.Option("--shared-features", help="The share f of its features is common to all."),
    ] = False,
    time: Annotated[
        bool, typer.Option("--time", help="Show gradient flow, and its series for short times.")
    ] = False,
    sgd: Annotated[bool, typer.Option("--sgd", help="Show the theory of SGD's steps.")] = False,
    loss: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Show the theory of classifiers with this loss."),
    ] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX.")] = False,
    json: options.Json = False,
    out: Annotated[Path | None, typer.Option(help="Write a .txt, .tex or .json file.")] = None,
) -> None:
    """Derive the bias, sampling, initialisation and noise terms with SymPy."""
    from rftheory.symbolic.printing.latex_names import latex as latex_of

    is_design = subsample or bootstrap or split_data or shared_features
    if (limit or series) and (steps or general):
        raise ValueError("--limit and --series show only their result; drop --steps and --general")
    if best_ridge and not (series and depth > 1 and order != 0 and not (is_design or limit)):
        raise ValueError("--best-ridge goes with --series infinite-width, at a --depth above 1")
    if time + sgd + bool(loss) + bool(limit or series or general or is_design) > 1:
        raise ValueError("--time, --sgd and --loss each show their own result; give one, by itself")
    destination = files.checked_destination(out, (".txt", ".tex", ".json")) if out else None
    formats = {suffix for suffix, asked in ((".tex", latex), (".json", json)) if asked}
    formats |= {destination.suffix.lower()} if destination else set()
    if len(formats) > 1:
        raise ValueError(
            "--latex, --json and the suffix of --out ask for different formats; pick one"
        )

    derivation = rf.derive(depth=depth, shared_layers=shared_layers)
    if is_design:
        symbols = rf.derive().symbols
        share, common = (
            symbols.subsample if subsample else 1,
            symbols.shared_features if shared_features else 0,
        )
        layers = {"depth": depth, "shared_layers": shared_layers}
        design = rf.Ensemble.equal(share, split_data, common, **layers, bootstrap=bootstrap)
        derivation = rf.derive(design)
    form = derivation.general if general else derivation
    shown = form.steps if steps else derivation.limit(*limit.split(",")) if limit else form
    if time:
        shown = type(form.steps)((*derivation.gradient_flow, *derivation.short_time().summary))
    shown = derivation.sgd if sgd else derivation.classifier(loss) if loss else shown
    if series:
        expanded = derivation.limit(*limit.split(",")) if limit else derivation
        terms: Any = expanded.series(series, order)
        shown = terms.tuned if best_ridge else terms
    parts: Any = shown if isinstance(shown, tuple) else shown.summary
    if ".json" in formats:
        document = [
            {
                "explanation": step.explanation,
                "equations": [
                    {"left": str(eq.lhs), "right": str(eq.rhs), "latex": latex_of(eq)}
                    for eq in step.equations
                ],
            }
            for step in parts
        ]
        text = output.as_json({"format_version": FORMAT_VERSION, "steps": document})
    else:
        # A file is for `\input`, so it has displays of its own.
        text = (parts if destination else shown).latex() if ".tex" in formats else repr(shown)
    if destination:
        output.write_text(text, destination)
    output.say(f"wrote {destination}" if destination and not json else text)
