"""`thresholds` as a scikit-learn meta-estimator, for a model that fair did not train. It needs no torch."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, ValidationError
from scipy.special import logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import cross_val_predict
from sklearn.utils import Tags, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fair_core import FairError, RequestsProtected, listing, note, protected_columns
from fair_core.metrics import LOPSIDED, MIN_CELL, Counts, few_rows
from fair_core.tables import Categories, intersect, positive_class, read_table, refuse_measurement
from fair_methods.post.offsets import Goal, Options, caution, fit_offsets, memberships
from fair_methods.probes import fit_group_probe, group_shares

_EDGE = 1e-12  # Probabilities of 0 are moved in by this much.


class _Settings(Options):
    fairness: Literal[
        "tpr_gap",
        "tpr_difference",
        "fpr_gap",
        "fpr_difference",
        "positive_rate_gap",
        "positive_rate_difference",
    ]
    performance: Literal["accuracy", "balanced_accuracy"] | None
    threshold: float | None = Field(gt=0, lt=1)
    min_cell: float = Field(ge=0)


class ThresholdsClassifier(RequestsProtected, MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Repairs any classifier that has `predict_proba` or `decision_function`, with an offset for each group.

    cv: the folds whose out-of-fold scores the offsets are fitted on, as `cross_val_predict` takes them, or
        "prefit" for a fitted estimator, in which case `fit` must be given rows that it never saw.
    fairness: `tpr_gap` (equalised odds), `tpr_difference` (equal opportunity), `positive_rate_gap`
        (demographic parity), or another gap or difference of those rates or of `fpr`.
    group: "inferred" from X by `probe`, a classifier that is by default logistic regression on the encoded
        columns, or "recorded", in which case prediction needs the groups too.
    protected: the columns of X that hold the groups, if they are not passed as `protected=`. They are no
        input to the probe, nor to the estimator unless it was fitted with them before.
    threshold: the positive class's probability at which the estimator is used. Its selection rate is kept.

    `strength`, `performance`, `positive` and `min_cell` are as in `fair run`. After `fit`, `offsets_` has
    a row for each group and a column for each class.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        fairness: str = "tpr_gap",
        performance: str | None = None,
        strength: float = 1.0,
        group: str = "inferred",
        probe: Any = None,
        protected: Any = None,
        positive: object = None,
        threshold: float | None = None,
        min_cell: float = MIN_CELL,
    ) -> None:
        self.estimator, self.cv, self.fairness, self.performance = estimator, cv, fairness, performance
        self.strength, self.group, self.probe, self.protected = strength, group, probe, protected
        self.positive, self.threshold, self.min_cell = positive, threshold, min_cell

    def fit(self, X: Any, y: Any, *, protected: Any = None) -> Self:
        settings, groups = self._settings(), self._groups(X, y, protected)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        inputs = self._without_groups(X)
        self.reads_group_ = False
        if self.cv == "prefit":
            check_is_fitted(self.estimator)
            self.estimator_ = self.estimator
            if self.protected is not None and getattr(self.estimator, "n_features_in_", None) == X.shape[1]:
                self.reads_group_ = True
                names = listing(X.columns.difference(inputs.columns))
                note(f"The estimator was fitted with {names} as an input.")
            logits = self._logits(X)
        else:
            self.estimator_ = clone(self.estimator).fit(inputs, y)
            scores = cross_val_predict(self.estimator, inputs, y, cv=self.cv, method=self._response)
            logits = self._as_logits(scores)
        self.classes_ = np.asarray(self.estimator_.classes_)
        labels = pd.Index(self.classes_).get_indexer(y)
        if (labels < 0).any():
            unknown = listing(np.unique(y[labels < 0]))
            raise FairError(f"y has {unknown}, but the estimator's classes are {listing(self.classes_)}.")
        goal, self.shifts_ = self._rule(settings, labels)
        _note_few_rows(labels, groups, len(self.classes_), goal)
        self.shares_ = np.bincount(groups.codes[groups.codes >= 0]) / (groups.codes >= 0).sum()
        self.probe_, members = None, memberships(groups.codes, otherwise=self.shares_)
        if settings.group == "inferred":
            self.probe_, members = fit_group_probe(self.probe, inputs, groups.codes, len(groups.names))
            if text := caution(members, groups.codes, "group='recorded'"):
                note(text)
        offsets = fit_offsets(logits + self.shifts_, members, labels, groups.codes, goal)
        self.offsets_ = pd.DataFrame(offsets, pd.Index(groups.names), pd.Index(self.classes_))
        return self

    def predict(self, X: Any, *, protected: Any = None) -> np.ndarray:
        """The class with the highest repaired score, under `threshold` or balanced accuracy's rule."""
        chosen = (self._repaired(X, protected) + self.shifts_).argmax(1)
        return self.classes_[chosen]

    def predict_proba(self, X: Any, *, protected: Any = None) -> np.ndarray:
        """The repaired scores. The offsets move them on purpose, so they are no longer calibrated."""
        return softmax(self._repaired(X, protected), 1)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    @property
    def _response(self) -> str:
        return "predict_proba" if hasattr(self.estimator, "predict_proba") else "decision_function"

    def _without_groups(self, X: Any) -> Any:
        named = self.protected is not None and isinstance(X, pd.DataFrame)
        return X.drop(columns=np.atleast_1d(self.protected), errors="ignore") if named else X

    def _logits(self, X: Any) -> np.ndarray:
        inputs = X if self.reads_group_ else self._without_groups(X)
        return self._as_logits(getattr(self.estimator_, self._response)(inputs))

    def _as_logits(self, scores: np.ndarray) -> np.ndarray:
        if self._response == "predict_proba":
            return np.log(np.asarray(scores, float).clip(_EDGE))
        return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores.clip(-1e6)

    def _repaired(self, X: Any, protected: Any) -> np.ndarray:
        check_is_fitted(self, "offsets_")
        logits = self._logits(X)
        if self.probe_ is not None:
            members = group_shares(self.probe_, self._without_groups(X), len(self.offsets_))
        else:
            codes = self._columns(X, None, protected).match(list(self.offsets_.index))
            if unknown := (codes < 0).sum():
                note(f"{unknown:,} rows have a missing or unseen group, and get the groups' mean offset.")
            members = memberships(codes, otherwise=self.shares_)
        return logits + members @ self.offsets_.to_numpy()

    def _settings(self) -> _Settings:
        if not hasattr(self.estimator, self._response):
            raise FairError("The estimator gives no scores. It needs predict_proba or decision_function.")
        try:
            return _Settings(**{name: getattr(self, name) for name in _Settings.model_fields})
        except ValidationError as error:
            faults = (f"{fault['loc'][0]}={fault['input']!r}: {fault['msg']}." for fault in error.errors())
            raise FairError(" ".join(faults)) from None

    def _columns(self, X: Any, y: Any, protected: Any) -> Categories:
        if not (columns := protected_columns(protected, X, y, self.protected)):
            raise FairError(
                "Each row's group is needed. Pass protected=, or name a column of X in the constructor."
            )
        table = read_table(columns)
        if y is not None:
            for name in columns:
                refuse_measurement(table, name)
        return intersect([table.categories(name) for name in columns])

    def _groups(self, X: Any, y: Any, protected: Any) -> Categories:
        groups = self._columns(X, y, protected)
        if len(groups.names) < 2:
            raise FairError(
                f"The only group is {listing(groups.names) or 'unknown'}. Give rows of two or more."
            )
        return groups

    def _rule(self, settings: _Settings, labels: np.ndarray) -> tuple[Goal, np.ndarray]:
        """The goal, and what the decision rule adds to each class's logit."""
        n_classes = len(self.classes_)
        positive = positive_class(list(map(str, self.classes_)), self.positive)
        shares = np.bincount(labels, minlength=n_classes) / len(labels)
        balanced = settings.performance == "balanced_accuracy"
        if settings.performance is None and shares.max() > LOPSIDED:
            balanced = True
            note(f"{shares.max():.0%} of the rows have one class, so performance is balanced accuracy.")
        shifts = -np.log(np.where(shares > 0, shares, 1)) if balanced else np.zeros(n_classes)
        if settings.threshold is not None:
            if n_classes != 2 or positive is None or self._response != "predict_proba":
                raise FairError(
                    "threshold needs two classes, predict_proba, and the class named in positive=."
                )
            shifts = (1e-9 - logit(settings.threshold)) * (np.arange(2) == positive)
        goal = Goal(
            strength=settings.strength,
            fairness=settings.fairness,
            positive=positive,
            balanced=balanced,
            keeps_rate=settings.threshold is not None,
            min_cell=settings.min_cell,
        )
        return goal, shifts


def _note_few_rows(labels: np.ndarray, groups: Categories, n_classes: int, goal: Goal) -> None:
    counts = Counts.of(
        labels,
        labels,
        groups.codes,
        n_classes,
        len(groups.names),
        positive=goal.positive,
        min_cell=goal.min_cell,
    )
    if fewest := few_rows(counts, goal.fairness):
        note(f"The offsets rest on rates over as few as {fewest} of a group's rows, so they are noisy.")
