"""The formulas of eocla and fairscl."""

import math
from itertools import product

import pytest
import torch
from methods.cases import assert_same_with_gradients, step_of, task_of
from torch.nn.functional import normalize

from fair_methods.during.eocla import EOCla, eo_cla
from fair_methods.during.fairscl import FairScl, fair_scl

SIZES, UNKNOWN = [[5, 3, 0], [0, 1, 0], [2, 9, 1]], [3, 0, 2]


def penalty(method, task, step):
    method.setup(task)
    return method.loss(step)[method.name]


def mean(values, weights, mask):
    return values[mask] @ weights[mask] / weights[mask].sum()


def signed_means(values, step, rows):
    """Σ_g sign(M_g − M)·M_g among `rows`."""
    rows = rows & (step.groups >= 0)
    means = [mean(values, step.weights, rows & (step.groups == g)) for g in step.groups[rows].unique()]
    return sum((m - mean(values, step.weights, rows)).sign() * m for m in means)


def test_eocla_worked_by_hand():
    """Class 0 has means 2 and 5, class 1 has means 4 and 1, and class 2 has one group."""
    losses = torch.tensor([1.0, 3, 5, 4, 1, 7])
    labels, groups = torch.tensor([0, 0, 0, 1, 1, 2]), torch.tensor([0, 0, 1, 0, 1, 1])
    assert eo_cla(losses, labels, groups, torch.ones(6), 3, 2) == (5 - 2) + (4 - 1)


@pytest.mark.parametrize(
    ("fairness", "classes"), [("tpr_gap", [0, 1, 2]), ("tpr_difference", [2]), ("fpr_difference", [0, 1])]
)
def test_eocla_matches_a_plain_loop(fairness, classes):
    task = task_of(SIZES, UNKNOWN, fairness=fairness, positive=2)
    step = step_of(task)
    expected = sum(signed_means(step.row_losses, step, step.labels == c) for c in classes)
    assert_same_with_gradients(penalty(EOCla(strength=0.3), task, step), 0.3 * 2 / 3 * expected, step.logits)


def test_eocla_under_parity_compares_the_probability_of_each_class():
    task = task_of(SIZES, UNKNOWN, fairness="positive_rate_gap")
    step = step_of(task)
    expected = 0
    for p, group in product(step.logits.softmax(1).T, range(3)):
        everyone, own = (mean(p, step.weights, rows) for rows in (step.groups >= 0, step.groups == group))
        expected += (everyone - own).sign() * mean(-p.log(), step.weights, step.groups == group)
    assert_same_with_gradients(penalty(EOCla(strength=0.3), task, step), 0.3 * 2 / 3 * expected, step.logits)


def test_fairscl_worked_by_hand():
    """Each row has similarity 1 with its class's other row, and 0 with the two rows of the other class."""
    units = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    labels, groups = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 1])
    by_class, by_group = (-math.log(math.exp(s) / (math.exp(2) + 2)) for s in (2, 0))
    assert fair_scl(units, labels, groups, torch.ones(4), 2, 2, 0.5) == pytest.approx(by_class - by_group)


def supcon(scores, weights, others, positives):
    log_shares = scores - (weights * scores.exp())[others].sum().log()
    return -mean(log_shares, weights, others & positives)


@pytest.mark.parametrize("temperature", [0.2, 0.025, 0.024])
@pytest.mark.parametrize("within_class", [False, True])
def test_fairscl_matches_supcon_by_a_plain_loop(within_class, temperature):
    task = task_of(SIZES, UNKNOWN)
    step = step_of(task)
    units = normalize(step.hidden)
    total = mass = 0
    for i in (step.groups >= 0).nonzero()[:, 0]:
        others = (step.groups >= 0) & (torch.arange(len(units)) != i)
        same_class, same_group = step.labels == step.labels[i], step.groups == step.groups[i]
        rivals = others & same_class if within_class else others
        if (others & same_class).any() and (rivals & same_group).any():
            scores = units @ units[i] / temperature
            loss = supcon(scores, step.weights, others, same_class) - supcon(
                scores, step.weights, rivals, same_group
            )
            total, mass = total + step.weights[i] * loss, mass + step.weights[i]
    ours = penalty(FairScl(strength=0.3, temperature=temperature, within_class=within_class), task, step)
    assert_same_with_gradients(ours, 0.3 * total / mass, step.hidden)


@pytest.mark.parametrize(
    "method", [EOCla(), FairScl(within_class=False), FairScl(within_class=True)], ids=repr
)
@pytest.mark.parametrize(("sizes", "unknown"), [([[1, 0], [0, 0]], None), ([[0, 0], [0, 0]], [3, 2])])
def test_a_batch_with_nothing_to_compare_adds_nothing(method, sizes, unknown):
    task = task_of(sizes, unknown)
    step = step_of(task)
    value = penalty(method, task, step)
    gradients = torch.autograd.grad(value, [step.hidden, step.logits], materialize_grads=True)
    assert value == 0
    assert not any(gradient.any() for gradient in gradients)
