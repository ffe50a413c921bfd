"""Write what the commands produce."""

import io
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rftheory.core import files, spreadsheets
from rftheory.core.text import printable

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

IMAGE_SUFFIXES = (".png", ".pdf", ".svg")


def say(*parts: str, sep: str = " ", flush: bool = False) -> None:
    """Print without the escapes that a name in a user's file, or the file's own name, may hold."""
    print(printable(sep.join(parts)), flush=flush)


def as_json(document: Any) -> str:
    """Strict JSON, in which an infinite value is the string "Infinity" or "-Infinity"."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list):
            return [strict(item) for item in value]
        return json.dumps(value) if isinstance(value, float) and math.isinf(value) else value

    return json.dumps(strict(document), allow_nan=False)


def as_records(table: "pd.DataFrame") -> list[dict[str, Any]]:
    """For JSON, where a value that does not apply is null."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def write_text(text: str, destination: Path) -> None:
    files.write(destination, f"{text}\n".encode(errors="backslashreplace"))


def write_csv(table: "pd.DataFrame", destination: Path) -> None:
    safe = spreadsheets.inert(table.assign(format_version=1))
    write_text(safe.to_csv(index=False, lineterminator="\n").rstrip(), destination)


def write_figure(figure: "Figure", destination: Path) -> None:
    import matplotlib

    # Publishers' checks reject the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(image := io.BytesIO(), dpi=200, format=destination.suffix[1:].lower())
    files.write(destination, image.getvalue())


def write_each(
    destinations: Iterable[Path], document: Any, table: "pd.DataFrame", draw: Callable[[], "Figure"]
) -> None:
    """A .json gets the document, a .csv the table, and an image the figure."""
    for destination in destinations:
        if destination.suffix.lower() == ".json":
            write_text(as_json(document), destination)
        elif destination.suffix.lower() == ".csv":
            write_csv(table.reset_index(), destination)
        else:
            write_figure(draw(), destination)
