"""An ensemble at one size: what each member has, and what each pair has in common."""

from dataclasses import dataclass

from rftheory.core.results import Floats


@dataclass(frozen=True, eq=False)
class Layout:
    """Each array lists the members. The diagonal of an overlap is the member's own size."""

    widths: Floats
    rows: Floats
    ridges: Floats
    weights: Floats
    shared_features: Floats
    shared_rows: Floats | None
    """None if each member draws its own rows at random."""
