"""CSV as spreadsheets save it. Whatever is ambiguous or missing stops with its line and column."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from rftheory.core.errors import unknown_name
from rftheory.data.dataset import MISSING

MOST_BYTES = 200_000_000
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_FORMATTED = re.compile(r"\W*\d[\d\W]*")
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class _Table:
    path: Path
    lines: list[int]
    columns: dict[str, list[str]]
    delimiter: str

    def where(self, name: str, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}, column {name!r}"


def read_csv(
    path: Path, target: str, ignore: Sequence[str], as_classes: bool | None,
    encoding: str, delimiter: str | None, decimal: str | None,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """The inputs, and the target as numbers or, if it holds text labels, as strings."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ','; got {decimal!r}")
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"delimiter must be one character; got {delimiter!r}")
    table = _read_table(path, _read_text(path, encoding), target, delimiter)
    for name in ignore:
        if name not in table.columns:
            raise ValueError(f"{path}: " + unknown_name("column to ignore", name, table.columns))
    inputs = [name for name in table.columns if name != target and name not in ignore]
    if not inputs:
        raise ValueError(f"{path} has no input columns beside {target!r}")
    for name in inputs:
        if name.startswith("unnamed "):
            raise ValueError(
                f"{path} has a column with no name, perhaps row numbers; name it in the header, "
                f"or pass ignore=[{name!r}]"
            )

    labels = table.columns[target]
    _refuse_missing(table, target)
    if as_classes is None:
        # One stray word among numbers is a mistake and not a class; so is $100 or 12%.
        as_classes = not any(map(_NUMBER.fullmatch, labels)) and not all(
            map(_FORMATTED.fullmatch, labels)
        )
    # Class codes are read as numbers, so that 1 and 1.0 are one class.
    is_text = as_classes and not all(map(_NUMBER.fullmatch, labels))
    mark = decimal or _decimal_mark(table, inputs if is_text else [*inputs, target])
    x = np.column_stack([_numbers(table, name, mark, f"ignore=[{name!r}]") for name in inputs])
    return x, np.array(labels) if is_text else _numbers(table, target, mark, "labels='classes'")


def _read_text(path: Path, encoding: str) -> str:
    if (size := path.stat().st_size) > MOST_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, past the limit of {MOST_BYTES:,}; use .npz")
    try:
        return path.read_text(encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as {encoding} ({error}); save it as CSV UTF-8, or pass its "
            "encoding, such as encoding='cp1252' or 'utf-16'"
        ) from None


def _rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line number."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"{path}, line {reader.line_num}: {error}; a quote is unbalanced, "
                "or the file is truncated"
            ) from None


def _read_table(path: Path, text: str, target: str, delimiter: str | None) -> _Table:
    """The header is the widest early row that names the target, which skips any title."""
    early = [
        (sum(map(bool, cells)), -line, candidate, cells)
        for candidate in delimiter or _DELIMITERS
        for line, cells in islice(_rows(path, text, candidate, strict=False), _HEADER_WITHIN)
    ]
    if not early:
        raise ValueError(f"{path} is empty")
    headers = [row for row in early if target in row[-1]]
    if not headers:
        raise ValueError(
            f"{path}: {unknown_name('target column', target, max(early)[-1]):.600}. The file "
            "needs a header row; for a separator other than , ; tab or |, pass delimiter="
        )
    _, negative_line, delimiter, header = max(headers)
    names = [name or f"unnamed {number}" for number, name in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{path} has more than one column named {repeated[0]!r}; rename one")

    named = max(number for number, name in enumerate(header, 1) if name)
    lines, body = [], []
    # The csv module allows padding before an opening quote, but not after a closing one.
    text = re.sub(rf'" +(?=[{re.escape(delimiter)}\n]|$)', '"', text)
    for line, cells in _rows(path, text, delimiter, strict=True):
        if line <= -negative_line:
            continue
        if len(cells) < named or any(cells[len(names) :]):
            cause = "is the file truncated" if len(cells) < named else "is a comma unquoted"
            raise ValueError(
                f"{path}, line {line} has {len(cells)} fields but the header has {named}; {cause}, "
                "or is this a note that should be deleted?"
            )
        lines.append(line)
        body.append((cells + [""] * len(names))[: len(names)])
    if not body:
        raise ValueError(f"{path} has a header but no rows")
    columns = zip(names, header, zip(*body, strict=True), strict=True)
    kept = {name: list(cells) for name, heading, cells in columns if heading or any(cells)}
    return _Table(path, lines, kept, delimiter)


def _refuse_missing(table: _Table, name: str) -> None:
    rows = [row for row, cell in enumerate(table.columns[name]) if cell.lower() in MISSING]
    if rows:
        raise ValueError(
            f"{table.where(name, rows[0])}: a value is missing ({table.columns[name][rows[0]]!r}), "
            f"{len(rows):,} in all in this column; fill them in or delete those rows"
        )


def _decimal_mark(table: _Table, names: Sequence[str]) -> str:
    """A number such as 0,5 settles the mark. One such as 1,234 does not."""
    unsure = None
    for name in names:
        for row, cell in enumerate(table.columns[name]):
            mark = "," if "," in cell else "." if "." in cell else None
            if mark is None or not _NUMBER.fullmatch(cell):
                continue
            if not _COULD_BE_THOUSANDS.fullmatch(cell) or (mark, table.delimiter) == (".", ","):
                return mark
            unsure = unsure or f"{table.where(name, row)}: {cell!r}"
    if unsure:
        raise ValueError(
            f"{unsure} could be a decimal or a number in the thousands; pass decimal=',' or "
            "decimal='.', or save the file without thousands separators"
        )
    return "."


def _numbers(table: _Table, name: str, mark: str, remedy: str) -> np.ndarray:
    cells, other_mark = table.columns[name], "," if mark == "." else "."
    for row, cell in enumerate(cells):
        if other_mark in cell or not _NUMBER.fullmatch(cell):
            _refuse_missing(table, name)
            raise ValueError(
                f"{table.where(name, row)}: {cell!r:.60} is not a number with the decimal mark "
                f"{mark!r}; remove any units and thousands separators, or pass {remedy}"
            )
    return np.array([float(cell.replace(",", ".").replace("−", "-")) for cell in cells])
