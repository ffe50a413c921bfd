"""Write what the commands produce."""

import io
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rftheory.core import files

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

IMAGE_SUFFIXES = (".png", ".pdf", ".svg")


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
            text = table.assign(format_version=1).to_csv(lineterminator="\n")
            write_text(text.rstrip(), destination)
        else:
            write_figure(draw(), destination)
