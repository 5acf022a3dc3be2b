"""Small tasks and batches for the methods' tests."""

import numpy as np
import torch

from fair_core import Sample, Step, Task


def task_of(sizes, unknown=None, **more):
    """`sizes[c][g]` rows in each cell, and `unknown[c]` rows of unknown group in each class."""
    n_classes, n_groups = np.shape(sizes)
    table = np.column_stack([sizes, unknown or [0] * n_classes])
    labels, groups = np.divmod(np.arange(table.size).repeat(table.ravel()), n_groups + 1)
    return Task(labels, np.where(groups == n_groups, -1, groups), n_classes, n_groups, **more)


def everything(task):
    return Sample(np.arange(len(task.labels)), np.ones(len(task.labels)))


def mass_of(sample, task):
    """Each cell's total weight. The last column is the unknown group."""
    mass = np.zeros((task.n_classes, task.n_groups + 1))
    np.add.at(mass, (task.labels[sample.rows], task.groups[sample.rows]), sample.weights)
    return mass


def step_of(task, width=6, seed=0):
    """All of `task`'s rows as one shuffled batch with uneven weights. `hidden` and `logits` are leaves."""
    draw = torch.Generator().manual_seed(seed)
    rows = torch.randperm(len(task.labels), generator=draw)
    labels, groups = torch.from_numpy(task.labels)[rows], torch.from_numpy(task.groups)[rows]
    hidden = torch.randn(len(rows), width, generator=draw).requires_grad_()
    logits = torch.randn(len(rows), task.n_classes, generator=draw).requires_grad_()
    weights = torch.rand(len(rows), generator=draw) + 0.5
    return Step(
        vectors=hidden.detach(),
        hidden=hidden,
        logits=logits,
        row_losses=torch.nn.functional.cross_entropy(logits, labels, reduction="none"),
        labels=labels,
        groups=groups,
        weights=weights,
        rows=rows,
        n_classes=task.n_classes,
        n_groups=task.n_groups,
        task_weights=weights,
    )


def assert_same_with_gradients(ours, expected, leaves):
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-6)
    gradients = [torch.autograd.grad(value, leaves, retain_graph=True) for value in (ours, expected)]
    assert any(gradient.any() for gradient in gradients[1])
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)
