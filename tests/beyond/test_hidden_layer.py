import numpy as np
import pytest
import torch
from beyond.skewed import fitter, skewed, usual
from methods.cases import task_of
from scipy.linalg import sqrtm
from sklearn.linear_model import LogisticRegression

from fair_methods.post.dfr import balanced_weights
from fair_methods.post.leace import centre, eraser


def erased(x, groups, strata):
    x, shares = torch.from_numpy(x), torch.full((len(x),), 1 / len(x))
    concept = torch.eye(groups.max() + 1)[groups]
    read, write = eraser(*(centre(part, torch.from_numpy(strata), shares) for part in (x, concept)), shares)
    return (x - (x - x.mean(0)) @ read.T @ write).numpy()


def test_the_eraser_is_the_papers_formula():
    x, labels, groups = skewed(rows=900, n_groups=3).values()
    centred = x - x.mean(0)
    root = sqrtm(np.cov(x.T, bias=True))
    whitened = np.linalg.inv(root) @ centred.T @ np.eye(3)[groups] / len(x)
    removed = root @ whitened @ np.linalg.pinv(whitened, 1e-4) @ np.linalg.inv(root)
    np.testing.assert_allclose(erased(x, groups, 0 * labels), x - centred @ removed.T, atol=5e-3)


def test_a_probe_learns_before_the_erasure_and_fails_after_it():
    x, labels, groups = skewed(rows=2000).values()
    before, after = (
        LogisticRegression().fit(h, groups).score(h, groups) for h in (x, erased(x, groups, 0 * labels))
    )
    assert before > 0.95 and after < 0.53


def test_erasing_within_classes_keeps_the_accuracy_that_plain_erasure_loses():
    run, pin = usual(), {"leace": "erased"}
    plain, within = (run("leace", leace__by_class=on, select__pin=pin).test for on in (False, True))
    assert within["accuracy"] > plain["accuracy"] + 0.03
    assert within["tpr_gap"] < 0.3 * run().test["tpr_gap"]


def test_under_parity_leace_erases_across_classes():
    assert usual(skew=0.3)("leace", metrics__fairness="positive_rate_gap").test["positive_rate_gap"] < 0.08


def test_leace_keeps_what_an_earlier_stage_refitted():
    run, first = usual(), {"inlp": "round 1"}
    both = run("inlp", "leace", leace__strength=1e-6, select__pin=first | {"leace": "erased"})
    alone = run("inlp", select__pin=first)
    np.testing.assert_allclose(
        both.test_scores["probability:1"], alone.test_scores["probability:1"], atol=1e-4
    )


def test_dfr_weights_balance_the_groups_and_give_the_classes_their_shares():
    task = task_of([[300, 100], [50, 150]])
    weights = balanced_weights(task, np.array([0.25, 0.75]), 1.0)
    masses = np.bincount(2 * task.labels + task.groups, weights)
    assert masses == pytest.approx([75, 75, 225, 225])


def test_dfr_closes_the_gap():
    run = usual()
    assert run("dfr").test["tpr_gap"] < 0.4 * run().test["tpr_gap"]


def test_dfr_is_scored_on_rows_that_it_was_not_fitted_on():
    rng = np.random.default_rng(0)
    noise = {
        "x": rng.standard_normal((500, 150)),
        "y": rng.integers(2, size=500),
        "g": rng.integers(2, size=500),
    }
    run = fitter(noise)("dfr", dfr__penalty=0.01, select__pin={"dfr": "refitted"})
    assert run.dev["accuracy"] < 0.65  # It fits its own 100 rows perfectly.


def test_dfr_keeps_a_class_that_dev_lacks():
    data = skewed(n_classes=3)
    split = np.resize(["train", "dev", "test"], 6000)
    split[(split == "dev") & (data["y"] == 2)] = "train"
    scores = fitter(data | {"split": split})("dfr", select__pin={"dfr": "refitted"}).test_scores
    assert (scores.loc[scores["label"] == "2", "prediction"] == "2").mean() > 0.6
