"""Write tables as CSV in which a user's text can neither split a row nor run as a formula."""

import re
from typing import TYPE_CHECKING

from rftheory.core.text import printable

if TYPE_CHECKING:
    import pandas as pd

_BREAKS = re.compile(r"[\t-\r\x1c-\x1e\x85\u2028\u2029]+")


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    line = printable(_BREAKS.sub(" ", cell))
    # A spreadsheet would run an activation named "-z**2" or "=…" as a formula.
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def inert(table: "pd.DataFrame") -> "pd.DataFrame":
    """With each heading and each cell of text on one line, and marked as text if it needs to be."""
    table = table.rename(columns=_inert)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            column = table.iloc[:, place]
            if changed := {
                old: new for old in column.dropna().unique() if (new := _inert(old)) != old
            }:
                table.isetitem(place, column.astype(object).replace(changed).to_numpy())
    return table
