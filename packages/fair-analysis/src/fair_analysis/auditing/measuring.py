"""From decisions to the figures of an `Attribute`."""

import numpy as np

from fair_analysis.auditing.attribute import UNKNOWN, Attribute, Scope
from fair_analysis.auditing.decisions import Decisions
from fair_analysis.auditing.gaps import disparity, extremes, focus
from fair_analysis.auditing.impact import impact_ratios, lowest_ratio
from fair_analysis.auditing.intervals import Estimate
from fair_analysis.auditing.scores import Calibration, Scores, score_figures
from fair_analysis.auditing.tally import Tally
from fair_analysis.auditing.wording import count_rows, subject
from fair_core import note
from fair_core.metrics import RATES, Cells, MetricSettings, Rate, Scorer, mean_defined, roc_auc, share_right
from fair_core.tables import Categories

_REVERSED = 0.45  # Under this ROC AUC, the score probably rises with the other class.
_ERROR_RATES: dict[str, str | Rate] = {
    **{rate: rate for rate in RATES if rate != "positive_rate"},
    "fnr": lambda c: (c.fn, c.tp + c.fn),
    "accuracy": share_right,
}


def _base_rate(c: Cells) -> tuple[np.ndarray, np.ndarray]:
    return c.tp + c.fn, c.tp + c.fp + c.fn + c.tn


class Auditor:
    """Measures one set of decisions by any grouping of its rows."""

    def __init__(self, decisions: Decisions, min_group: int, favourable: int | None) -> None:
        self.decisions = decisions
        self.scorer = Scorer(MetricSettings(min_cell=min_group), decisions.positive)
        labels = decisions.labels
        self.has_label = np.zeros(len(decisions.predictions), bool) if labels is None else labels >= 0
        self.labelled = decisions.take(self.has_label)
        self.scope = Scope(
            rows=len(decisions.predictions),
            labelled=len(self.labelled.predictions),
            classes=decisions.classes,
            outcomes=decisions.outcomes,
            positive=decisions.positive,
            favourable=favourable,
            min_group=min_group,
            rule=decisions.rule,
            weighted=decisions.weights is not None,
            has_errors=decisions.decided and bool(self.has_label.any()),
        )
        if labels is not None and (lacking := int((~self.has_label).sum())):
            note(f"No label in {count_rows(lacking)}: counted in selection rates, but not in error rates.")
        self.scores = {c: Scores.of(values) for c, values in self.labelled.scores.items() if len(values)}
        true, weights = np.asarray(self.labelled.labels), self.labelled.weights
        areas = [roc_auc(true == c, scores.values, weights) for c, scores in self.scores.items()]
        self.roc_auc = float(mean_defined(np.array(areas, float)))
        if self.roc_auc < _REVERSED:
            note(
                f"Higher scores go with fewer positive labels (ROC AUC {self.roc_auc:.2f}). "
                "If a high score stands for the other class, name that one with --positive."
            )

    def measure(self, name: str, found: Categories) -> Attribute:
        made, labelled = self.decisions, self.labelled
        # Selection needs no label, and often only those who were selected have one.
        stand_ins = made.predictions
        if made.labels is not None:
            stand_ins = np.where(self.has_label, made.labels, made.predictions)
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
        metrics = self._overall(errors)
        for each in disparities.values():
            metrics |= each.metrics
        metrics["impact_ratio"] = lowest_ratio(shares["selection_rate"], large, focus(self.scope.leading))
        return Attribute(
            name=name,
            groups=(*found.names, UNKNOWN),
            subjects=(*(subject(name, group) for group in found.names), UNKNOWN),
            sizes=sizes,
            large=large,
            figures=figures,
            shares=shares,
            metrics=metrics,
            disparities=disparities,
            calibration=calibration,
        )

    def _tally(self, rows: Decisions, labels: np.ndarray, groups: np.ndarray, n_groups: int) -> Tally:
        return Tally.of(
            labels,
            rows.predictions,
            groups,
            n_classes=len(rows.classes),
            n_groups=n_groups,
            weights=rows.weights,
            positive=rows.positive,
            min_cell=self.scope.min_group,
        )

    def _overall(self, errors: Tally) -> dict[str, Estimate]:
        values = self.scorer.figures(errors.counts, {"roc_auc": self.roc_auc})
        metrics = {name: Estimate(value) for name, value in values.items()}
        metrics["accuracy"] = errors.pooled().shares(share_right).estimate()[0, 0]
        return metrics | {name: Estimate(values[name], *bounds) for name, bounds in extremes(errors).items()}
