import numpy as np
import pytest
import torch
from methods.cases import task_of
from sklearn.linear_model import LogisticRegression, Ridge

from fair_core import Fitted, Split
from fair_core.nn import Activations
from fair_methods.post.inlp import Inlp, Moments, probe, project

WIDTH = 20


def split_of(task, seed, weights=None):
    """Each cell's rows lie around a centre of its own."""
    centres = np.random.default_rng(0).normal(size=(task.n_classes, task.n_groups + 1, WIDTH)) / 2
    centres += np.random.default_rng(1).normal(size=(task.n_classes, 1, WIDTH))
    noise = np.random.default_rng(seed).normal(size=(len(task.labels), WIDTH)) * np.linspace(0.5, 1.5, WIDTH)
    hidden = torch.tensor(centres[task.labels, task.groups] + noise).float()
    labels, groups = torch.from_numpy(task.labels), torch.from_numpy(task.groups)
    activations = Activations(None, None, groups, lambda: hidden, torch.zeros(len(labels), task.n_classes))
    return Split(activations, labels, groups, torch.ones(len(labels)) if weights is None else weights, None)


def rounds(task, weights=None, **options):
    fitted = Fitted(task, split_of(task, 2, weights), split_of(task, 3), None, None)
    return fitted, list(Inlp(**options).post_process(fitted, np.random.default_rng(0)))


def leakage(fitted, state, rows):
    """A fresh probe's dev accuracy among `rows`, after the projection of `state` if there is one."""
    train, dev = (
        (Inlp().apply(state, split.activations) if state else split.activations).hidden[rows]
        for split in (fitted.train, fitted.dev)
    )
    groups = fitted.task.groups[rows]
    return LogisticRegression(C=0.1).fit(train, groups).score(dev, groups)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_after_inlp_a_fresh_probe_within_each_class_is_near_chance(n_groups):
    task = task_of([[500] * n_groups] * 2)
    fitted, candidates = rounds(task, strength=100)
    for label in range(2):
        assert leakage(fitted, None, task.labels == label) > 0.8
        assert leakage(fitted, candidates[-1].state, task.labels == label) < 1 / n_groups + 0.05


def test_equal_opportunity_erases_within_the_positive_class_alone():
    task = task_of([[500, 500]] * 2, fairness="tpr_difference", positive=1)
    fitted, candidates = rounds(task)
    assert leakage(fitted, candidates[-1].state, task.labels == 1) < 0.55
    assert leakage(fitted, candidates[-1].state, task.labels == 0) > 0.65


def test_parity_erases_across_the_classes():
    sizes, everyone = [[800, 200], [200, 800]], slice(None)
    fitted, by_class = rounds(task_of(sizes), strength=10)
    _, for_parity = rounds(task_of(sizes, fairness="positive_rate_gap"), strength=10)
    assert leakage(fitted, by_class[-1].state, everyone) > 0.7
    assert leakage(fitted, for_parity[-1].state, everyone) < 0.6


def test_the_probe_is_balanced_ridge_regression_on_the_projected_rows():
    split = split_of(task_of([[150, 50]]), 0)
    hidden, basis = split.activations.hidden, torch.eye(WIDTH, dtype=torch.float64)[[3, 7]]
    ours = probe(Moments.of(hidden, split.groups, split.weights), basis, c=0.1)
    balanced = np.where(split.groups == 0, 100 / 150, 100 / 50)
    expected = Ridge(alpha=4 / 0.1).fit(project(hidden.double(), basis), split.groups, balanced).coef_
    assert len(ours) == 1
    assert abs(ours[0].numpy() @ expected) / np.linalg.norm(expected) == pytest.approx(1, abs=1e-6)


def test_each_round_refits_the_output_on_the_samples_weights():
    task = task_of([[200, 100], [50, 200], [80, 80]], unknown=[50, 50, 50])
    weights = torch.tensor([0.3, 1.0, 3.0])[task.labels]
    fitted, candidates = rounds(task, weights, strength=12, probe_c=0.1)
    assert [len(candidate.state.tensors["basis"]) for candidate in candidates] == list(range(1, 13))
    after = Inlp().apply(candidates[-1].state, fitted.train.activations)
    for given, agrees in ((weights.numpy(), True), (None, False)):
        model = LogisticRegression(tol=1e-8, max_iter=1000).fit(after.hidden, task.labels, given)
        error = np.abs(after.logits.softmax(1).numpy() - model.predict_proba(after.hidden)).mean()
        assert (error < 5e-3) == agrees


def test_there_are_no_rounds_where_no_class_has_two_groups():
    assert rounds(task_of([[50, 0], [0, 50]], unknown=[5, 5]))[1] == []
