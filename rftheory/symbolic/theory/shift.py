"""Test inputs on which mode i has the eigenvalue η′ᵢ, with the same target function.

Training is unchanged, and so are κ, E and Γ. Only the last sum over the modes is taken anew, with
each mode weighted by η′ᵢ/ηᵢ. A name that begins with `test_` is such a sum.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import prove_equal
from rftheory.symbolic.algebra.exports import PAIR
from rftheory.symbolic.algebra.symbols import B, noise_std, positive
from rftheory.symbolic.theory import pair
from rftheory.symbolic.theory.layers import rise_B, rise_G
from rftheory.symbolic.theory.pair import G, N_a, b_tilde, h_ab, rho

test_B, test_G, ratio_B, ratio_G = positive("test_B test_G ratio_B ratio_G")
"""The ratios are those of the rises that common features cause in B and G, on test inputs over on
training inputs. With one layer, both are that of h_ab."""

_E = pair.solution().subs(pair.omega, 0).subs({G: G + rise_G, B: B + rise_B}, simultaneous=True)
PRODUCT = test_B + ratio_B * rise_B + rho / N_a * _E * (test_G + ratio_G * rise_G)
"""Of two members' errors on the test inputs."""


def _parted(product: sp.Expr) -> dict[str, sp.Expr]:
    """As `pair.parts` parts it."""
    apart = product.subs({rise_G: 0, rise_B: 0})
    clean, clean_apart = (each.subs(noise_std, 0) for each in (product, apart))
    by_features = (clean - clean_apart).subs(rho, 0)
    return {
        "samp": clean_apart - clean_apart.subs(rho, 0),
        "init": clean - clean_apart,
        "noise_shared": apart - clean_apart,
        "noise_own": product - clean - apart + clean_apart,
        "by_features": by_features,
        "by_both": clean - clean_apart - by_features,
    }


@PAIR.export(N_a, b_tilde, rho, G, h_ab, test_G, ratio_B, ratio_G, name="shift_factors")
@cache
def factors() -> dict[str, sp.Expr]:
    """What turns a pair's parts on training inputs into those on shifted ones."""
    by_rows = rho * test_G / N_a
    named = {
        "by_rows": by_rows,
        "by_features": by_rows + ratio_G * (b_tilde + rho * h_ab) / N_a,
        "to_init": ratio_B - ratio_G,
        "to_both": by_rows - ratio_G * rho * G / N_a,
    }
    unshifted = {test_B: B, test_G: G, ratio_B: 1, ratio_G: 1}
    moved = _combined(_parted(PRODUCT.subs(unshifted)), named)
    for name, part in _parted(PRODUCT).items():
        prove_equal(moved[name].subs(b_tilde, N_a - rho * (G + h_ab)), part)
    return named


def _combined(given: dict[str, sp.Expr], factor: dict[str, sp.Expr]) -> dict[str, sp.Expr]:
    own, alone = factor["by_features"], given["by_features"]
    return {
        "samp": factor["by_rows"] * (B + given["samp"]),
        "init": own * given["init"] + factor["to_init"] * alone,
        "noise_shared": factor["by_rows"] * (noise_std**2 + given["noise_shared"]),
        "noise_own": own * given["noise_own"],
        "by_features": ratio_B * alone,
        "by_both": own * given["by_both"] + factor["to_both"] * alone,
    }


def parts(unshifted: dict[str, sp.Expr]) -> dict[str, sp.Expr]:
    """The product less `test_B`, from `pair.parts` or `layers.parts`."""
    return _combined(unshifted, factors())
