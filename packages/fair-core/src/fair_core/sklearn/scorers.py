"""Scorers for any scikit-learn classifier, with the figures of `fair run`."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import column_or_1d

from fair_core.config.resolved import Config
from fair_core.config.settings import gather_settings
from fair_core.errors import FairError
from fair_core.metrics import LOPSIDED, MIN_CELL, Outcome, Scorer
from fair_core.plugins import Metric
from fair_core.selection import learned_nothing
from fair_core.sklearn.groups import Columns, protected_columns
from fair_core.tables import intersect, positive_class, read_table, refuse_measurement


@dataclass(repr=False)
class GroupScorer:
    """Called as `scorer(estimator, X, y, protected=...)`. Higher is better, and NaN is undefined."""

    figure: Literal["fairness", "dto"]
    config: Config
    columns: Columns | None
    guard: bool
    alias: str = "protected"

    def __call__(self, estimator: Any, X: Any, y: Any, *, protected: Any = None) -> float:
        columns = protected_columns(protected, X, y, self.columns)
        if not columns:
            raise FairError(
                f"{self!r} needs each row's group. Call sklearn.set_config(enable_metadata_routing=True) and "
                "pass protected= to the search's fit, or name a column of X, as in protected='sex'."
            )
        table = read_table(columns)
        for name in columns:
            refuse_measurement(table, name)
        groups = intersect([table.categories(name) for name in columns])
        y, predictions = column_or_1d(y), self._response(estimator, "predict", X, protected)
        known = pd.Index(getattr(estimator, "classes_", unique_labels(predictions)))
        classes = known.append(pd.Index(unique_labels(y, predictions)).difference(known))
        labels = classes.get_indexer(y)
        scorer = self._scorer(labels, classes)
        scores = None
        if not all(scorer.metrics[name].from_counts() for name in (scorer.performance, scorer.fairness)):
            scores = self._response(estimator, "predict_proba", X, protected)
        outcome = Outcome(labels, classes.get_indexer(predictions), groups.codes, scores)
        counts = scorer.count(outcome, len(classes), len(groups.names))
        if self.guard and learned_nothing(counts):
            return math.nan
        figures = scorer.score(counts, outcome, full=False)
        return -figures["dto"] if self.figure == "dto" else figures["fairness"]

    def __repr__(self) -> str:
        return f"{self.figure}_scorer(fairness={self.config.metrics.fairness!r})"

    def set_score_request(self, *, protected: str) -> Self:
        """Take the groups from the metadata of another name."""
        self.alias = "protected" if protected is True else protected  # type: ignore[comparison-overlap]
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        if self.columns is None:
            request.score.add_request(param="protected", alias=self.alias)
        return request

    def _scorer(self, labels: np.ndarray, classes: pd.Index) -> Scorer:
        settings = self.config.metrics
        if settings.performance is None and np.bincount(labels).max() > LOPSIDED * len(labels):
            settings = settings.model_copy(update={"performance": "balanced_accuracy"})
        positive = positive_class(list(map(str, classes)), self.config.data.positive)
        return Scorer(settings, positive, self.config.metric_objects)

    def _response(self, estimator: Any, method: str, X: Any, protected: Any) -> np.ndarray:
        """Unlike scikit-learn's own scorers, this hands the groups to a model that asks for them."""
        routing = get_routing_for_object(estimator)
        if protected is None or not routing.consumes(method, [self.alias]):
            return getattr(estimator, method)(X)
        key = "protected" if isinstance(routing, MetadataRequest) else self.alias
        return getattr(estimator, method)(X, **{key: protected})


def _config(min_cell: float, **arguments: Any) -> Config:
    return Config.resolve(gather_settings(set={"metrics.min_cell": min_cell}, **arguments))


def fairness_scorer(
    fairness: str | Metric = "tpr_gap",
    *,
    protected: Columns | None = None,
    positive: object = None,
    min_cell: float = MIN_CELL,
    guard: bool = True,
) -> GroupScorer:
    """Scores by fairness, which for a gap is 1 minus the gap.

    The groups are routed to it as `protected`, unless `protected` names columns of X. A model that does no
    better than chance is perfectly fair, so with `guard` it scores NaN, which a search ranks last.
    """
    return GroupScorer("fairness", _config(min_cell, fairness=fairness, positive=positive), protected, guard)


def dto_scorer(
    fairness: str | Metric = "tpr_gap",
    *,
    performance: str | Metric | None = None,
    protected: Columns | None = None,
    positive: object = None,
    min_cell: float = MIN_CELL,
    guard: bool = True,
) -> GroupScorer:
    """Scores by minus the DTO, so that higher is better. The arguments are those of `fairness_scorer`.

    `performance` is by default accuracy, or balanced accuracy where one class holds over 85% of the rows.
    """
    config = _config(min_cell, fairness=fairness, performance=performance, positive=positive)
    return GroupScorer("dto", config, protected, guard)
