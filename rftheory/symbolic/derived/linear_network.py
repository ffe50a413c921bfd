"""A few steps of a linear network with one hidden layer, as polynomials in the rate γ.

At any width its output depends only on the neurons' second moments S, and on the part ξ that the
poster's initial output layer adds. Both start at their limits plus noise of order 1/√n. That noise
is uncorrelated between the entries of S, so each entry adds its own terms of order 1/n.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from types import SimpleNamespace
from typing import Any

import sympy as sp
from sympy.polys.ring_series import rs_mul

from rftheory.symbolic.algebra.symbols import Notated, k
from rftheory.symbolic.derived import width_law as law
from rftheory.symbolic.printing.display import Step, Steps, Summarised, equation

gamma = sp.Symbol("gamma")
_MOST_TERMS_SHOWN = 30
Polynomial = Any


@dataclass(frozen=True, repr=False, eq=False)
class LinearNetwork(Summarised):
    """At width n the variance across seeds is V∞ + v/n, and the mean output's error is B∞ + b/n.

    Those four are averages over the test rows. `output`, `mean` and `variance` have an entry for
    each test row, and are at infinite width.
    """

    output: tuple[sp.Expr, ...]
    """Under the poster's parametrization it holds the standard normal `symbols.z`."""
    mean: tuple[sp.Expr, ...]
    variance: tuple[sp.Expr, ...]
    V_inf: sp.Expr
    B_inf: sp.Expr
    v: sp.Expr
    b: sp.Expr
    chi: sp.Expr
    """χ_K to order 1/n, for K members of width n/K."""
    symbols: SimpleNamespace
    summary: Steps


