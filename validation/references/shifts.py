"""Shifted test inputs and the bootstrap in mpmath, with none of rftheory's formulas.

The bootstrap is solved for c as it stands, and the shift is added mode by mode to the product on
training inputs. Each term is a difference of products.
"""

import functools
import itertools

import mpmath as mp
import numpy as np

import rftheory as rf
from validation.references.layers import member_width
from validation.references.store import Stored
from validation.references.training import talbot

FIELDS = ("bias", "samp", "init", "noise", "total", "train", "p", "px", "disagreement", "df", "df2")


class Member:
    """One ridge fit. `source` is (modes, tail, (μ₁, μ★), unlearnable power), without a mean.

    A mode is (η, η′, count, power). `weights` lists a row's possible weights, and their chances.
    """

    def __init__(self, source, width, depth, samples, weights, ridge):
        self.source, self.width, self.depth = source, width, depth
        self.samples, self.weights = samples, weights
        self.kappa, self.c = self._real_root(abs(ridge), 24 if mp.im(ridge) else mp.mp.prec + 10)
        for stage in range(1, 5 * bool(mp.im(ridge))):
            turned = abs(ridge) * mp.expj(mp.arg(ridge) * stage / 4)
            self.kappa, self.c = mp.findroot(
                functools.partial(self._misses, turned), (self.kappa, self.c)
            )
        self.df = self.levels(self.kappa)[-1][1]
        self.nu = self.mean(lambda w: w / (1 + w * self.c))

    def mean(self, function):
        return mp.fsum(chance * function(w) for w, chance in self.weights)

    def levels(self, kappa):
        """(κ̄, d) of each layer."""
        modes, tail, (mu1, mu_star), _ = self.source
        df = sum(count * eta / (eta + kappa) for eta, _, count, _ in modes) + tail / kappa
        listed = [(kappa, df)]
        for _ in range(self.depth - 1):
            kappa *= (1 - df / self.width) * mu1**2 / (mu1**2 + mu_star**2)
            df += mu_star**2 / kappa
            listed.append((kappa, df))
        return listed

    def _misses(self, ridge, kappa, c):
        (last, df), nu = self.levels(kappa)[-1], self.mean(lambda w: w / (1 + w * c))
        return last * (1 - df / self.width) * nu / ridge - 1, nu * c * self.samples / df - 1

    def _real_root(self, ridge, halvings):
        low, high, drawn = mp.mpf(-150), mp.mpf(150), self.mean(lambda w: w > 0)
        for _ in range(halvings):
            listed = self.levels(kappa := mp.exp(middle := (low + high) / 2))
            share, c = listed[-1][1] / self.samples, 0
            is_above = share < drawn and all(df < self.width for _, df in listed)
            # The mean of wc/(1 + wc) is concave, so Newton's method rises to its root.
            while is_above:
                step = share - self.mean(lambda w, c=c: w * c / (1 + w * c))
                c += (step := step / self.mean(lambda w, c=c: w / (1 + w * c) ** 2))
                if step < mp.sqrt(mp.eps) * c:
                    break
            if is_above and self._misses(ridge, kappa, c)[0] > 0:
                high, root = middle, (kappa, c)
            else:
                low = middle
        return root


def product(a, b, alpha, common, noise, shared_features=0):
    """On test inputs, and E. They have `common` layers, or that share of one layer's features."""
    modes, _, (mu1, mu_star), unlearnable = a.source
    ka, kb = a.kappa, b.kappa * (1 + mp.cbrt(mp.eps))
    ta, tb = (sum(w * k / (eta + k) for eta, _, _, w in modes) + unlearnable for k in (ka, kb))
    chain = list(zip(a.levels(ka), b.levels(kb), strict=True))[: max(common, 1)]
    beta = (1 if common else shared_features) / a.width

    def slopes(one, other):
        (k, d), (l, e) = one, other  # noqa: E741
        return -(d - e) / (k - l), (k * d - l * e) / (k - l), (ta - tb) / (k - l)

    H, G, slope = slopes(*chain[-1])
    both = chain[-1][0][0] * chain[-1][1][0]
    feedback = beta * H / (1 - beta * G)
    bias = ta - chain[-1][0][0] * slope + feedback * both * slope
    if not common:
        G = slopes(a.levels(ka)[0], b.levels(kb)[0])[1]
    E = (bias + noise) / (1 - alpha * (G + feedback * both * H))
    push = 0
    for layer, (one, other) in reversed(list(enumerate(chain))):
        (H, G, slope), both = slopes(one, other), one[0] * other[0]
        push = (push + beta * both * (slope + alpha * E * H)) / (1 - beta * G)
        push *= 1 + mu_star**2 / mu1**2 if layer else 1
    rise = sum(
        (tested / eta - 1)
        * (ka * kb * w + count * (alpha * E * eta**2 + push * eta))
        / ((eta + ka) * (eta + kb))
        for eta, tested, count, w in modes
    )
    return E - noise + rise, E


