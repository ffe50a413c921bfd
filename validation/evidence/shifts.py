"""What a shift does to a split and to the disagreement: python -m validation.evidence.shifts

It draws docs/shift-split.png and docs/shift-disagreement.png.
"""

import matplotlib.pyplot as plt
import numpy as np

import rftheory as rf
from rftheory.plotting.style import series_style

D, N, K, NOISE = 1000, 3000, 4, 0.5
BUDGETS = np.geomspace(0.03, 100, 50)
WEAK = {"no shift": 0.2, "weak half absent": 0, "halves equal": 1, "halves swapped": 1.8}
BLOCKS = np.geomspace(100, 1, 10) / np.geomspace(100, 1, 10).mean()
TARGETS = {"equal coefficients": np.ones(10), "on one weak block": np.eye(10)[7]}
MODELS = {
    "near the peak: P/N = 1.2, λ = 0.001": {"width": 1.2 * N, "ridge": 1e-3},
    "wide and regularised: P/N = 10, λ = 0.1": {"width": 10 * N, "ridge": 0.1},
}


def in_blocks(variances, tested, coefficients=None) -> rf.Spectrum:
    """The target has the power 1 on the training inputs."""
    size = D // len(variances)
    squares = np.ones(len(variances)) if coefficients is None else coefficients**2
    listed = (variances, tested, np.sqrt(squares / (size * squares @ variances)))
    variances, tested, signal = (np.repeat(values, size) for values in listed)
    return rf.Spectrum.gaussian(D, signal=signal, variances=variances, test_variances=tested)


def gain(tuned_on: rf.Spectrum, tested_on: rf.Spectrum, width, samples=N, **others) -> np.ndarray:
    """The share of the single model's error that K members remove."""
    point = {"width": width, "samples": samples, "noise_std": NOISE} | others
    single, split = (
        tested_on.risk(ridge=tuned_on.optimal_ridge(k=k, **point).ridge, k=k, **point).total
        for k in (1, K)
    )
    return 1 - split / single


def draw_split() -> None:
    spectra = {name: in_blocks(np.array([1.8, 0.2]), [2 - v, v]) for name, v in WEAK.items()}
    figure, axes = plt.subplots(
        2, 2, figsize=(9, 6.2), layout="constrained", sharex=True, sharey="row"
    )
    for depth, row in zip((1, 2), axes, strict=True):
        for ax, inputs in zip(row, ("training", "test"), strict=True):
            title = f"{depth} layer{'s' * (depth > 1)}, ridges tuned for the {inputs} inputs"
            for number, (name, spectrum) in enumerate(spectra.items()):
                tuned_on = spectra["no shift"] if inputs == "training" else spectrum
                percent = 100 * gain(tuned_on, spectrum, BUDGETS * N, depth=depth)
                ax.plot(BUDGETS, percent, label=name, color=series_style(number)["color"])
                print(f"{title}, {name}: at most {percent.max():+.1f}%")
            ax.axhline(0, color="black", linewidth=0.8)
            ax.set(xscale="log", title=title)
    axes[0, 1].legend(fontsize="small", loc="lower right")
    figure.supxlabel("$P/N$", fontsize="medium")
    figure.supylabel(f"error that {K} members remove, on test inputs (%)", fontsize="medium")
    figure.savefig("docs/shift-split.png", dpi=110)


def random_shift(rng: np.random.Generator) -> np.ndarray:
    tested = BLOCKS ** rng.uniform(0, 1.5) * np.exp(0.7 * rng.standard_normal(len(BLOCKS)))
    return tested / tested.mean()


def count_wins(rng: np.random.Generator) -> None:
    wins = []
    for _ in range(20):
        coefficients = rng.standard_normal(len(BLOCKS))
        plain, shifted = (in_blocks(BLOCKS, v, coefficients) for v in (BLOCKS, random_shift(rng)))
        samples, ratio, noise = 10 ** rng.uniform([2, -1.5, -1], [4.5, 1.5, 0.3], (20, 3)).T
        sizes = (ratio * samples, samples)
        wins.append([gain(on, shifted, *sizes, noise_std=noise) for on in (plain, shifted)])
    for inputs, gains in zip(("training", "test"), np.hstack(wins), strict=True):
        print(
            f"one layer, tuned for the {inputs} inputs: the split wins in {np.sum(gains > 1e-9)} "
            f"of {gains.size} random settings, by {gains.max():.2%} at most"
        )


def draw_disagreement(rng: np.random.Generator) -> None:
    shifts = [BLOCKS, *(random_shift(rng) for _ in range(40))]
    points = {name: [model[name] for model in MODELS.values()] for name in ("width", "ridge")}
    figure, axes = plt.subplots(1, 2, figsize=(9, 4.3), layout="constrained")
    for number, (target, coefficients) in enumerate(TARGETS.items()):
        fields = ["disagreement", "total"]
        models = (in_blocks(BLOCKS, tested, coefficients).model for tested in shifts)
        values = np.array([
            [*rf.analysis.evaluate(m, fields=fields, samples=N, noise_std=NOISE, **points).values()]
            for m in models
        ])  # fmt: skip
        for ax, name, (apart, error) in zip(axes, MODELS, (values[1:] / values[0]).T, strict=True):
            ax.scatter(apart, error, 16, label=target, **series_style(number))
            print(
                f"{name}, {target}: correlation {np.corrcoef(apart, error)[0, 1]:.3f}; the error "
                f"moved by {min(error / apart):.2f} to {max(error / apart):.2f} times as much"
            )
    for ax, name in zip(axes, MODELS, strict=True):
        ax.axline((1, 1), slope=1, color="black", linewidth=0.8, label="in proportion")
        ax.set(title=name, xlabel="disagreement, over that without a shift")
    axes[0].set_ylabel("one model's error, over that without a shift")
    axes[0].legend(title="target", fontsize="small")
    figure.savefig("docs/shift-disagreement.png", dpi=110)


if __name__ == "__main__":
    draw_split()
    count_wins(np.random.default_rng(0))
    draw_disagreement(np.random.default_rng(1))