class _Training:
    """The first layer's weights and z are held divided by √D, which keeps every number rational."""

    def __init__(
        self, x: sp.Matrix, y: sp.Matrix, steps: int, power: sp.Rational, is_schut: bool
    ) -> None:
        self.inputs, self.steps, self.power, self.is_schut = x.cols, steps, power, is_schut
        names = ["z"] if x.cols == 1 else [f"z_{i + 1}" for i in range(x.cols)]
        self.normals = tuple(map(sp.Symbol, names)) * is_schut
        self.ring, self.noise, self.rate, *self.z = sp.ring(
            [sp.Dummy(), gamma, *self.normals], sp.QQ
        )
        self.covariance, self.to_labels = x.T * x / x.rows, x.T * y / x.rows
        self.start = sp.diag(*[sp.Rational(1, x.cols)] * x.cols, int(not is_schut))
        """S at infinite width, over the square of the gain."""

    def apply(self, matrix: sp.Matrix, vector: Sequence[Polynomial]) -> list[Polynomial]:
        return [
            sum((entry * sp.QQ.convert(c) for c, entry in zip(row, vector, strict=True)), 0)
            for row in matrix.tolist()
        ]

    def _moved(
        self, vector: Sequence[Polynomial], up: Sequence[Polynomial], down: Sequence[Polynomial]
    ) -> list[Polynomial]:
        """(w, α) becomes (w + α up, α + down·w), to second order in the noise."""
        *w, alpha = vector
        pull = sum(rs_mul(q, entry, self.noise, 3) for q, entry in zip(down, w, strict=True))
        moved = [entry + rs_mul(q, alpha, self.noise, 3) for q, entry in zip(up, w, strict=True)]
        return [*moved, alpha + pull]

    def coefficients(self, change: sp.Matrix) -> list[Polynomial]:
        """Of the trained output in x, if S starts `change` times the noise from its limit."""
        zero, noise, inputs = self.ring.zero, self.noise, self.inputs
        # Given the first layer, ξ is Gaussian with its second moments, so it is √S times z.
        z = [*(self.z or [zero] * inputs), zero]
        once, twice = (self.apply((inputs * change) ** power, z) for power in (1, 2))
        offset = [
            a + noise * b / 2 - noise**2 * c / 8 for a, b, c in zip(z, once, twice, strict=True)
        ]
        moves: list[tuple[list[Polynomial], list[Polynomial]]] = []
        while True:
            # With A the product of the steps so far, S has become A S Aᵀ, and ξ has become A ξ.
            vector = [*[zero] * inputs, self.ring.one]
            for up, down in reversed(moves):
                vector = self._moved(vector, down, up)
            parts = self.apply(self.start, vector), self.apply(change, vector), offset
            vector = [
                (limit + rs_mul(noise, varied, noise, 3) + xi) * sp.QQ.convert(self.power)
                for limit, varied, xi in zip(*parts, strict=True)
            ]
            for up, down in moves:
                vector = self._moved(vector, up, down)
            if len(moves) == self.steps:
                return vector[:-1]
            fitted = zip(self.to_labels, self.apply(self.covariance, vector[:-1]), strict=True)
            q = [self.rate * (self.ring(target) - fit) for target, fit in fitted]
            moves.append(([entry / inputs for entry in q], q))

    def changes(self) -> list[tuple[sp.Matrix, sp.Rational]]:
        """Each entry of S that is random, as a direction and n times its variance."""
        found = []
        for i, j in combinations_with_replacement(range(self.inputs + 1), 2):
            change = sp.zeros(self.inputs + 1)
            change[i, j] = change[j, i] = 1
            found.append((change, self.start[i, i] * self.start[j, j] * (1 + (i == j))))
        return [(change, spread) for change, spread in found if spread]

    def _by_powers_of_z(self, polynomial: Polynomial) -> dict[tuple[int, ...], Polynomial]:
        grouped: Any = defaultdict(dict)
        for powers, value in polynomial.items():
            grouped[powers[2:]][powers[:2] + (0,) * len(self.z)] = value
        return {powers: self.ring(terms) for powers, terms in grouped.items()}

    def _moment(self, powers: Sequence[int]) -> Any:
        pairings = math.prod(math.prod(range(1, power, 2)) for power in powers)
        return sp.QQ(pairings, self.inputs ** (sum(powers) // 2))

    def mean(self, first: Polynomial, second: Polynomial | None = None) -> Polynomial:
        """E[first · second] over z, without forming the product."""
        others = self._by_powers_of_z(self.ring.one if second is None else second).items()
        total = self.ring.zero
        for own, factor in self._by_powers_of_z(first).items():
            joined = (([a + b for a, b in zip(own, p, strict=True)], term) for p, term in others)
            total += factor * sum(
                term * self._moment(p) for p, term in joined if not any(e % 2 for e in p)
            )
        return total

    def in_normals(self, polynomial: Polynomial) -> sp.Expr:
        return sp.Add(*(
            factor.as_expr() * math.prod(
                (z / sp.sqrt(self.inputs)) ** e for z, e in zip(self.normals, powers, strict=True)
            )
            for powers, factor in self._by_powers_of_z(polynomial).items()
        ))  # fmt: skip


def linear_network(
    rows: Sequence[sp.Matrix], steps: int, power: sp.Rational, is_schut: bool
) -> LinearNetwork:
    """`rows` are x, y, x_test and y_test, and `power` is the square of the gain."""
    x, y, x_test, y_test = rows
    training = _Training(x, y, steps, power, is_schut)
    mean_of, tests = training.mean, x_test.rows
    outputs = training.apply(x_test, training.coefficients(sp.zeros(x.cols + 1)))
    means = [mean_of(f) for f in outputs]
    misses = [mean - training.ring(label) for mean, label in zip(means, y_test, strict=True)]
    centred = [f - mean for f, mean in zip(outputs, means, strict=True)]
    variances = [mean_of(f, f) for f in centred]
    v = b = training.ring.zero
    for change, spread in training.changes():
        share = sp.QQ.convert(spread / tests)
        varied = training.apply(x_test, training.coefficients(change))
        for f, limit, miss in zip(varied, centred, misses, strict=True):
            slope, curve = (f.coeff_wrt(training.noise, order) for order in (1, 2))
            v += (mean_of(slope, slope) + 2 * mean_of(limit, curve)) * share
            b += 2 * miss * mean_of(curve) * share
    averages = (sum(variances) / tests, sum(miss**2 for miss in misses) / tests, v, b)
    terms = dict(zip((law.V, law.B, law.v, law.b), (p.as_expr() for p in averages), strict=True))
    output = tuple(map(training.in_normals, outputs))
    mean, variance = (tuple(p.as_expr() for p in each) for each in (means, variances))

    def by_row(values: Sequence[sp.Expr], moment: str = "") -> tuple[sp.Eq, ...]:
        names = [Notated("f" if tests == 1 else f"f_{row + 1}") for row in range(tests)]
        return tuple(map(equation, map(sp.Function(moment), names) if moment else names, values))

    chi = law.width_law(1, is_schut).chi
    after = f"After {steps} step{'s' * (steps != 1)} at the rate γ, a network of infinite width"
    limits = [Step(f"{after} gives this output on each test row.", by_row(output))]
    if is_schut:
        # The output has far more terms than its moments do.
        is_short = sum(map(len, outputs)) <= _MOST_TERMS_SHOWN
        limits = [
            Step(
                f"{after} gives a random output f on each test row, a polynomial in the standard "
                "normal z. It has this mean and variance.",
                (*by_row(output) * is_short, *by_row(mean, "E"), *by_row(variance, "Var")),
            )
        ]
    summary = Steps((
        *limits,
        Step(
            "Averaged over those rows, a network of width n has the variance V∞ + v/n across "
            "seeds, and its mean output has the squared error B∞ + b/n.",
            tuple(equation(Notated(symbol.name), value) for symbol, value in terms.items()),
        ),
        Step("So K members of width n/K beat it by", (law.shown("chi", chi),)),
    ))  # fmt: skip
    symbols = SimpleNamespace(gamma=gamma, n=law.n, k=k, z=training.normals)
    V_inf, B_inf, v, b = terms.values()
    return LinearNetwork(
        output, mean, variance, V_inf, B_inf, v, b, chi.xreplace(terms), symbols, summary
    )
