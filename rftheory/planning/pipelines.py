"""The step that brings raw rows to a model's inputs, as a scikit-learn transformer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rftheory.data.columns import Reading
from rftheory.data.encoding import Encoder
from rftheory.data.scaling import Scale


class RowEncoder(TransformerMixin, BaseEstimator):
    """Encodes and scales a table's rows, or scales an array's if there are no `readings`.

    The `readings` say how each column's cells are read, which was settled at loading. `fit` learns
    the categories, the medians and the scale.
    """

    def __init__(
        self, readings: Mapping[str, Reading] | None = None, scale: Scale = "columns"
    ) -> None:
        self.readings, self.scale = readings, scale

    def fit(self, X: Any, y: Any = None) -> Self:
        self.encoder_ = Encoder.of(X, self.readings or {}, self.scale)
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoder_(X)
