"""Choose members' widths so that K of them have a single model's parameters."""

import math
from collections.abc import Callable


def member_width(parameters_of: Callable[[int], int], width: int, k: int, step: int = 1) -> int:
    """The multiple of `step` at which K members come nearest, in ratio, to one model of `width`.

    `parameters_of` gives the real count at a width, and must rise with it.
    """
    if k == 1:
        return width
    target, low, high = parameters_of(width) / k, 1, max(width // step, 1)
    while high - low > 1:
        # Counts are nearly a power of the width, so interpolating their logarithms needs few calls.
        ends = [math.log(parameters_of(n * step) / target) for n in (low, high)]
        if ends[0] >= 0 or ends[1] <= 0:
            break
        guess = round(low * (high / low) ** (ends[0] / (ends[0] - ends[1])))
        guess = min(max(guess, low + 1), high - 1)
        low, high = (guess, high) if parameters_of(guess * step) < target else (low, guess)
    return step * min(low, high, key=lambda n: abs(math.log(parameters_of(n * step) / target)))
