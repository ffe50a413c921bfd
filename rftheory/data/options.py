"""What a user can say about a table's columns and rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rftheory.core import checks
from rftheory.core.spelling import argument
from rftheory.data import cells
from rftheory.data.cells import Markers

Listed = str | float | Sequence[str | float]


def as_texts(given: Any) -> list[str]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    return [str(entry).strip() for entry in (given if is_list else [given])]


@dataclass(frozen=True)
class TableOptions:
    """These are the arguments of `load_data` that have the same names."""

    target: str
    ignore: Sequence[str]
    keep: Sequence[str] | bool
    categories: Sequence[str]
    na_values: Mapping[str | None, Markers]
    """By column. None stands for every column."""
    day_first: bool | None
    keep_totals: bool
    keep_copies: bool

    @classmethod
    def of(
        cls, origin: str, *, target: Any, ignore: Any, keep: Any, categories: Any, na_values: Any,
        day_first: Any, keep_totals: Any, keep_copies: Any,
    ) -> "TableOptions":  # fmt: skip
        if target is None or target == "":
            raise ValueError(f"name the target column of {origin} with {argument('target')}")
        markers: dict[str | None, Markers] = {}
        if isinstance(na_values, Mapping):
            markers = {str(n).strip(): Markers.of(as_texts(v)) for n, v in na_values.items()}
        elif na_values is not None:
            markers = {None: Markers.of(as_texts(na_values))}
        return cls(
            str(target).strip(), as_texts(ignore),
            keep if isinstance(keep, bool) else as_texts(keep), as_texts(categories), markers,
            None if day_first is None else checks.flag("day_first", day_first),
            checks.flag("keep_totals", keep_totals), checks.flag("keep_copies", keep_copies),
        )  # fmt: skip

    def markers(self, column: str) -> Markers:
        return self.na_values.get(column) or self.na_values.get(None) or cells.USUAL

    def named_columns(self) -> dict[str, Iterable[str]]:
        return {
            "column to ignore": self.ignore,
            "column to keep": () if isinstance(self.keep, bool) else self.keep,
            "column of categories": self.categories,
            "column in na_values": [name for name in self.na_values if name is not None],
        }
