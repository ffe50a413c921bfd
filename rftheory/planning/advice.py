"""What a plan for raw rows says around its table: what was read, and what to expect."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from rftheory.core.spelling import argument
from rftheory.core.text import wrapped
from rftheory.data.dataset import described

if TYPE_CHECKING:
    from rftheory.planning.data_plan import DataPlan

_CLEARLY_WORSE = 1.25


def opening(plan: "DataPlan") -> str:
    rows, outputs = plan.examples.outputs.shape
    heading = (
        f"{plan.examples.name}: {rows:,} rows, D = {plan.encoder.width}, {outputs} outputs; "
        f"{plan.preparation}."
    )
    model = (
        f"{'a trained readout' if plan.training else 'ridge regression'} with an intercept, on "
        f"{plan.activation} random features with a bias"
    )
    if plan.spectrum is None:
        method = f"This is {model}. Every figure is measured by real fits, on {plan.measured_on}."
    else:
        used = plan.spectrum.rows
        drawn = "all the rows" if used == rows else f"{used:,} rows drawn with seed {plan.seed}"
        method = f"This predicts {model}, from the kernel spectrum of {drawn}."
    method += (
        " Errors are squared, summed over the outputs and given ± one standard error. Always "
        f"guessing the mean would score {plan.of_mean['total']:.4g}."
    )
    return f"{described(wrapped(heading), plan.columns)}\n\n{wrapped(method)}"


def _scores(found: Mapping[str, Any], marked: Collection[str] = ()) -> str:
    """Those that are `marked` come from other fits than the rest."""
    if "accuracy" not in found:
        r2 = f" and an R² of {found['r2']:.3f}" if "r2" in found else ""
        if (majority := found.get("majority_accuracy")) is not None:
            r2 += f". No accuracy is predicted; the majority class scores {majority:.1%}"
        return f"an RMSE of {found['rmse']:.4g}{r2}"
    how = {name: ", by cross-validation" * (name in marked) for name in found}
    said = (
        f"an accuracy of {found['accuracy']:.1%}{how['accuracy']}, where always guessing the "
        f"majority class scores {found['majority_accuracy']:.1%}"
    )
    if (name := "balanced_accuracy") in found:
        said += (
            f". Its balanced accuracy, the mean over the classes, is {found[name]:.1%}{how[name]}"
        )
    return said


def _beside(found: Mapping[str, Any], promised: float) -> str:
    said = f"Measured on {found['on']}, it has {_scores(found)}."
    if found["squared_error"] > _CLEARLY_WORSE * promised > 0:
        said += f" That squared error is {found['squared_error'] / promised:.3g} times the promise."
    return f"{said} To plan for such rows, pass {argument(found['option'], found['column'])}."


def promise(plan: "DataPlan") -> str:
    found = plan.recommended
    if plan.measured_on:
        said = f"Measured on {plan.measured_on}, the recommended model has {_scores(found)}."
    else:
        scores = _scores(found, found["measured"])
        said = (
            "On new rows drawn like these, and on average over its random features, the "
            f"recommended model should reach {scores}."
        )
    parts = [said, *(_beside(other, found["squared_error"]) for other in plan.also_measured)]
    # scikit-learn's Ridge cannot stop early, so under a training budget no alpha gives this model.
    if not plan.training:
        parts.append(
            f"Its ridge is alpha = {found['alpha']:.4g} in scikit-learn's Ridge, for each member's "
            "features."
        )
    return wrapped(*parts)
