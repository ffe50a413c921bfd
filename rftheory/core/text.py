"""Numbers, tables and paragraphs as the reports print them."""

import math
import re
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_LINE_WIDTH = 96
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without the escapes by which a user's file could steer a terminal, or fail to be encoded."""
    return _CONTROLS.sub("", text).encode(errors="backslashreplace").decode()


def exact(number: float) -> str:
    """With every digit that it has, so that a refused value never reads as the limit itself."""
    short = f"{number:g}"
    return short if float(short) == number else repr(float(number)).removesuffix(".0")


def duration(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds > 2 * unit[1]), ("seconds", 1))
    return f"{seconds / size:,.0f} {name}"


def wrapped(*paragraphs: str) -> str:
    """Paths and options stay whole, so that they can be pasted."""
    return "\n".join(
        textwrap.fill(printable(text), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
        for text in paragraphs
    )


def argument_help(meanings: Mapping[str, str]) -> str:
    """The "Args" section of a docstring."""
    lines = (
        textwrap.fill(
            f"{name}: {text}", _LINE_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        for name, text in meanings.items()
    )
    return "\n".join(["Args:", *lines])


def as_table(frame: "pd.DataFrame") -> str:
    """With more room between the columns than pandas leaves, since their entries hold spaces."""
    widths = [2 + max(len(name), *(len(str(cell)) for cell in frame[name])) for name in frame]
    return str(frame.to_string(index=False, col_space=widths))


def with_error(row: "pd.Series", name: str) -> str:
    value, error = row[name], row[f"{name}_se"]
    if not 0 < error < math.inf or math.isinf(value):
        return f"{value:.4g}"
    # Two digits of the error, and as many of the value as they reach.
    last = math.floor(math.log10(error)) - 1
    if -6 <= last <= 4:
        return " ± ".join(f"{round(v, -last):,.{max(-last, 0)}f}" for v in (value, error))
    return f"{value:.3g} ± {error:.2g}"
