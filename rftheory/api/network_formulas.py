"""What SymPy derives about trained networks: a linear one exactly, and the law of χ for any."""

from typing import Any

import numpy as np
import sympy as sp

from rftheory.core import checks
from rftheory.networks.parametrization import MOST_LAYERS, Parametrization, exact
from rftheory.networks.wide_kernels import check_regular
from rftheory.symbolic.derived.linear_network import LinearNetwork, linear_network
from rftheory.symbolic.derived.width_law import WidthLaw, width_law

MOST_INPUTS = {"mup": (8, 8, 8, 4, 2), "schut": (8, 8, 4, 2)}
"""For each number of steps from 0 on. A step triples the degree in γ, and in z."""
MOST_ROWS, MOST_TEST_ROWS, LARGEST = 100, 8, 1000


def _matrix(name: str, values: Any, most_rows: int) -> sp.Matrix:
    table = np.atleast_1d(np.array(values, dtype=object))
    if table.ndim > 2 or not table.size or len(table) > most_rows or table.size > 8 * len(table):
        raise ValueError(
            f"{name} must have 1 to {most_rows} rows of at most 8 numbers; got the shape "
            f"{table.shape}. For real data, use network_pilot or network_limit"
        )
    return sp.Matrix(len(table), table.size // len(table), _fractions(name, list(table.flat)))


def _fractions(name: str, values: list[Any]) -> list[sp.Rational]:
    found = [exact(name, value) for value in values]
    if not all(number.is_Rational and abs(number) <= LARGEST for number in found) or (
        sp.ilcm(1, *(number.q for number in found)) > LARGEST
    ):
        raise ValueError(
            f"{name} must hold fractions of size at most {LARGEST:,}, with a common denominator of "
            f"at most {LARGEST:,}; round it, for example to two decimals"
        )
    return found


def derive_linear_network(
    parametrization: Parametrization,
    x: Any,
    y: Any,
    x_test: Any = None,
    y_test: Any = None,
    *,
    steps: int = 2,
    gain: Any = 1,
) -> LinearNetwork:
    """The mean, the variance, v and b of a linear network that learns features, as formulas in γ.

    The network has one hidden layer and one output, and is trained as `network_limit` assumes.

    Args:
        parametrization: μP or the poster's, with one hidden layer, however it is written.
        x: Up to 100 training rows. A number is whole, a `Fraction`, text such as "1/2" or a short
            decimal. Sizes and each array's common denominator are at most 1,000.
        y: One label for each row.
        x_test: Up to 8 test rows. By default, the training rows.
        y_test: Their labels.
        steps: μP takes 2 steps with up to 8 inputs, 3 with 4, or 4 with 2. The poster's
            parametrization takes one step fewer.
        gain: A factor on every initial weight, whose square is a fraction.
    """
    check_regular(parametrization)
    names = [name for name in MOST_INPUTS if parametrization.trains_as(name)]
    if not names or parametrization.hidden_layers != 1:
        raise ValueError(
            "the linear network is derived for Parametrization.named('mup', hidden_layers=1), and "
            "likewise for 'schut'; for a lazy one, use network_limit with activation='linear'"
        )
    if (x_test is None) != (y_test is None):
        raise ValueError("give both x_test and y_test, or neither to test on the training rows")
    rows = [_matrix("x", x, MOST_ROWS), _matrix("y", y, MOST_ROWS)]
    rows += [
        _matrix(f"{name}_test, which is {name} by default,", own, MOST_TEST_ROWS)
        if given is None
        else _matrix(f"{name}_test", given, MOST_TEST_ROWS)
        for name, given, own in (("x", x_test, x), ("y", y_test, y))
    ]
    shapes, inputs = [matrix.shape for matrix in rows], rows[0].cols
    if shapes[1:] != [(rows[0].rows, 1), (rows[2].rows, inputs), (rows[2].rows, 1)]:
        raise ValueError(
            "each row needs one label, and x_test needs the columns of x; x, y, x_test and y_test "
            f"have the shapes {', '.join(map(str, shapes))}"
        )
    most_steps = sum(inputs <= most for most in MOST_INPUTS[names[0]]) - 1
    if (steps := checks.whole_number("steps", steps, least=0)) > most_steps:
        raise ValueError(
            f"each step triples the formulas' degree, so with D = {inputs} this parametrization "
            f"takes at most steps={most_steps}; got {steps:,}. For longer training, use "
            "network_pilot or the study abc-split"
        )
    size = exact("gain", gain)
    if not size.is_positive:
        raise ValueError(f"gain must be positive; got {gain!r:.60}")
    # The float 2**0.5 stands for √2.
    (power,) = _fractions("the square of gain", [gain**2 if isinstance(gain, float) else size**2])
    return linear_network(rows, steps, power, is_schut=names == ["schut"])


def derive_width_law(hidden_layers: int = 2, *, uncertainty: bool = False) -> WidthLaw:
    """χ_K and the best K of wide trained MLPs at equal weights, in terms of V∞, v and b.

    It supposes that a network of width n has the variance V∞ + v/n across seeds, and that its mean
    output has the squared error B∞ + b/n.

    Args:
        hidden_layers: The depth.
        uncertainty: Whether V∞ is above zero. It is under NTK, SP and the poster's parametrization,
            and it is not under μP.
    """
    depth = checks.whole_number("hidden_layers", hidden_layers, MOST_LAYERS)
    return width_law(depth, checks.flag("uncertainty", uncertainty))
