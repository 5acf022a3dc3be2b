import numpy as np
import pytest
import torch
from beyond.skewed import fitter, skewed, usual
from methods.cases import step_of, task_of

from fair_methods.during.arl import Arl, row_factors
from fair_methods.during.groupdro import GroupDro, Tilt


def test_the_tilt_is_the_papers_exponentiated_update():
    cells, tilt, q = torch.tensor([0, 0, 0, 1]), Tilt(3), np.array([0.75, 0.25])
    for losses in ([0.1, 0.2, 0.3, 1.0], [0.5, 0.5, 0.2, 2.0]):
        factors = tilt(torch.tensor(losses), cells, torch.ones(4), 0.5)
        q *= np.exp(0.5 * np.array([np.mean(losses[:3]), losses[3]]))
        q /= q.sum()
        assert factors[:2].numpy() * [0.75, 0.25] == pytest.approx(q, rel=1e-5)


def test_a_cell_that_a_batch_lacks_does_not_lose_weight():
    tilt = Tilt(2)
    tilt(torch.ones(2), torch.tensor([0, 1]), torch.ones(2), 1.0)
    assert tilt(torch.tensor([5.0]), torch.tensor([0]), torch.ones(1), 1.0).tolist() == pytest.approx([1, 1])


def test_groupdro_leaves_rows_of_unknown_group_as_they_are():
    task, method = task_of([[60, 30], [30, 60]], unknown=[20, 20]), GroupDro(strength=1)
    step = step_of(task)
    method.setup(task)
    method.loss(step)
    assert torch.equal(step.task_weights == step.weights, step.groups < 0)


def test_groupdro_lifts_the_worst_cell():
    def worst(run):
        scores = run.test_scores
        return (
            (scores["label"] == scores["prediction"])
            .groupby([scores["label"], scores["group:g"]])
            .mean()
            .min()
        )

    run = usual()
    assert worst(run("groupdro", head="mlp", groupdro__strength=0.1)) > worst(run(head="mlp")) + 0.04


def test_arl_factors_are_the_papers_over_their_mean():
    factors = row_factors(torch.logit(torch.tensor([0.2, 0.6])), torch.ones(2), 1.0)
    assert factors.tolist() == pytest.approx([(1 + 2 * 0.25) / 2, (1 + 2 * 0.75) / 2], rel=1e-4)


def test_the_adversary_finds_the_region_of_high_loss_and_trains_only_itself():
    task, method = task_of([[100, 100]] * 2, width=6), Arl()
    method.setup(task)
    for _ in range(30):
        step = step_of(task)
        hard = step.vectors[:, 0] > 0
        step.row_losses = step.row_losses + 3 * hard
        method.loss(step)["arl"].backward()
        for parameter in method.adversary.parameters():
            parameter.data -= parameter.grad
            parameter.grad = None
    factors = step.task_weights / step.weights
    assert factors[hard].mean() > 1.5 * factors[~hard].mean()
    assert step.logits.grad is None


def partly_known(share, rows=9000):
    """`skewed`, with the group of only that share of the train rows."""
    data, split = skewed(rows), np.resize(["train", "dev", "test"], rows)
    hidden = (split == "train") & (np.random.default_rng(1).random(rows) >= share)
    return fitter(data | {"g": np.where(hidden, np.nan, data["g"]), "split": split})


def test_arl_never_reads_a_train_rows_group():
    first, second = (partly_known(share)("arl", head="mlp").test_scores for share in (0, 1))
    np.testing.assert_array_equal(first["probability:1"], second["probability:1"])


@pytest.mark.parametrize("method", ["thresholds", "dfr"])
def test_what_is_fitted_on_dev_needs_no_group_in_train(method):
    run = partly_known(0)
    assert run(method).test["tpr_gap"] < 0.4 * run().test["tpr_gap"]


@pytest.mark.parametrize("method", ["bteo", "leace"])
def test_inferred_groups_stand_in_for_missing_ones_and_stay_out_of_the_figures(method):
    run = partly_known(0.05)
    inferred, plain = run(method, train__infer_groups=True), run()
    assert inferred.test["tpr_gap"] < 0.4 * plain.test["tpr_gap"]
    crossed = run(train__infer_groups=True, train__folds=3)
    unknown = crossed.history.counts("dev", [0])[0][-1].sum()
    assert unknown == pytest.approx(0.95 * 3000, abs=40)
