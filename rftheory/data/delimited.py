"""Read a text table with pandas, and find the faults that pandas would pass over."""

import csv
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from io import BufferedReader
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from rftheory.core.spelling import argument
from rftheory.data import cells, layout
from rftheory.data.layout import Layout, Row

MOST_CELLS = 200_000_000
_MISSING = [*cells.MISSING, "NA", "N/A", "NaN", "NULL", "#N/A"]
_LINES_NAMED, _ROWS_OF_A_TABLE = 3, 3
# From 3.1, pandas reads floats exactly by default, and this option is deprecated.
_IS_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _IS_OLD else {}


@dataclass
class Table:
    """A frame as it was read, with what was wrong or worth saying."""

    origin: str
    frame: pd.DataFrame
    where: Callable[[Any], str] = lambda label: f"row {label!r}"
    """The place in the source of the row with this label."""
    decimal: str = "."
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hint: str = ""
    """What to try if a column is not found."""
    is_text: bool = False
    """Whether the source was text, whose cells have no types of their own."""


def check_size(name: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise ValueError(
            f"{name} comes to {rows:,} rows of {columns:,} values, past the limit of "
            f"{MOST_CELLS:,} in all; keep fewer rows or columns"
        )


class _Reader:
    def __init__(
        self, name: str, opened: Callable[[], TextIO], found: Layout, has_header: bool,
        missing: list[str],
    ) -> None:  # fmt: skip
        self.missing = missing
        self.name, self._opened, self.delimiter = name, opened, found.delimiter
        self.heading = [""] * found.has_row_names + found.header.cells
        self.skipped, self.body = found.header.line, found.body
        if not has_header:
            self.heading = [str(n + 1) for n in range(len(found.header.cells))]
            self.skipped = found.titles[-1].line if found.titles else 0
        self.named = Row(0, self.heading).reach if has_header else found.header.reach

    def _at_the_body(self) -> TextIO:
        text = self._opened()
        for _ in range(self.skipped):
            text.readline()
        return text

    def _source(self, body: TextIO) -> dict[str, Any]:
        """pandas reads a path on all cores, but its skipping of lines trips on quotes and on CR."""
        with self._opened() as text:
            above = "".join(islice(text, self.skipped))
            is_plain = '"' not in above and text.newlines in ("\n", "\r\n")
        if not is_plain or not isinstance(getattr(body, "buffer", None), BufferedReader):
            return {"filepath_or_buffer": body}
        return {
            "filepath_or_buffer": Path(body.name).absolute(), "skiprows": self.skipped,
            "encoding": body.encoding, "compression": None,
        }  # fmt: skip

    def rows(self, strict: bool = False) -> Iterator[Row]:
        with self._at_the_body() as text:
            yield from layout.rows(text, self.delimiter, strict)

    def where(self, index: int) -> str:
        return f"line {self.skipped + next(islice(self.rows(), index, None)).line}"

    def fits(self, row: Row) -> bool:
        return not row.filled or (self.named <= len(row.cells) and row.reach <= len(self.heading))

    @cached_property
    def survey(self) -> tuple[int, dict[int, Row]]:
        """How many columns are used, and the rows that do not fit. This is slow."""
        width, misfits, index = self.named, {}, 0
        try:
            for index, row in enumerate(self.rows(strict=True)):
                if not self.fits(row):
                    misfits[index] = row._replace(cells=[""] * len(row.cells))
                elif len(row.cells) > width:
                    width = max(width, row.reach)
        except csv.Error as error:
            line, _, cause = str(error).removeprefix("line ").partition(":")
            raise ValueError(
                f"{self.name}, line {self.skipped + int(line)}:{cause}; a quote is unbalanced, "
                "or the file is truncated"
            ) from None
        check_size(self.name, index, width)
        return width, misfits

    def _parsed(self, width: int, as_text: list[int], **options: Any) -> pd.DataFrame:
        separator = r"\s+" if self.delimiter == layout.SPACES else self.delimiter
        # Columns of mixed types are sorted out later, and lost cells are not.
        with self._at_the_body() as text, warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", pd.errors.ParserWarning)
            return pd.read_csv(
                **self._source(text), sep=separator, header=None, names=range(width),
                index_col=False, skipinitialspace=True, skip_blank_lines=False, **_EXACT_FLOATS,
                keep_default_na=False, na_values=self.missing, dtype=dict.fromkeys(as_text, object),
                **options,
            )  # fmt: skip

    def frame(self, as_text: list[int], decimal: str) -> tuple[pd.DataFrame, dict[int, Row]]:
        """pandas pads short rows and joins lines at stray quotes, so we look for signs of that."""
        try:
            frame = self._parsed(self.named, as_text, decimal=decimal)
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            width, misfits = self.survey
            return self._parsed(width, as_text, decimal=decimal, usecols=range(width)), misfits
        texts = (frame[name].dropna().unique() for name in frame.select_dtypes(exclude="number"))
        is_doubtful = frame[frame.iloc[:, -1].isna()].notna().any(axis=None) or any(
            "\n" in str(cell) for column in texts for cell in column
        )
        return frame, self.survey[1] if is_doubtful else {}

    def decimal_mark(self, columns: list[int]) -> str:
        """A number such as 0,5 settles the mark. One such as 1,234 does not."""
        unsure = None
        for row in self.rows() if columns else ():
            for cell in (row.cells[n] for n in columns if n < len(row.cells)):
                mark = "," if "," in cell else "." if "." in cell else None
                if mark is None or not cells.NUMBER.fullmatch(cell):
                    continue
                is_plain = (mark, self.delimiter) == (".", ",")
                if is_plain or not cells.COULD_BE_THOUSANDS.fullmatch(cell):
                    return mark
                unsure = unsure or f"{self.name}, line {self.skipped + row.line}: {cell!r}"
        if unsure:
            raise ValueError(
                f"{unsure} could be a decimal or a number in the thousands; pass "
                f"{argument('decimal', ',')} or {argument('decimal', '.')}, or save the file "
                "without thousands separators"
            )
        return "."


def _may_hold_decimals(column: pd.Series) -> bool:
    if column.dtype.kind == "f":
        return bool((column.to_numpy() > np.floor(column.to_numpy())).any())
    some = column.dropna().unique()[:1000] if column.dtype.kind == "O" else ()
    return 2 * sum(bool(cells.NUMBER.fullmatch(str(cell).strip())) for cell in some) > len(some)


def _check_the_top(name: str, found: Layout, header: bool | None) -> None:
    if sum(row.numbers > 1 for row in found.titles) >= _ROWS_OF_A_TABLE:
        raise ValueError(
            f"{name} has rows of numbers above the wider table that starts at line "
            f"{found.header.line}; keep one table in the file"
        )
    if header is None and found.header.numbers == found.header.filled:
        values = [cells.as_number(c.replace(",", "."), ".") or 0 for c in found.header.cells if c]
        # Numbered columns and years count upwards.
        if any(later <= earlier for earlier, later in pairwise(values)):
            raise ValueError(
                f"{name} starts with a row of numbers, so it seems to have no header. Pass "
                f"{argument('header', False)} to number the columns from 1, or "
                f"{argument('header', True)} if those are their names"
            )


def read(
    name: str, opened: Callable[[], TextIO], *, header: bool | None, delimiter: str | None,
    decimal: str | None, as_text: list[str], unused: list[str], keeps_words: bool = False,
) -> Table:  # fmt: skip
    """The columns `as_text` keep their spelling. The `unused` ones do not set the decimal mark.

    With `keeps_words`, only an empty cell is missing, and NA stays a text.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")
    if delimiter is not None and (not isinstance(delimiter, str) or len(delimiter) != 1):
        raise ValueError(f"delimiter must be one character; got {delimiter!r}")
    if (found := layout.find(opened, delimiter)) is None:
        raise ValueError(f"{name} is empty")
    if not found.body:
        raise ValueError(f"{name} has a header but no rows")
    _check_the_top(name, found, header)
    reader = _Reader(name, opened, found, header is not False, [""] if keeps_words else _MISSING)
    names = [heading or f"unnamed {n}" for n, heading in enumerate(reader.heading, 1)]
    spelled = [n for n, column in enumerate(names) if column in as_text]
    frame, misfits = reader.frame(spelled, decimal or ".")
    if decimal is None:
        used = (n for n in frame if names[n] not in unused)
        decimal = reader.decimal_mark([n for n in used if _may_hold_decimals(frame[n])])
        frame = frame if decimal == "." else reader.frame(spelled, decimal)[0]

    frame = frame.drop(index=list(misfits), errors="ignore") if misfits else frame
    table = Table(name, frame, reader.where, decimal, is_text=True)
    for row in islice(misfits.values(), _LINES_NAMED):
        cause = "is the file truncated" if len(row.cells) < reader.named else "is a comma unquoted"
        table.problems.append(
            f"line {reader.skipped + row.line} has {len(row.cells)} fields but the header has "
            f"{reader.named}; {cause}, or is this a note or a second table that should be deleted?"
        )
    if len(misfits) > _LINES_NAMED:
        table.problems.append(f"{len(misfits) - _LINES_NAMED:,} more lines are like those")
    is_kept = [bool(reader.heading[n]) or frame[n].notna().any() for n in frame]
    table.frame = table.frame.set_axis(names[: frame.shape[1]], axis=1).loc[:, is_kept]
    table.frame = table.frame.dropna(how="all")
    if found.titles:
        table.notes.append(f"the lines above line {found.header.line} were skipped as a title")
    table.hint = (
        f"For a file with no header, pass {argument('header', False)}; for another separator, "
        f"pass {argument('delimiter')}"
    )
    return table
