"""Further random layers. Each maps one source to another, so the pair relation serves any depth.

A layer's units rescale the ridge that the layer below feels, and its activation keeps the share m
of the kernel below and adds a flat tail. Members that have a layer in common gain its feedback, as
a rise in the sums G and B.
"""

from functools import cache

import sympy as sp

from rftheory.symbolic.algebra.cancellation import cancellation_free, prove_equal
from rftheory.symbolic.algebra.exports import LAYERS
from rftheory.symbolic.algebra.symbols import B, D, a, k, noise_std, p, positive, u, x, z
from rftheory.symbolic.theory import pair
from rftheory.symbolic.theory.pair import G, N_a, a_b, b_tilde, h_ab, h_ba, omega, rho

m, a_a, rest, rise_G, rise_B = positive("m a_a rest rise_G rise_B")
(s_mean,) = positive("s_mean")
"""How much of the last activation's mean is learned, where that is a mode."""
depth, first_layers, shared_hidden = positive("depth first_layers shared_hidden")

WEIGHTS = first_layers * D * p + (shared_hidden + k * (depth - 1 - shared_hidden)) * p**2
"""Of K members of width p. They have K first layers, or one in common, and share some others."""
LAYERS.add(
    "weights",
    (D, depth, k, first_layers, shared_hidden),
    lambda: {"linear": WEIGHTS.coeff(p, 1), "quadratic": WEIGHTS.coeff(p, 2)},
    "The coefficients of the width in the number of hidden weights, for any kind of number.",
    returns_arrays=False,
)
NONE_COMMON = {rise_G: sp.S.Zero, rise_B: sp.S.Zero, rest: h_ab}
"""For two members that have no layer in common."""


def equal_width(single: sp.Expr, layers: int, shared: int, input_dim: sp.Expr = D) -> sp.Expr:
    """Of K members that have as many weights between them as one model of the `single` width."""
    weights = WEIGHTS.xreplace({D: input_dim, depth: layers})
    budget = sp.factor(weights.xreplace({k: 1, first_layers: 1, shared_hidden: 0, p: single}))
    counts = {first_layers: 1 if shared else k, shared_hidden: max(shared - 1, 0)}
    linear, quadratic = (weights.xreplace(counts).coeff(p, power) for power in (1, 2))
    return 2 * budget / (linear + sp.sqrt(linear**2 + 4 * quadratic * budget))


@LAYERS.export(x, a, z, p, m)
@cache
def layer_below() -> dict[str, sp.Expr]:
    """Its 1/κ̄ and its gap p − d, from those of a layer whose activation added z to d."""
    x_below, a_below = sp.symbols("x_below a_below", positive=True)
    chain = [sp.Eq(1 / x, m * a_below / (p * x_below)), sp.Eq(p - a, p - a_below + z)]
    (solution,) = sp.solve(chain, [x_below, a_below], dict=True)
    return {"x": sp.factor(solution[x_below]), "a": solution[a_below]}


@LAYERS.export(h_ab, h_ba, u, a_a, a_b)
@cache
def through_layer() -> dict[sp.Symbol, sp.Expr]:
    """What a layer that two members share adds to G and B, and leaves of the other sums.

    G + h_ab and G + h_ba are the members' df, and B + u is t, none of which the layer changes.
    """
    shared = pair.solution().subs({omega: 1, noise_std: 0, pair.p_b: a_b + G + h_ba})
    # With the layer as part of the source, the product is B′N/(N − ρG′).
    new_B = sp.factor(shared.subs(rho, 0))
    new_G = sp.factor((1 - new_B / shared.subs(rho, 1)).subs({B: 1, u: 0}) * N_a)
    noisy = pair.solution().subs({omega: 1, pair.p_b: a_b + G + h_ba, B: 0, u: 0})
    prove_equal(noisy, noise_std**2 * N_a / (N_a - rho * new_G))
    prove_equal(shared, new_B * N_a / (N_a - rho * new_G))
    rises = {rise_G: sp.factor(new_G - G), rise_B: sp.factor(new_B - B)}
    left = {h_ab: h_ab - rises[rise_G], h_ba: h_ba - rises[rise_G], u: u - rises[rise_B]}
    # Both members have the layer's width, so a_a + h_ab = a_b + h_ba.
    return rises | {n: sp.factor(v).subs(a_b + h_ba - h_ab, a_a) for n, v in left.items()}


@LAYERS.export(N_a, b_tilde, rho, G, B, rise_G, rise_B, rest, noise_std)
@cache
def parts() -> dict[str, sp.Expr]:
    """The pair relation's parts, from the rises that the common layers cause.

    `rest` is what then remains of the first member's df beside G.
    """
    apart = pair.solution().subs(omega, 0)
    together = apart.subs({G: G + rise_G, B: B + rise_B}, simultaneous=True)
    samp, whole = (product.subs(noise_std, 0) - B for product in (apart, together))
    noise_shared = apart - B - samp - noise_std**2
    written = {
        "samp": samp,
        "init": whole - samp,
        "noise_shared": noise_shared,
        "noise_own": together - B - whole - noise_std**2 - noise_shared,
        "by_features": rise_B,
        "by_both": whole - samp - rise_B,
    }
    names = {N_a: b_tilde + rho * (G + rise_G + rest)}
    return {name: cancellation_free(part, names, (B, rise_B)) for name, part in written.items()}