def _of_pair(a, b, k, common, shared_features, noise):
    """Of K members, each of which is this pair of ridge fits."""
    n, f = a.samples, shared_features
    pull = a.mean(lambda w: w**2 / ((1 + w * a.c) * (1 + w * b.c))) / (n * a.nu * b.nu)

    def averaged(own_alpha, alpha, noise):
        own, two = product(a, b, own_alpha, a.depth, noise), product(a, b, alpha, common, noise, f)
        return (own[0] + (k - 1) * two[0]) / k, own, two

    bias, by_rows = (product(a, b, alpha, 0, 0)[0] for alpha in (0, 1 / n))
    clean, (total, own, two) = averaged(pull, 1 / n, 0)[0], averaged(pull, 1 / n, noise)
    by_features = averaged(0, 0, 0)[0] - bias
    kept_own = a.mean(lambda w: 1 / ((1 + w * a.c) * (1 + w * b.c)))
    kept_two = a.mean(lambda w: 1 / (1 + w * a.c)) * a.mean(lambda w: 1 / (1 + w * b.c))
    df2 = sum(c * eta**2 / ((eta + a.kappa) * (eta + b.kappa)) for eta, _, c, _ in a.source[0])
    values = (
        bias, by_rows - bias, clean - by_rows, total - clean, total,
        (kept_own * own[1] + (k - 1) * kept_two * two[1]) / k, by_features,
        clean - by_rows - by_features, 2 * (own[0] - two[0]), a.df, df2,
    )  # fmt: skip
    return np.array(values)


def _weights(subsample, bootstrap):
    share = mp.mpf(subsample)
    if not bootstrap:
        return [(0, 1 - share), (1 / share, share)]
    return [(n / share, share**n * mp.exp(-share) / mp.factorial(n)) for n in range(26)]


@Stored
def risk(
    source, input_dim, width, samples, ridge, k=1, noise_std=1, depth=1, shared_layers=0,
    subsample=1, bootstrap=False, shared_features=0, time=None,
):  # fmt: skip
    """With a time, by Talbot's contour."""
    with mp.workdps(45 if time else 75):
        modes, tail, moments, unlearnable = source
        modes = [list(map(mp.mpf, mode)) for mode in modes]
        source = modes, mp.mpf(tail), list(map(mp.mpf, moments)), mp.mpf(unlearnable)
        f, budget = mp.mpf(shared_features), mp.mpf(width)
        p = budget / (f + k * (1 - f))
        p = member_width(budget, k, depth, shared_layers, input_dim) if depth > 1 else p
        fit = functools.partial(Member, source, p, depth, samples, _weights(subsample, bootstrap))
        design = (k, shared_layers, f, mp.mpf(noise_std) ** 2)
        if time is None:
            values = _of_pair(*[fit(mp.mpf(ridge) / input_dim)] * 2, *design)
        else:
            upper = [(fit((ridge + z / time) / input_dim), w) for z, w in talbot(24)]
            lower = [(_mirrored(member), mp.conj(w)) for member, w in upper]
            pairs = itertools.product(upper, upper + lower)
            values = sum(2 * v * w * _of_pair(a, b, *design) for (a, v), (b, w) in pairs)
        return {name: float(mp.re(value)) for name, value in zip(FIELDS, values, strict=True)}


def _mirrored(member):
    other = object.__new__(Member)
    moved = {name: mp.conj(vars(member)[name]) for name in ("kappa", "c", "df", "nu")}
    vars(other).update(vars(member) | moved)
    return other


def random_case(rng, is_deep, is_timed):
    """A point, the package's values there, and the reference's."""
    moments = [(0.5, 0.3), (0.6, 0.02), (1.0, 0.0)][rng.integers(3)]
    variances, tested = (v / v.mean() for v in np.repeat(10 ** rng.uniform(-3, 0, (2, 3)), 20, 1))
    spectrum = rf.Spectrum.gaussian(
        60, moments, rng.normal(size=60) / 8, rng.choice([0, 0.3]), variances=variances,
        test_variances=tested,
    )  # fmt: skip
    samples, depth = 10 ** rng.uniform(1, 4), int(rng.integers(2, 5)) if is_deep else 1
    point = {
        "width": samples * 10 ** rng.uniform(-1.5, 1.5), "samples": samples,
        "ridge": 10 ** rng.uniform(-9, 1), "k": int(rng.choice([1, 2, 7])),
        "noise_std": float(rng.integers(2)), "subsample": float(rng.choice([1, 0.4, 0.01])),
        "bootstrap": bool(rng.random() < 0.7),
    }  # fmt: skip
    if is_deep:
        point |= {"depth": depth, "shared_layers": int(rng.integers(depth))}
    else:
        point["shared_features"] = float(rng.choice([0, 0.5]))
    point |= {"time": 10 ** rng.uniform(-1, 5)} if is_timed else {}
    listed = (spectrum.eigenvalues, spectrum.test_eigenvalues, spectrum.multiplicity)
    modes = np.column_stack([*listed, spectrum.target_power])[1:]
    source = [modes, spectrum.tail_trace, moments, spectrum.unlearnable_power]
    # Each is listed, so that one program serves every point.
    given = {name: [value] for name, value in point.items()}
    found = rf.analysis.evaluate(spectrum.model, fields=FIELDS, **given)
    return point, {name: value[0] for name, value in found.items()}, risk(source, 60, **point)


def errors(found, expected, is_timed):
    """Relative ones. With a time, those of the errors' terms are shares of the total."""
    sizes = {
        name: max(abs(value), expected["total"] * (is_timed or 1e-20))
        for name, value in expected.items()
    }
    return {name: abs(found[name] - value) / sizes[name] for name, value in expected.items()}
