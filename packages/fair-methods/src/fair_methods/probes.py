"""Inferring the group from whatever X a scikit-learn estimator takes."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing

from fair_core import FairError

_MOST_ROWS = 10_000
_FOLDS = 3


def _encoder(X: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    if isinstance(X, pd.DataFrame):
        categories = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=256)
        return make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")), remainder=categories
        )
    if issparse(X):
        return MaxAbsScaler()
    if np.ndim(X) != 2 or np.asarray(X).dtype.kind not in "biuf":
        raise FairError(
            "The group cannot be inferred from X, which is neither a DataFrame nor a table of numbers. "
            "Give probe= a classifier that reads it, or use group='recorded'."
        )
    return numbers


def group_shares(probe: Any, X: Any, n_groups: int) -> np.ndarray:
    """Each row's probability of each group, of which the probe may have seen only some."""
    return probe.predict_proba(X) @ np.eye(n_groups)[probe.classes_]


def fit_group_probe(probe: Any, X: Any, groups: np.ndarray, n_groups: int) -> tuple[Any, np.ndarray]:
    """The fitted probe, and each row's `group_shares` from a probe that never saw that row."""
    encoder = None if probe is not None else _encoder(X).fit(X)
    if encoder is not None:
        X, probe = encoder.transform(X), LogisticRegression(C=0.1, tol=1e-3, max_iter=1000)

    def fit(rows: np.ndarray) -> Any:
        model = clone(probe) if np.ptp(groups[rows]) else DummyClassifier()
        return model.fit(_safe_indexing(X, rows), groups[rows])

    known = np.flatnonzero(groups >= 0)
    known = known[np.argsort(groups[known], kind="stable")]
    known = known[np.linspace(0, len(known) - 1, min(len(known), _MOST_ROWS)).astype(int)]
    whole, folds = fit(known), np.arange(len(known)) % _FOLDS
    members = group_shares(whole, X, n_groups)
    for fold in np.unique(folds):
        held = known[folds == fold]
        members[held] = group_shares(fit(known[folds != fold]), _safe_indexing(X, held), n_groups)
    return whole if encoder is None else make_pipeline(encoder, whole), members
