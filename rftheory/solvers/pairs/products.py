"""The expected product of two members' errors, by the pair relation, for any spectrum."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rftheory.solvers import generated
from rftheory.solvers.numerics.arrays import or_one, weighted

LINEAR_FIELDS = ("bias", "samp", "init", "noise", "train", "p", "px", "x_noise", "px_noise")
"""Each is linear in the pair's products. The other fields are sums of these."""
LINEAR_STATE = ("df", "df2", "disagreement")
"""These are linear in the pair too, and are computed only on request."""


class Sums(NamedTuple):
    """Over the spectrum, for members a and b, in the notation of docs/theory.md."""

    G: Array
    h_ab: Array
    h_ba: Array
    B: Array
    u: Array
    u_over_h: Array
    """Their limit where both vanish. It is read only there."""


class Shifted(NamedTuple):
    """The sums on test inputs that differ from the training ones."""

    G: Array
    B: Array
    h_ratio: Array
    """h_ab over that on the training inputs, which stays finite where both vanish."""

    @classmethod
    def of(cls, tested: Sums, trained: Sums) -> "Shifted":
        return cls(tested.G, tested.B, tested.h_ab / or_one(trained.h_ab, trained.h_ab == 0))


class Sharing(NamedTuple):
    """Two members have the part ρ of their rows, and the part `common` of their features or layers.

    Both are None for a member with itself, whose rows' weights may then have a `covariance`.
    """

    rho: Any = None
    common: Any = None
    covariance: Any = None


class Parts(NamedTuple):
    """The product on test inputs is the bias plus the first four. The next two sum to `init`."""

    samp: Array
    init: Array
    noise_shared: Array
    noise_own: Array
    by_features: Array
    by_both: Array
    shared_like_training: Array
    own_like_training: Array
    """The parts of `like_training` that need only rows in common, and that need features too."""

    @classmethod
    def of(cls, parts: tuple[Array, ...], floor: Array) -> "Parts":
        """For test inputs from the training law. `floor` is B + τ²."""
        samp, init, noise_shared, noise_own, *_ = parts
        return cls._make((*parts, floor + samp + noise_shared, init + noise_own))

    @property
    def like_training(self) -> Array:
        """E: the whole product on new inputs from the training law, with their label noise."""
        return self.shared_like_training + self.own_like_training


class Pair(NamedTuple):
    """Two members at their fixed points, or two ridge members that trained ones consist of."""

    width: Array
    a: Array
    """The second member's width and gap p − df."""
    rows: Array
    b: Array
    """The first member's rows and gap N − df."""
    other_b: Array
    sums: Sums
    kappa: Array | None = None
    """The first member's, in the unit of the source's eigenvalues."""
    shifted: Shifted | None = None
    relation: Callable[["Pair", Sharing, Array], Parts] | None = None
    """For members of several layers, it stands in for `parts`."""

    def overlaps(self, sharing: Sharing) -> tuple[Any, Any, Array, Array]:
        """ρ, the common part, and the gaps ã and b̃ that they leave."""
        rho, common, covariance = sharing
        if rho is not None:
            gaps = generated.pair.gaps(self.width, self.rows, self.a, self.b, rho, common)
            return rho, common, *gaps
        if covariance is None:
            return 1.0, 1.0, self.a, self.b
        rho, gap = generated.pair.bootstrap_overlap(self.rows, self.b, self.other_b, covariance)
        return rho, 1.0, self.a, gap

    def parts(self, sharing: Sharing, noise_std: Array, has_limits: bool) -> Parts:
        if self.relation is not None:
            return self.relation(self, sharing, noise_std)
        rho, common, *gaps = self.overlaps(sharing)
        parts = _parts(self.sums, self.rows, gaps, rho, common, noise_std, has_limits)
        ratios = self.shifted and (self.shifted.h_ratio,) * 2
        return self.on_test(parts, sharing, noise_std, ratios, has_limits)

    def on_test(
        self, parts: tuple[Array, ...], sharing: Sharing, noise_std: Array,
        ratios: tuple[Array, Array] | None, has_limits: bool,
    ) -> Parts:  # fmt: skip
        """From those on training inputs. A shift multiplies the rises in B and G by `ratios`."""
        plain = Parts.of(parts, self.sums.B + noise_std**2)
        if self.shifted is None or ratios is None:
            return plain
        rho, _, _, b_tilde = self.overlaps(sharing)
        by_rows, by_features, to_init, to_both = generated.pair.shift_factors(
            self.rows, b_tilde, rho, self.sums.G, self.sums.h_ab, self.shifted.G, *ratios
        )
        times = partial(weighted, has_limits=has_limits)
        return plain._replace(
            samp=times(by_rows, self.sums.B + plain.samp),
            init=times(by_features, plain.init) + to_init * plain.by_features,
            noise_shared=times(by_rows, noise_std**2 + plain.noise_shared),
            noise_own=times(by_features, plain.noise_own),
            by_features=ratios[0] * plain.by_features,
            by_both=times(by_features, plain.by_both) + to_both * plain.by_features,
        )

    @property
    def bias(self) -> Array:
        return (self.shifted or self.sums).B

    @property
    def state(self) -> dict[str, Any]:
        """Of a member, which is paired with one like it."""
        sums = self.sums
        return {"kappa": self.kappa, "df": sums.G + (sums.h_ab + sums.h_ba) / 2, "df2": sums.G}

    def added(self, parts: Parts, train_ratio: Array, has_limits: bool) -> dict[str, Array]:
        """What it adds to each of `LINEAR_FIELDS`."""
        return {
            "bias": self.bias, "samp": parts.samp, "init": parts.init,
            "noise": parts.noise_shared + parts.noise_own,
            "train": weighted(train_ratio, parts.like_training, has_limits),
            "p": parts.by_features, "px": parts.by_both,
            "x_noise": parts.noise_shared, "px_noise": parts.noise_own,
        }  # fmt: skip

    @property
    def train_ratio(self) -> Array:
        """The product of their residuals over E, if each has every row."""
        return generated.pair.train_ratio(self.rows, self.b, self.other_b)[0]


