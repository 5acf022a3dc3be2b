from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from methods.cases import step_of, task_of
from torch.nn.functional import cross_entropy, normalize

from fair_core.nn import reverse_gradient
from fair_methods.during.adversarial import AAdv, ADAdv, Adv, DAdv, EAdv, group_loss, overlap

FAMILY = [Adv, EAdv, DAdv, AAdv, ADAdv]
SIZES = [[5, 3, 0], [0, 0, 0], [2, 9, 11]]


def ready(method, task):
    torch.manual_seed(0)
    method.setup(task, SimpleNamespace(hidden_size=6))
    return method


def encode_row(nets, which, row, label):
    def one(encoder):
        middle = (nets.weight1[encoder, which] @ row + nets.bias1[encoder, which, 0]).relu()
        return (nets.weight2[encoder, which] @ middle + nets.bias2[encoder, which, 0]).relu()

    return one(0) + one(1 + label) if nets.n_classes else one(0)


def by_plain_loop(nets, step, rows):
    """The discriminators' mean loss and their overlap."""
    layers, losses = [], []
    for which in range(len(nets.output_weight)):
        layers.append(torch.stack([encode_row(nets, which, step.hidden[i], step.labels[i]) for i in rows]))
        logits = layers[-1] @ nets.output_weight[which].T + nets.output_bias[which].T
        row_losses = cross_entropy(logits, step.groups[rows], reduction="none")
        losses.append(row_losses @ step.weights[rows] / step.weights[rows].sum())
    overlaps = [(normalize(a) @ normalize(b).T).square().mean() for a, b in combinations(layers, 2)]
    return sum(losses) / len(losses), sum(overlaps)


def test_the_group_loss_worked_by_hand():
    probabilities = torch.tensor([[[0.5, 0.75, 0.9], [0.5, 0.25, 0.1]]])
    loss = group_loss(probabilities.log(), torch.tensor([0, 1, -1]), torch.tensor([1.0, 3.0, 0.0]))
    assert loss == pytest.approx((0.693147 + 3 * 1.386294) / 4)


def test_the_overlap_worked_by_hand():
    """ABᵀ is [[1, 0.6], [0, 0.8]] once the rows have unit length. The third row is not counted."""
    encoded = torch.tensor([[[2.0, 0], [0, 5], [1, 1]], [[7, 0], [3, 4], [1, 1]]])
    assert overlap(encoded, torch.tensor([True, True, False])) == pytest.approx(0.5)


@pytest.mark.parametrize("path", ["cpu", "cpu, many rows", "gpu"])
@pytest.mark.parametrize("unknown", [None, [4, 0, 2]])
@pytest.mark.parametrize("kind", FAMILY)
def test_the_model_gets_minus_strength_times_the_gradient_and_the_discriminators_their_own(
    kind, unknown, path
):
    task = task_of([[5, 3, 0], [0, 0, 0], [2, 90, 110]] if "many" in path else SIZES, unknown)
    diversity = {"diversity": 3.0} if issubclass(kind, DAdv) else {}
    method, step = ready(kind(strength=2.5, width=8, **diversity), task), step_of(task)
    if path != "gpu":
        terms = method.loss(step)
    else:
        hidden = reverse_gradient(step.hidden, 2.5)
        terms = method.dense_terms(hidden, step.labels, step.groups, method.scope.weights(step))
    nets = method.discriminators
    loss, overlaps = by_plain_loop(nets, step, (step.groups >= 0).nonzero()[:, 0])
    expected = loss + 3 * overlaps if diversity else loss
    weights = list(nets.parameters())
    at_hidden, *at_weights = torch.autograd.grad(sum(terms.values()), [step.hidden, *weights])

    assert len(nets.output_weight) == (1 if kind in (Adv, AAdv) else 3)
    assert len(nets.weight1) == (4 if kind in (AAdv, ADAdv) else 1)
    torch.testing.assert_close(sum(terms.values()), expected)
    torch.testing.assert_close(at_weights, torch.autograd.grad(expected, weights, retain_graph=True))
    torch.testing.assert_close(at_hidden, -2.5 * torch.autograd.grad(loss, step.hidden)[0])


@pytest.mark.parametrize(("fairness", "classes"), [("tpr_difference", {2}), ("fpr_difference", {0})])
@pytest.mark.parametrize("kind", [Adv, ADAdv])
def test_only_the_rows_of_the_criterion_are_pushed(kind, fairness, classes):
    task = task_of(SIZES, fairness=fairness, positive=2)
    step = step_of(task)
    sum(ready(kind(), task).loss(step).values()).backward()
    assert set(step.labels[step.hidden.grad.any(1)].tolist()) == classes


def test_under_parity_no_discriminator_is_told_the_class():
    task = task_of(SIZES, fairness="positive_rate_gap")
    assert ready(AAdv(), task).loss(step_of(task))["aadv"] == ready(Adv(), task).loss(step_of(task))["adv"]


@pytest.mark.parametrize("kind", FAMILY)
def test_bf16_gives_the_same_gradient_roughly(kind):
    task = task_of(SIZES, [4, 0, 2])
    method, gradients = ready(kind(), task), []
    for dtype in (torch.float32, torch.bfloat16):
        step = step_of(task)
        leaf, step.hidden = step.hidden, step.hidden.to(dtype)
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            total = sum(method.loss(step).values())
        gradients.append(torch.autograd.grad(total, leaf)[0].flatten())
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99
