"""On random, well-formed tables the figures equal scikit-learn's and Fairlearn's."""

import numpy as np
import pytest
from sklearn import metrics as sk

from fair_core.metrics import MetricSettings, Outcome, Scorer, roc_auc


def drawn(seed, n_classes, n_groups, rows=900):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(n_classes, size=rows), rng.integers(n_groups, size=rows)
    logits = rng.normal(size=(rows, n_classes)) + np.eye(n_classes)[labels] * (1 + groups[:, None] / 3)
    scores = np.exp(logits.round(1))
    scores /= scores.sum(1, keepdims=True)
    return Outcome(labels, scores.argmax(1), groups, scores, rng.lognormal(size=rows) if seed % 2 else None)


@pytest.mark.parametrize("seed", range(8))
def test_every_figure_follows_from_scikit_learns(seed):
    n_classes, n_groups = 2 + seed // 2, 2 + seed % 3
    o = drawn(seed, n_classes, n_groups)
    scorer = Scorer(MetricSettings(min_cell=0))
    ours = scorer.score(scorer.count(o, n_classes, n_groups), o)

    pair, weights = (o.labels, o.predictions), {"sample_weight": o.weights}
    scores = o.scores[:, 1] if n_classes == 2 else o.scores
    expected = {
        "accuracy": sk.accuracy_score(*pair, **weights),
        "balanced_accuracy": sk.balanced_accuracy_score(*pair, **weights),
        "macro_f1": sk.f1_score(*pair, average="macro", **weights),
        "roc_auc": sk.roc_auc_score(o.labels, scores, multi_class="ovr", **weights),
    }
    parts = [o.take(o.groups == group) for group in range(n_groups)]
    matrices = [
        sk.multilabel_confusion_matrix(p.labels, p.predictions, sample_weight=p.weights) for p in parts
    ]
    (tn, fp), (fn, tp) = np.transpose(matrices, (2, 3, 0, 1))
    rates = {"tpr": tp / (tp + fn), "fpr": fp / (fp + tn), "ppv": tp / (tp + fp), "npv": tn / (tn + fn)}
    rates["positive_rate"] = (tp + fp) / (tp + fp + fn + tn)
    expected |= {f"{name}_gap": np.sqrt((np.ptp(rate, axis=0) ** 2).mean()) for name, rate in rates.items()}
    expected |= {f"{name}_difference": np.ptp(rates[name], axis=0).max() for name in ("tpr", "fpr")}
    expected["max_violation"] = abs(rates["tpr"] - sk.recall_score(*pair, average=None, **weights)).max()
    expected["worst_group"] = min(
        sk.accuracy_score(p.labels, p.predictions, sample_weight=p.weights) for p in parts
    )
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_differences_equal_fairlearns(seed):
    fairlearn = pytest.importorskip("fairlearn.metrics")
    o = drawn(seed, 2, 2 + seed)
    scorer = Scorer(MetricSettings(), positive=1)
    ours = scorer.score(scorer.count(o, 2, 2 + seed), o)
    for name, theirs in {
        "tpr_difference": fairlearn.true_positive_rate_difference,
        "fpr_difference": fairlearn.false_positive_rate_difference,
        "positive_rate_difference": fairlearn.demographic_parity_difference,
    }.items():
        expected = theirs(o.labels, o.predictions, sensitive_features=o.groups, sample_weight=o.weights)
        assert ours[name] == pytest.approx(expected)


def test_a_stack_of_tables_gives_each_tables_own_figures():
    scorer = Scorer(MetricSettings())
    tables = np.random.default_rng(0).poisson(9, (2, 3, 5, 3, 3)) * (np.arange(5) != 1)[:, None, None]
    together = scorer.figures(scorer.counts(tables))
    for at in np.ndindex(2, 3):
        alone = {name: float(value) for name, value in scorer.figures(scorer.counts(tables[at])).items()}
        assert {name: values[at] for name, values in together.items()} == pytest.approx(alone, nan_ok=True)


@pytest.mark.parametrize(
    ("labels", "scores", "area"),
    [
        ([0, 1, 0, 1], [1, 1, 0, 2], 0.875),
        ([0, 1], [np.inf, np.inf], 0.5),
        ([1, 1], [0, 1], np.nan),
        ([0, 1], [0, np.nan], np.nan),
        ([], [], np.nan),
    ],
)
def test_roc_auc_at_its_edges(labels, scores, area):
    assert roc_auc(np.array(labels), np.array(scores, float)) == pytest.approx(area, nan_ok=True)