def _parts(
    sums: Sums, rows: Array, gaps: Sequence[Array], rho: Any, omega: Any, noise_std: Array,
    has_limits: bool,
) -> tuple[Array, ...]:  # fmt: skip
    """`gaps` are ã and b̃. Where λ = 0 meets a threshold, the generated limits take over."""
    inputs = {"N_a": rows, "a_tilde": gaps[0], "b_tilde": gaps[1], "rho": rho, "omega": omega}
    inputs |= {**sums._asdict(), "noise_std": noise_std}
    u_over_h = inputs.pop("u_over_h")
    if not has_limits:
        return generated.pair.parts(**inputs)

    closed_a, closed_b, flat = gaps[0] == 0, gaps[1] == 0, (sums.h_ab == 0) & (sums.h_ba == 0)
    is_corner = (closed_a & closed_b) | (flat & (closed_a | closed_b))
    names = ("a_tilde", "b_tilde")
    found: tuple[Array, ...] = generated.pair.parts(
        **inputs | {name: or_one(inputs[name], is_corner) for name in names}
    )
    safe = inputs | {n: or_one(inputs[n], ~is_corner | (inputs[n] == 0)) for n in (*names, "h_ab")}
    for corner, applies in (
        (generated.pair.width_at_rank, flat & closed_a),
        (generated.pair.samples_at_rank, flat & closed_b),
        (generated.pair.peak, closed_a & closed_b),
        (generated.pair.both_at_rank, flat & closed_a & closed_b),
    ):
        limits = corner(**safe, u_over_h=u_over_h)
        found = tuple(jnp.where(applies, *pair) for pair in zip(limits, found, strict=True))
    return found


def fields(bias: Array, samp: Array, init: Array, noise: Array) -> dict[str, Any]:
    """The fields of `Risk`, apart from `train`."""
    variance = samp + init + noise
    return {
        "bias": bias, "samp": samp, "init": init, "noise": noise,
        "variance": variance, "total": bias + variance,
    }  # fmt: skip


def completed(linear: Mapping[str, Array]) -> dict[str, Array]:
    """The fields of `Risk` and `Anova`. Rounding can take a term that is nearly zero below it."""
    terms = {name: jnp.where(value < 0, 0.0, value) for name, value in linear.items()}
    return terms | fields(*(terms[name] for name in LINEAR_FIELDS[:4])) | {"x": terms["samp"]}
