"""Every figure for one protected column, or for the intersection of several."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fair_analysis.auditing.decisions import Decisions
from fair_analysis.auditing.gaps import Disparity, disparity, extremes, focus
from fair_analysis.auditing.impact import FOUR_FIFTHS, impact_ratios, lowest_ratio
from fair_analysis.auditing.intervals import Estimate
from fair_analysis.auditing.scores import Calibration, Scores, score_figures
from fair_analysis.auditing.tally import Shares, Tally
from fair_analysis.auditing.wording import count_rows
from fair_core import note
from fair_core.metrics import RATES, Cells, MetricSettings, Rate, Scorer, mean_defined, roc_auc, share_right
from fair_core.tables import Categories

UNKNOWN = "(unknown)"
GROUP_FIGURES = (
    *("selection_rate", "impact_ratio", "tpr", "fpr", "fnr", "ppv", "npv", "accuracy"),
    *("base_rate", "roc_auc", "mean_score", "calibration_error"),
)
_ERROR_RATES: dict[str, str | Rate] = {
    **{rate: rate for rate in RATES if rate != "positive_rate"},
    "fnr": lambda c: (c.fn, c.tp + c.fn),
    "accuracy": share_right,
}


def _base_rate(c: Cells) -> tuple[np.ndarray, np.ndarray]:
    return c.tp + c.fn, c.tp + c.fp + c.fn + c.tn


@dataclass(frozen=True)
class Attribute:
    """Arrays have a line for each group, the unknown one last, and then a column for each class."""

    name: str
    groups: tuple[str, ...]
    sizes: np.ndarray
    large: np.ndarray  # The groups that can be the reference of an impact ratio.
    figures: Mapping[str, Estimate]  # Those of GROUP_FIGURES that the data allows.
    shares: Mapping[str, Shares]  # For the figures that are rates.
    metrics: Mapping[str, Estimate]
    disparities: Mapping[str, Disparity]  # By rate.
    calibration: Mapping[int, Calibration]

    @property
    def present(self) -> list[int]:
        """The groups that have rows."""
        return np.flatnonzero(self.sizes).tolist()

    @property
    def chance(self) -> dict[str, float]:
        """For each gap and difference, its mean were all groups alike."""
        return {name: value for found in self.disparities.values() for name, value in found.chance.items()}

    @property
    def flagged(self) -> np.ndarray:
        return self.figures["impact_ratio"].value < FOUR_FIFTHS


@dataclass(frozen=True)
class Scope:
    """What was audited, without the rows."""

    rows: int
    labelled: int
    classes: tuple[str, ...]
    outcomes: tuple[str, ...]  # Each class as a reader would name it.
    positive: int | None
    favourable: int | None
    min_group: int
    rule: str
    weighted: bool
    has_errors: bool  # Whether there are both labels and predictions of them.

    @property
    def leading(self) -> int | None:
        """The class whose impact ratio stands for a group's."""
        return self.positive if self.favourable is None else self.favourable

    @property
    def directions(self) -> list[int]:
        """The classes that may be the favourable one, the positive first."""
        every = sorted(range(len(self.classes)), key=lambda c: c != self.positive)
        return every if self.favourable is None else [self.favourable]

    @property
    def examined(self) -> list[int]:
        """The classes whose error rates are shown."""
        return list(range(len(self.classes))[focus(self.positive)])


class Auditor:
    """Measures one set of decisions by any grouping of its rows."""

    def __init__(self, decisions: Decisions, min_group: int, favourable: int | None) -> None:
        self.decisions = made = decisions
        self.scorer = Scorer(MetricSettings(min_cell=min_group), decisions.positive)
        labels = decisions.labels
        self.has_label = np.zeros(len(decisions.predictions), bool) if labels is None else labels >= 0
        self.labelled = decisions.take(self.has_label)
        self.scope = Scope(
            len(made.predictions),
            len(self.labelled.predictions),
            made.classes,
            made.outcomes,
            made.positive,
            favourable,
            min_group,
            made.rule,
            weighted=made.weights is not None,
            has_errors=made.decided and bool(self.has_label.any()),
        )
        if labels is not None and (lacking := int((~self.has_label).sum())):
            note(f"No label in {count_rows(lacking)}: counted in selection rates, but not in error rates.")
        self.scores = {c: Scores.of(values) for c, values in self.labelled.scores.items() if len(values)}
        true, weights = np.asarray(self.labelled.labels), self.labelled.weights
        areas = [roc_auc(true == c, scores.values, weights) for c, scores in self.scores.items()]
        self.roc_auc = float(mean_defined(np.array(areas, float)))
        if self.roc_auc < 0.45:
            note(
                f"Higher scores go with fewer positive labels (ROC AUC {self.roc_auc:.2f}). "
                "If a high score stands for the other class, name that one with --positive."
            )

    def measure(self, name: str, found: Categories) -> Attribute:
        made, labelled = self.decisions, self.labelled
        # Selection needs no label, and often only those who were selected have one.
        stand_ins = (
            made.predictions
            if made.labels is None
            else np.where(self.has_label, made.labels, made.predictions)
        )
        everyone = self._tally(made, stand_ins, found.codes, len(found.names))
        codes = found.codes if labelled is made else found.codes[self.has_label]
        labels = labelled.predictions if labelled.labels is None else labelled.labels
        truth = everyone if labelled is made else self._tally(labelled, labels, codes, len(found.names))
        # A split at the median gets the error rates of no rows at all, which are undefined.
        errors = truth if made.decided else Tally(self.scorer.counts(np.zeros_like(truth.counts.table)))

        sizes = everyone.counts.group_sizes
        large = np.append(everyone.counts.large(sizes[:-1, None])[:, 0], False)
        shares = {"selection_rate": everyone.shares("positive_rate")}
        if len(labels):
            shares["base_rate"] = truth.shares(_base_rate)
        if self.scope.has_errors:
            shares |= {figure: truth.shares(rate) for figure, rate in _ERROR_RATES.items()}
        figures = {figure: found_shares.estimate() for figure, found_shares in shares.items()}
        figures["impact_ratio"] = impact_ratios(shares["selection_rate"], large)
        calibration: dict[int, Calibration] = {}
        if self.scores:
            scored, calibration = score_figures(self.scores, labels, labelled.weights, codes, truth)
            figures |= scored

        disparities = {
            rate: disparity(everyone if rate == "positive_rate" else errors, rate) for rate in RATES
        }
        metrics = self._overall(errors) | {n: e for d in disparities.values() for n, e in d.metrics.items()}
        metrics["impact_ratio"] = lowest_ratio(shares["selection_rate"], large, focus(self.scope.leading))
        groups = (*found.names, UNKNOWN)
        return Attribute(name, groups, sizes, large, figures, shares, metrics, disparities, calibration)

    def _tally(self, rows: Decisions, labels: np.ndarray, groups: np.ndarray, n_groups: int) -> Tally:
        settings = {"positive": rows.positive, "min_cell": self.scope.min_group}
        return Tally.of(
            labels, rows.predictions, groups, len(rows.classes), n_groups, rows.weights, **settings
        )

    def _overall(self, errors: Tally) -> dict[str, Estimate]:
        values = self.scorer.figures(errors.counts, {"roc_auc": self.roc_auc})
        metrics = {name: Estimate(value) for name, value in values.items()}
        metrics["accuracy"] = errors.pooled().shares(share_right).estimate()[0, 0]
        return metrics | {name: Estimate(values[name], *bounds) for name, bounds in extremes(errors).items()}
