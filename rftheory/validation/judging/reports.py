"""What a result says: a verdict, its tables in words, and a figure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from rftheory.core.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINES = {
    "pass": "PASSED",
    "fail": "FAILED",
    "inconclusive": "INCONCLUSIVE",
    "diverged": "DIVERGED",
    "not judged": "NOT JUDGED",
}


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """`outcome` is "pass", "fail", "inconclusive", "diverged" or "not judged"."""

    heading: str
    text: str
    outcome: str
    tables: dict[str, pd.DataFrame]
    figure: Callable[[], "Figure"]

    @property
    def passed(self) -> bool:
        return self.outcome == "pass"

    def __repr__(self) -> str:
        return printable(f"{self.heading}\n\n{self.text}")


def describe(result: xr.Dataset) -> str:
    names = {"input_dim": "D", "samples": "N", "ridge": "λ"}
    fixed = [
        f"{symbol} = {result[name].item():g}"
        for name, symbol in names.items()
        if name in result.coords and result[name].ndim == 0
    ]
    against = f" against {result.other_data}" if "other_data" in result.attrs else ""
    parts = [f"{result.kind} on {result.data} data{against}"]
    parts += [
        result.attrs[name] for name in ("model", "loss", "activation") if name in result.attrs
    ]
    size = f"pools of {result.trials}" if "chi_margin" in result else f"{result.trials} trials"
    return ", ".join([*parts, *fixed, size])
