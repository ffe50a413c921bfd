"""Find a text table's separator and header from its first rows, whatever its target is called."""

import csv
import re
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TextIO

from rftheory.data.cells import NUMBER

SPACES = " "
"""Stands for any run of spaces."""
_DELIMITERS = ("\t", ";", "|", ",")
_ROWS_SEEN = 120


class Row(NamedTuple):
    line: int
    """The last line that it takes up."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """Up to its last cell that is not empty."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)

    @property
    def numbers(self) -> int:
        return sum(bool(NUMBER.fullmatch(cell)) for cell in self.cells if cell)


def rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[Row]:
    """Blank ones too. With `strict`, a stray quote raises `csv.Error`, which gives its line."""
    # The csv module allows padding before an opening quote, but not after a closing one.
    padding = re.compile(rf'" +(?=[{re.escape(delimiter)}\n]|$)')
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    elif strict:
        lines = (padding.sub('"', line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield Row(reader.line_num, [cell.strip() for cell in cells])
    except csv.Error as error:
        if strict:
            raise csv.Error(f"line {reader.line_num}: {error}") from None


@dataclass(frozen=True)
class Layout:
    delimiter: str
    titles: list[Row]
    header: Row
    body: list[Row]

    @property
    def has_row_names(self) -> bool:
        """R leaves the column of row names out of the header."""
        wider = [row.reach == len(self.header.cells) + 1 for row in self.body]
        return 2 * sum(wider) > len(wider)

    @property
    def fit(self) -> float:
        least, most = (n + self.has_row_names for n in (self.header.reach, len(self.header.cells)))
        fits = [least <= len(row.cells) and row.reach <= most for row in self.body]
        return statistics.mean(fits or [1]) if least > 1 else 0


def _layout(seen: list[Row], delimiter: str) -> Layout:
    """The header is the widest row of words above the numbers, or else the first wide row."""
    usual = statistics.median_high(row.filled for row in seen[len(seen) // 2 :])

    def is_wide(row: Row) -> bool:
        return row.reach >= min(usual, 2) and row.filled >= usual - 1

    first_number = next((i for i, row in enumerate(seen) if is_wide(row) and row.numbers), 0)
    words = [row for row in seen[:first_number] if is_wide(row)]
    header = max(words, key=lambda row: row.filled, default=next(filter(is_wide, seen)))
    at = seen.index(header)
    # NumPy's savetxt writes the header as a comment.
    if delimiter == SPACES and header.cells[0] == "#":
        header = header._replace(cells=header.cells[1:])
    return Layout(delimiter, seen[:at], header, seen[at + 1 :])


def find(opened: Callable[[], TextIO], delimiter: str | None) -> Layout | None:
    """None if the file is empty."""

    def tried(candidate: str) -> Layout | None:
        with opened() as text:
            seen = list(islice((row for row in rows(text, candidate) if row.filled), _ROWS_SEEN))
        return _layout(seen, candidate) if seen else None

    layouts = list(filter(None, map(tried, delimiter or _DELIMITERS)))
    best = max(layouts, key=lambda layout: (layout.fit, -layout.header.line), default=None)
    if best and not delimiter and not best.fit and (spaced := tried(SPACES)) and spaced.fit:
        return spaced
    return best
