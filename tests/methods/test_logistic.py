import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

from fair_core.nn import Logistic, fit_logistic


def problem(n_classes, rows=2500):
    """Correlated columns far from zero, one constant and one repeated, and weights of which some are 0."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 6)) + 3
    labels = ((x - 3) @ rng.normal(size=(6, n_classes)) / 2 + rng.gumbel(size=(rows, n_classes))).argmax(1)
    x = np.column_stack([x, np.ones(rows), x[:, 0]])
    return torch.tensor(x).float(), torch.tensor(labels), torch.tensor(rng.integers(0, 4, rows)).float()


def probabilities(layer, x):
    return (x @ layer[0].T + layer[1]).softmax(1).numpy()


def reference(x, labels, weights, c):
    model = LogisticRegression(C=c, tol=1e-10, solver="newton-cg", max_iter=1000)
    return model.fit(x.double(), labels, sample_weight=weights.double().numpy()).predict_proba(x.double())


@pytest.mark.parametrize("penalty", [1.0, 300.0])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_it_agrees_with_scikit_learn(n_classes, penalty):
    x, labels, weights = problem(n_classes)
    layer = fit_logistic(x, labels, weights, n_classes, penalty=penalty, tolerance=1e-9)
    # With two classes scikit-learn keeps one row, the difference of ours, whose penalty is twice as large.
    expected = reference(x, labels, weights, (2 if n_classes == 2 else 1) / penalty)
    np.testing.assert_allclose(probabilities(layer, x), expected, atol=3e-3)


def test_ignoring_directions_is_fitting_with_them_projected_out():
    x, labels, weights = problem(4)
    basis = torch.linalg.qr(torch.randn(8, 3, generator=torch.Generator().manual_seed(0))).Q.T
    logistic = Logistic(x, labels, weights, 4)
    free = logistic.fit()
    layer = logistic.fit(start=free, ignore=basis, tolerance=1e-9)
    expected = reference(x - x @ basis.T @ basis, labels, weights, 1)
    np.testing.assert_allclose(probabilities(layer, x), expected, atol=3e-3)
    assert np.abs(probabilities(free, x) - expected).max() > 0.1


def test_a_class_with_no_rows_is_never_predicted():
    x, labels, weights = problem(3)
    assert probabilities(fit_logistic(x, labels, weights, 4), x)[:, 3].max() < 1e-3
