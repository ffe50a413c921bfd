"""`DataPlan`: a plan that knows its raw rows, and so can hand over a fitted model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from rftheory.core.spelling import argument
from rftheory.data.encoding import Encoder
from rftheory.data.examples import Examples
from rftheory.data.tables import TableExamples
from rftheory.planning import advice, folds, measuring
from rftheory.planning.estimators import RandomFeatureClassifier
from rftheory.planning.pipelines import RowEncoder
from rftheory.planning.plan import Plan

_UNEQUAL = 1.25
"""Classes are unequal if the largest has this many times the rows of the smallest."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DataPlan(Plan):
    """The answer of `rftheory.plan`. Printing it says what was read, and what to expect.

    `recommended` has the recommended model's settings and scores, and `model()` fits it.
    """

    examples: Examples
    encoder: Encoder
    seed: int
    of_mean: Mapping[str, float] = field(default_factory=dict)
    """The squared error of always guessing the mean, and the error rate of the largest class."""

    def model(self, k: int | None = None) -> Pipeline:
        """The recommended model, or the tuned one with `k` members, fitted to `samples` rows.

        It is a scikit-learn pipeline from raw rows to the target's own units or labels.
        """
        examples, rows = self.examples, len(self.examples.targets)
        if self.samples > rows:
            raise ValueError(
                f"the plan is for {self.samples:,.0f} rows, and there are only {rows:,} to fit; "
                f"plan again without {argument('samples')}"
            )
        estimator = self.estimator(k)
        if examples.has_classes:
            estimator = RandomFeatureClassifier(**estimator.get_params())
        if self.samples < rows:
            drawn = np.random.default_rng(self.seed).choice(rows, int(self.samples), replace=False)
            examples = examples.take(np.sort(drawn))
        steps = [("encode", RowEncoder(examples.readings, examples.scale)), ("predict", estimator)]
        return Pipeline(steps).fit(examples.inputs, examples.labels())

    @property
    def columns(self) -> dict[str, str]:
        """For a table, what was done to each of its input columns."""
        return self.examples.notes(self.encoder)

    @property
    def preparation(self) -> str:
        return "; ".join(
            [self.encoder.scaling.note, self.examples.about_target, *self.examples.steps]
        )

    def _scores(self, found: Mapping[str, float], of_mean: Mapping[str, float]) -> dict[str, float]:
        """As practitioners quote them."""
        total, outputs = float(found["total"]), self.examples.outputs.shape[1]
        scores = {"squared_error": total, "rmse": math.sqrt(total / outputs)}
        scores |= {"r2": 1 - total / of_mean["total"]} if of_mean["total"] else {}
        if self.examples.has_classes:
            rates = {"majority_accuracy": of_mean["error"], "accuracy": found.get("error")}
            rates["balanced_accuracy"] = found.get("balanced_error") if self._is_unequal else None
            scores |= {name: 1 - float(rate) for name, rate in rates.items() if rate is not None}
        return scores

    @property
    def _is_unequal(self) -> bool:
        counts = self.examples.outputs.sum(axis=0)
        return bool(counts.max() >= _UNEQUAL * counts.min())

    def _measured(self, held_out: folds.HeldOut) -> dict[str, float]:
        """The recommended model's scores on those rows."""
        model = self.estimator()
        losses = measuring.measure(
            held_out, model.budget, [model.k], [model.ridge, math.inf], model.time,
            self.features or {},
        )  # fmt: skip
        means = losses.mean(losses.sums[0])[0].tolist()
        return self._scores(*(dict(zip(measuring.METRICS, row, strict=True)) for row in means))

    @cached_property
    def recommended(self) -> dict[str, Any]:
        """The recommended model's settings and scores. `measured` lists those from real fits."""
        k = self.recommended_k
        row, width = self.table.loc[k], self.budget // k
        found: dict[str, Any] = {"k": k, "member_width": width, "ridge": float(row.best_ridge)}
        found[self.tuned] = float(row[f"best_{self.tuned}"])
        found["alpha"] = found["ridge"] * self.samples * width / (self.encoder.width + 1)
        tuned = {name: row[f"tuned_{name}"] for name in measuring.METRICS if f"tuned_{name}" in row}
        scores = self._scores(tuned, self.of_mean)
        measured = list(scores) if self.measured_on else []
        # The theory does not tell the classes apart, and under a training budget gives no accuracy.
        is_wanted = self.examples.has_classes and (self._is_unequal or "accuracy" not in scores)
        if is_wanted and not self.measured_on and self.tuned != "iterations":
            real = self._measured(folds.at_random(self.examples, self.seed, int(self.samples)))
            measured = [name for name in real if name not in scores]
            scores = real | scores
        return found | scores | {"measured": measured}

    @cached_property
    def also_measured(self) -> list[dict[str, Any]]:
        """The recommended model's scores on later rows and unseen names, if the table has such."""
        examples = self.examples
        if (
            self.measured_on
            or self.tuned == "iterations"
            or not isinstance(examples, TableExamples)
        ):
            return []
        return [
            {"option": option, "column": name, "on": held_out.about, **self._measured(held_out)}
            for option, name, held_out in folds.suggested(examples, self.seed)
        ]

    def __repr__(self) -> str:
        return "\n\n".join([advice.opening(self), super().__repr__(), advice.promise(self)])
