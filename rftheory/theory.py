"""The test error of a memory-split ensemble, and its advantage over one wide model."""

from numpy.typing import ArrayLike

from rftheory import evaluation
from rftheory.activations import ActivationLike
from rftheory.arguments import Setting
from rftheory.results import Advantage, Floats, Risk


def risk(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 1,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
) -> Risk[Floats]:
    """The test error of K averaged random-feature ridge models, term by term.

    This is equation 7 of "Ensembling With a Fixed Parameter Budget", exact as N, P, D → ∞ at fixed
    ratios. Numeric arguments broadcast as in NumPy.

    Args:
        p_over_n: The whole budget of features P over the number of samples N.
        n_over_d: The number of samples over the input dimension D. Required.
        ridge: λ in the loss ‖y − f‖²/N + (pλ/D)‖a‖² of a member with p features. Required.
            0 and inf mean the limits.
        k: The number of members.
        signal: F, the norm of the target's linear part.
        noise_std: τ, the standard deviation of the noise on the training labels.
        nonlinear: F★, the norm of the target's nonlinear part.
        activation: A name, a SymPy expression, a callable or a pair (μ₁, μ★).
        split: If true each member has P/K features. If false each has P, and `k` may be inf.
        p_over_d: P/D, instead of `p_over_n`, to sweep N at a fixed width.

    Raises:
        ValueError: An argument is invalid; the message names it.
    """
    setting = Setting.of(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    return evaluation.risk(setting)


def advantage(
    p_over_n: ArrayLike | None = None,
    n_over_d: ArrayLike | None = None,
    ridge: ArrayLike | None = None,
    k: ArrayLike = 2,
    *,
    signal: ArrayLike = 1,
    noise_std: ArrayLike = 1,
    nonlinear: ArrayLike = 0,
    activation: ActivationLike = "relu",
    split: bool = True,
    p_over_d: ArrayLike | None = None,
) -> Advantage[Floats]:
    """χ_K = total(1) − total(K) at one budget and ridge (the paper's equations 8 and 9).

    The shrinkage cost is the rise in squared bias and the ensemble gain is the fall in variance.
    The arguments are those of `risk`.
    """
    setting = Setting.of(
        p_over_n, p_over_d, activation, split,
        n_over_d=n_over_d, ridge=ridge, k=k,
        signal=signal, noise_std=noise_std, nonlinear=nonlinear,
    )  # fmt: skip
    return evaluation.advantage_and_risk(setting)[0]
