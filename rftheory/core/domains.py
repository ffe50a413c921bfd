"""The sets of values that an argument can take."""

import math
from dataclasses import dataclass
from typing import Any

from rftheory.core.text import exact


@dataclass(frozen=True)
class Domain:
    """Where an argument has meaning, and the sizes at which float64 evaluates it accurately."""

    meaning: str
    """Completes the sentence "x must be …"."""
    smallest: float = 1e-15
    largest: float = 1e15
    allows_zero: bool = False
    allows_infinity: bool = False
    allows_negative: bool = False
    is_whole: bool = False
    most: float = math.inf
    """A bound past which values have no meaning, such as 1 for a fraction."""
    if_infinite: str = ""
    """What to do instead, for someone who asks for infinity and is refused."""
    if_extreme: str = ""
    """What to do instead, for someone whose value is outside `smallest` … `largest`."""

    def has_meaning(self, value: Any) -> Any:
        """Written with operators alone, so that it serves arrays and exact numbers alike."""
        if self.allows_negative:
            is_valid = value >= -math.inf if self.allows_infinity else value > -math.inf
        else:
            is_valid = (value >= 0) if self.allows_zero else (value > 0)
        if self.most < math.inf:
            return is_valid & (value <= self.most)
        return is_valid if self.allows_infinity else is_valid & (value < math.inf)

    def refusal(self, name: str, value: float) -> ValueError:
        advice = f". {self.if_infinite}" if value == math.inf and self.if_infinite else ""
        return ValueError(f"{name} must be {self.meaning}; got {exact(value)}{advice}")

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value that is accepted."""
        high = math.inf if self.allows_infinity else min(self.largest, self.most)
        if self.allows_negative:
            return -self.largest, high
        return 0.0 if self.allows_zero else self.smallest, high


POSITIVE = Domain("positive and finite")
NONNEGATIVE = Domain("zero or positive, and finite", 1e-30, 1e30, allows_zero=True)
FRACTION = Domain("between 0 and 1", 1e-30, 1, allows_zero=True, most=1)
SHARE = Domain("above 0 and at most 1", 1e-12, 1, most=1)
FLAG = Domain("True or False", 1, 1, allows_zero=True, is_whole=True, most=1)
COUNT = Domain("a whole number, at least 1", 1, is_whole=True)
REAL = Domain("a finite real number", 0, 1e30, allows_zero=True, allows_negative=True)
ANY = Domain("a real number", 0, math.inf, True, allows_infinity=True, allows_negative=True)
NAMED = {
    "positive": POSITIVE,
    "nonnegative": NONNEGATIVE,
    "fraction": FRACTION,
    "count": COUNT,
    "real": REAL,
}
