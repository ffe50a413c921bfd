"""What `rftheory predict` says around a plan: the data, the recommended model, and the check."""

import math
from typing import TYPE_CHECKING, Any

import rftheory as rf
from rftheory.core.text import as_table, with_error, wrapped

if TYPE_CHECKING:
    import pandas as pd


def caution(note: str) -> str:
    return wrapped(f"Caution: {note}.")


def opening(
    data: rf.Data, spectrum: rf.Spectrum, plan: "rf.Plan", seed: int, of_mean: float
) -> str:
    heading, *columns = repr(data).splitlines()
    is_drawn = spectrum.rows != len(data.x) + len(data.x_test)
    drawn = f"{spectrum.rows:,} rows drawn with seed {seed}" if is_drawn else "all the rows"
    method = wrapped(
        f"This predicts {'a trained readout' if plan.training else 'ridge regression'} on "
        f"{plan.activation} random features, from the kernel spectrum of {drawn}. Errors are "
        "squared, summed over the outputs and given ± one standard error. Always guessing the mean "
        f"would score {of_mean:.4g}."
    )
    return "\n".join([wrapped(f"{heading}."), *columns, "", method])


def recommended(plan: "rf.Plan", of_mean: float) -> dict[str, Any]:
    """The recommended model, and its predicted scores as practitioners quote them."""
    k, spectrum = plan.recommended_k, plan.spectrum
    row, width = plan.table.loc[k], plan.budget // k
    found: dict[str, Any] = {"k": k, "member_width": width, "ridge": float(row.best_ridge)}
    found[plan.tuned] = float(row[f"best_{plan.tuned}"])
    found["alpha"] = found["ridge"] * plan.samples * width / getattr(spectrum, "input_dim", 1)
    found["rmse"] = math.sqrt(row.tuned_total / getattr(spectrum, "outputs", 1))
    found |= {"r2": 1 - float(row.tuned_total) / of_mean} if of_mean else {}
    return found | ({"accuracy": 1 - float(row.tuned_error)} if "tuned_error" in row else {})


def hand_over(
    data: rf.Data, plan: "rf.Plan", found: dict[str, Any], bandwidth: float | None
) -> str:
    if "accuracy" in found:
        scores = f"an accuracy of {found['accuracy']:.1%}"
    else:
        scores = f"an RMSE of {found['rmse']:.4g}"
        scores += f" and an R² of {found['r2']:.3f}" if "r2" in found else ""
    said = f"The recommended model should reach {scores}."
    # scikit-learn's Ridge cannot stop early, so under a training budget no alpha gives this model.
    if not plan.training:
        said += (
            f" Its ridge is alpha = {found['alpha']:.4g} in scikit-learn's Ridge, for each "
            "member's features."
        )
    if plan.tuned == "iterations":
        return wrapped(said)
    arguments = [f"budget={found['k'] * found['member_width']}", f"k={found['k']}"]
    for name in dict.fromkeys(["ridge", plan.tuned]):
        is_finite = found[name] < math.inf
        arguments.append(f"{name}={found[name]:.4g}" if is_finite else f'{name}=float("inf")')
    arguments += [f"activation={plan.activation!r}"] * (plan.activation != "relu")
    arguments += [f"bandwidth={bandwidth!r}"] * (bandwidth is not None)
    arguments += ["centre=False"] * bool(data.classes)
    kind = "Classifier" if data.classes else "Ensemble"
    said += " To build it, for the inputs that rftheory.load_data gives:"
    return f"{wrapped(said)}\n  rftheory.RandomFeature{kind}({', '.join(arguments)})"


def check_table(checked: "pd.DataFrame", tuned: str) -> str:
    import pandas as pd

    from rftheory.analysis.plan import TUNED

    def column(name: str) -> list[str]:
        return [with_error(row, name) for _, row in checked.iterrows()]

    _, symbol, form = TUNED[tuned]
    shown = {"K": checked.k, symbol: checked[tuned].map(lambda value: f"{value:{form}}")}
    shown |= {name: column(name) for name in ("predicted", "measured")}
    ratios = checked.predicted / checked.measured
    shown["off by"] = [f"{ratio - 1:+.1%}" if ratio > 0 else "" for ratio in ratios]
    shown |= {f"{name} χ": column(f"{name}_chi") for name in ("predicted", "measured")}
    if "measured_error" in checked:
        pairs = zip(checked.predicted_error, checked.measured_error, strict=True)
        shown["accuracy"] = [f"{1 - ours:.1%}, measured {1 - real:.1%}" for ours, real in pairs]
    return as_table(pd.DataFrame(shown))
