"""`rftheory pools`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rftheory as rf
from rftheory.cli import options, output
from rftheory.core import files


def _numbers(name: str, text: str | None) -> list[float]:
    return [options.number(name, part) for part in text.split(",")] if text else []


def pools(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILES",
            help="Each holds one member or several: a .npz with the arrays predictions, parameters "
            "and targets, or a .npy of predictions.",
        ),
    ],
    targets: Annotated[
        Path | None, typer.Option(help="A .npy or .npz of the targets, if FILES lack them.")
    ] = None,
    parameters: Annotated[
        str | None, typer.Option(metavar="N,N,…", help="One member's count, for each of FILES.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(help="values, probabilities or logits. Default: probabilities for classes."),
    ] = None,
    ks: Annotated[str, typer.Option(metavar="K,K,…", help="The numbers of members.")] = "1,2,4",
    tolerance: Annotated[
        float, typer.Option(help="How far K members may be from a budget, as a share of it.")
    ] = 0.15,
    budget: Annotated[
        str | None, typer.Option(metavar="N,N,…", help="Budgets whose best split to forecast.")
    ] = None,
    json: options.Json = False,
    out: Annotated[
        list[Path] | None,
        typer.Option(
            help="A .png, .pdf or .svg plot, a .csv of the table or a .json of all; repeat for "
            "several. Default: pools.png."
        ),
    ] = None,
) -> None:
    """Compare one wide network with K narrow ones, from the predictions that you have saved."""
    from rftheory.analysis.pools import files as pool_files

    suffixes = (*output.IMAGE_SUFFIXES, ".csv", ".json")
    chosen = out or ([] if json else [Path("pools.png")])
    destinations = [files.checked_destination(path, suffixes) for path in chosen]
    budgets, counts = _numbers("budget", budget), _numbers("parameters", parameters)
    members: Any = _numbers("ks", ks)
    found = rf.pools(
        *pool_files.read(paths, targets, counts), members, kind=kind, tolerance=tolerance
    )
    tables = {
        "test": found.test.to_dataframe().reset_index(),
        "table": found.table,
        "best_k": found.best_k.reset_index(),
    }
    document: dict[str, Any] = {"format_version": 1}
    document |= {name: output.as_records(table) for name, table in tables.items()}
    document["forecasts"] = [
        {"budget": size, "splits": output.as_records(found.forecast(size).reset_index())}
        for size in budgets
    ]

    def figure() -> Any:
        from rftheory.plotting.pools import pools_figure

        return pools_figure(found)

    output.write_each(destinations, document, found.table.set_index("metric"), figure)
    if json:
        print(output.as_json(document))
    else:
        written = [f"wrote {path}" for path in destinations]
        print(repr(found), *map(found.forecast_in_words, budgets), "\n".join(written), sep="\n\n")
