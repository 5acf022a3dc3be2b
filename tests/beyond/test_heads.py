import numpy as np
import pytest
import torch
from beyond.skewed import skewed, usual
from sklearn.linear_model import LogisticRegression

import fair_core
from fair_core.nn import Activations
from fair_methods.heads.linear import LinearHead, whitener
from fair_methods.heads.trees import Trees
from fair_methods.ridge import choose_penalty, hold_out


def probabilities(head, x, labels, weights, n_classes):
    x, labels, weights = (torch.from_numpy(array) for array in (x, labels, weights.astype(np.float32)))
    [(_, network)] = head.fit(x, labels, weights, n_classes, np.random.default_rng(0))
    return Activations.of(network, x, torch.full_like(labels, -1)).logits.softmax(1).numpy()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_saved_trees_give_scikit_learns_probabilities(n_classes):
    x, labels, _ = skewed(rows=1500, n_classes=n_classes).values()
    # Neighbouring floats, whose midpoint rounds to one of them.
    x[:, 0] = np.float32(1) + np.finfo(np.float32).eps * (1 + (labels + (x[:, 1] > 1)) % 3)
    weights, head = np.random.default_rng(0).choice([0.5, 2], len(x)), Trees(leaves=12, learning_rate=0.3)
    expected = head.boost(x, labels, weights.astype(np.float32), np.random.default_rng(0)).predict_proba(x)
    np.testing.assert_allclose(probabilities(head, x, labels, weights, n_classes), expected, atol=1e-5)


def test_the_linear_head_is_scikit_learns_logistic_regression():
    x, labels, _ = skewed(rows=500, n_classes=3).values()
    weights = np.random.default_rng(0).random(len(x))
    expected = LogisticRegression(C=0.2, tol=1e-8).fit(x, labels, weights).predict_proba(x)
    np.testing.assert_allclose(
        probabilities(LinearHead(penalty=5), x, labels, weights, 3), expected, atol=5e-3
    )


@pytest.mark.parametrize("head", [Trees, LinearHead])
@pytest.mark.parametrize("labels", [[0, 2] * 20, [2] * 40, [0] * 39 + [1], [0, 1]])
def test_absent_and_rare_classes_keep_their_places(head, labels):
    labels = np.array(labels)
    found = probabilities(head(), np.eye(3, dtype=np.float32)[labels], labels, np.ones(len(labels)), 3)
    assert (found.argmax(1) == labels).mean() >= 0.95 or len(labels) == 2
    assert found[:, np.setdiff1d(range(3), labels)].max() < 0.05


def test_noise_gets_a_stronger_penalty_than_signal_at_any_scale():
    rng = np.random.default_rng(0)
    x = torch.from_numpy(rng.standard_normal((600, 40), np.float32))

    def chosen(x, labels):
        return choose_penalty(x, labels.long(), torch.ones(600), 2, np.random.default_rng(0)).penalty

    assert chosen(x, torch.arange(600) % 2) > 100 * chosen(x, x[:, 0] > 0)
    assert chosen(10 * x, x[:, 0] > 0) == pytest.approx(100 * chosen(x, x[:, 0] > 0), rel=1e-3)


def embedding(rows, seed):
    """200 columns, of which the faint half says as much of the class as the loud half."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=rows)
    x = (rng.standard_normal((rows, 200)) + 0.2 * labels[:, None]) * np.repeat([5, 1], 100)
    return torch.from_numpy(x).float(), torch.from_numpy(labels)


def test_on_an_embedding_the_default_beats_a_plain_penalty_and_stays_calibrated():
    (x, labels), (new_x, new_labels) = embedding(600, seed=0), embedding(10_000, seed=1)

    def scored(head):
        [(_, network)] = head.fit(x, labels, torch.ones(len(x)), 2, np.random.default_rng(0))
        confidence, predictions = Activations.of(network, new_x, new_labels).logits.softmax(1).max(1)
        return float((predictions == new_labels).float().mean()), float(confidence.mean())

    accuracy, confidence = scored(LinearHead())
    assert accuracy > scored(LinearHead(whiten=0))[0] + 0.005
    assert confidence == pytest.approx(accuracy, abs=0.03)


def test_half_whitening_takes_the_root_of_the_ratio_of_variances():
    x = torch.tensor([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    low, high = (x @ whitener(x, 0.5).T).var(0)
    assert high / low == pytest.approx(2, rel=0.03)


def test_a_fifth_of_each_class_is_held_out_and_never_all():
    labels = np.repeat([0, 1, 2], [50, 11, 4])
    assert np.bincount(labels, hold_out(labels, np.random.default_rng(0))).tolist() == [10, 2, 0]


@pytest.mark.parametrize("head", ["trees", "linear"])
def test_a_saved_run_predicts_as_it_scored(head, tmp_path):
    run = usual()("bteo", "thresholds", head=head, train__folds=3)
    run.save(tmp_path / "run")
    predicted = fair_core.load(tmp_path / "run").predict(skewed()).iloc[run.test_scores["row"]]
    np.testing.assert_allclose(predicted["probability:1"], run.test_scores["probability:1"], atol=1e-5)
    assert {path.suffix for path in (tmp_path / "run").iterdir()} <= {
        ".json",
        ".yaml",
        ".parquet",
        ".safetensors",
    }


@pytest.mark.parametrize("head", ["trees", "linear"])
def test_fixed_weights_are_followed_and_gradients_refused(head):
    run = usual()
    assert run("bteo", head=head).test["tpr_gap"] < 0.5 * run(head=head).test["tpr_gap"]
    for method in ("adv", "fairbatch", "groupdro"):
        with pytest.raises(fair_core.FairError, match=f"{method} needs.* gradients"):
            run(method, head=head)


def test_the_folds_share_the_penalty_that_the_whole_fit_found_and_no_later_fit_does():
    found = []

    class Watched(LinearHead):
        name = "watched"

        def fit(self, *arguments):
            found.append(self.options.penalty)
            return super().fit(*arguments)

    head = Watched()
    fair_core.run(skewed(rows=500), label="y", protected="g", head=head, set={"train.folds": 2})
    assert found[0] is None and found[1] == found[2] > 0
    assert head.options.penalty is None
