"""`Imputer`: a scikit-learn transformer that learns a table's model once, and fills new rows with it."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from trpca_cli.errors import InputError
from trpca_cli.restoration.tables.row_models import RowEnsemble


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps of a table's rows from their other columns.

    `fit` learns Gaussian regressions of each column on the others and keeps some rows as neighbours. It stacks those
    models, column by column, on values that they did not see. `transform` learns nothing, and changes no observation.

    Parameters
    ----------
    rows : {"item", "time"}
        With "item", each row is filled by itself. With "time", the rows of a batch are even steps in order, and a
        row's neighbours inform it too.
    random_state : int
        The seed of the values that `fit` hides.

    Attributes
    ----------
    weights_ : dict of str to float
        Each model's mean share.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of `X` have names.

    Examples
    --------
    >>> table = np.random.default_rng(0).normal(size=(200, 1)) * [1, 2, 3]
    >>> Imputer().fit(table).transform([[1, np.nan, 3]]).round(1)
    array([[1., 2., 3.]])
    """

    def __init__(self, rows: Literal["item", "time"] = "item", random_state: int | None = 0) -> None:
        self.rows = rows
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a table, which may have gaps.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            NaN marks a gap.
        y : ignored

        Returns
        -------
        self
        """
        if self.rows not in ("item", "time"):
            raise InputError(f"rows={self.rows!r}: it should be 'item' or 'time'")
        table = self._checked(X, reset=True).astype(np.float64)
        if (empty := np.isnan(table).all(axis=0)).any():
            raise InputError(f"the column {self._name(int(empty.argmax()))} has no values to learn from")
        self.ensemble_ = RowEnsemble.learn(table, self.rows == "time", np.random.default_rng(self.random_state))
        self.weights_ = self.ensemble_.shares
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Fill the gaps of some rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A DataFrame after ``set_output(transform="pandas")``.
        """
        check_is_fitted(self)
        table = self._checked(X, reset=False)
        return self.ensemble_.fill(table.astype(np.float64)).astype(table.dtype)

    def _checked(self, X: Any, reset: bool) -> np.ndarray:
        for name, cells in X.items() if isinstance(X, pd.DataFrame) else ():
            try:
                if cells.dtype.kind in "mM":
                    raise TypeError
                cells.dropna().astype(float)
            except (TypeError, ValueError):
                raise InputError(f"the column {name!r} does not hold numbers. Drop or encode it first") from None
        if isinstance(X, pd.DataFrame) and (X.dtypes == "object").any():
            X = X.where(X.notna(), np.nan)
        X = np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X
        table = validate_data(self, X, reset=reset, dtype=(np.float64, np.float32), ensure_all_finite=False)
        if (infinite := np.isinf(table).any(axis=0)).any():
            raise InputError(
                f"the column {self._name(int(infinite.argmax()))} holds infinity. Make that NaN to mark a gap"
            )
        return table

    def _name(self, column: int) -> str:
        return repr(self.feature_names_in_[column]) if hasattr(self, "feature_names_in_") else str(column)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
