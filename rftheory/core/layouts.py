"""An ensemble at one size: what each member has, and what each pair has in common."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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
    bootstrap: NDArray[np.bool_] | None = None
    """Whether each member draws its `rows` with replacement. None if none does."""
