"""What one cell of a table holds: nothing, a number, a formatted number, or a label."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MISSING = {"", "na", "n/a", "nan", "null", "?", "<na>", "nat", "#n/a"}
_PLACEHOLDERS = {"-", "--", "–", "—", "−", ".", "..", "none"}
_SPREADSHEET_ERROR = re.compile(r"#[a-z/0]+[!?]|#{3,}")
NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
FORMATTED = re.compile(r"\W*\d[\d\W]*")
"""Such as $100, 12% or 1,200.50."""
WITH_UNIT = re.compile(r"\W{0,2}\d[\d., ]*(?P<unit>[^\d\s]{1,12}\d?)")
# Cyrillic and Greek letters that are drawn as Latin ones are.
_LOOKALIKES = str.maketrans(
    "аеорсухіјѕοАВЕКМНОРСТХΑΒΕΗΙΚΜΝΟΡΤΧ", "aeopcyxijsoABEKMHOPCTXABEHIKMNOPTX"
)
_LONGEST_CODE = 2


def is_missing(cell: str) -> bool:
    return (text := cell.strip().lower()) in MISSING or bool(_SPREADSHEET_ERROR.fullmatch(text))


def is_placeholder(cell: str) -> bool:
    """Whether it is missing if it stands among numbers or dates. Elsewhere it may be a category."""
    return cell.lower() in _PLACEHOLDERS or is_missing(cell)


def as_number(cell: str, decimal: str) -> float | None:
    if ("," if decimal == "." else ".") in cell or not NUMBER.fullmatch(cell):
        return None
    return float(cell.replace(",", ".").replace("−", "-"))


def as_seen(cell: str) -> str:
    """Without the differences that no reader can see."""
    if not cell.isascii():
        cell = "".join(c for c in cell if unicodedata.category(c) != "Cf")
        cell = unicodedata.normalize("NFC", cell)
    return " ".join(cell.split())


def likeness(label: str) -> str:
    """Equal for labels that are probably one. In a short code, such as Aa, the case counts."""
    if NUMBER.fullmatch(label) and len(label) < 16:
        return repr(as_number(label, "," if "," in label else "."))
    if len(label) <= _LONGEST_CODE:
        return label
    return unicodedata.normalize("NFKC", label).translate(_LOOKALIKES).casefold()


@dataclass(frozen=True)
class Markers:
    """The cells that stand for a missing value."""

    words: frozenset[str] = frozenset([""])
    numbers: tuple[float, ...] = ()
    has_usual: bool = True

    @classmethod
    def of(cls, listed: Sequence[str]) -> "Markers":
        """A list that names the empty cell is complete. Any other adds to the usual markers."""
        numbers = (as_number(text.replace(",", "."), ".") for text in listed)
        return cls(
            frozenset(["", *(text.lower() for text in listed)]),
            tuple(number for number in numbers if number is not None),
            bool(listed) and "" not in listed,
        )

    def __contains__(self, cell: str) -> bool:
        if cell.lower() in self.words or (self.has_usual and is_missing(cell)):
            return True
        return bool(self.numbers) and as_number(cell, ".") in self.numbers


USUAL = Markers()
