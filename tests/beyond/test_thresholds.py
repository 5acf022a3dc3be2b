import numpy as np
import pandas as pd
import pytest
from beyond.skewed import fitter, skewed, usual

import fair_core
from fair_core.metrics import Counts
from fair_methods.post.offsets import Goal
from fair_methods.post.thresholds import Rows


@pytest.mark.parametrize("head", ["linear", "trees", "mlp"])
def test_it_closes_most_of_the_gap_of_any_head(head):
    run = usual()
    assert run("thresholds", head=head).test["tpr_gap"] < 0.4 * run(head=head).test["tpr_gap"]


def test_it_takes_any_number_of_classes_and_groups():
    run = usual(rows=12_000, n_classes=3, n_groups=4)
    assert run("thresholds").test["tpr_gap"] < 0.5 * run().test["tpr_gap"]


def test_it_follows_the_criterion():
    run = usual(skew=0.3)
    parity = run("thresholds", metrics__fairness="positive_rate_gap", thresholds__strength=4)
    assert parity.test["positive_rate_gap"] < 0.06 < 0.15 < run("thresholds").test["positive_rate_gap"]


def test_only_the_recorded_group_is_needed_at_prediction():
    data, run = skewed(), usual()
    assert len(run("thresholds").predict({"x": data["x"]})) == len(data["x"])
    recorded = run("thresholds", thresholds__group="recorded")
    with pytest.raises(fair_core.FairError, match="'g'"):
        recorded.predict({"x": data["x"]})
    own, other = (
        recorded.predict({"x": data["x"], "g": g})["prediction"] for g in (data["g"], 1 - data["g"])
    )
    assert (own != other).mean() > 0.1


def test_the_dev_gap_is_as_wide_as_that_of_new_rows():
    """Offsets from all the other folds, scored together, would show about a quarter of it."""
    rng, gaps = np.random.default_rng(0), []
    goal = Goal(strength=3, fairness="tpr_difference", positive=1)

    def draw(n):
        labels, groups = rng.integers(2, size=(2, n))
        odds = 2 * labels + groups - 1.5 + rng.standard_normal(n)
        logits = np.column_stack([np.zeros(n), odds])
        return Rows(logits=logits, members=np.eye(2)[groups], labels=labels, groups=groups, goal=goal)

    def difference(rows, added):
        predictions = (rows.logits + added).argmax(1)
        return Counts.of(rows.labels, predictions, rows.groups, 2, 2, positive=1).difference("tpr")

    new = draw(50_000)
    for _ in range(40):
        dev, every = draw(1000), np.arange(1000)
        seen = difference(dev, dev.out_of_fold(every % 10))
        gaps.append([seen, difference(new, new.members @ dev.offsets(every))])
    on_dev, on_new = np.mean(gaps, 0)
    assert on_dev == pytest.approx(on_new, rel=0.3)


def test_a_sweep_is_not_told_each_trials_share_of_changed_decisions():
    run = usual()("thresholds")
    assert "of the dev decisions" in run.record["remarks"][0]
    assert not any("of the dev decisions" in text for text in run.notes)


def test_a_gap_over_few_dev_rows_gets_a_caution_that_cross_fitting_lifts():
    def cautions(run):
        return [text for text in run.notes if "noisy" in text]

    run = fitter(skewed(rows=600))
    [text] = cautions(run())
    assert "train.folds=5" in text
    assert not cautions(run(train__folds=5))


def test_the_summary_says_which_figures_are_out_of_fold_and_which_rest_on_few_rows(fair):
    np.savez("rows.npz", **skewed(rows=800))
    arguments = "run --data rows.npz --label y --protected g --method thresholds --set head.model=linear"
    plain = fair(*arguments.split(), "--out", "plain").stdout
    crossed = fair(*arguments.split(), "--set", "train.folds=3", "--out", "crossed").stdout
    assert "Out of fold" in crossed and "Out of fold" not in plain
    assert "thresholds changed" in crossed
    assert "The test gap compares rates over as few as" in " ".join(fair_core.load("crossed").notes)


def test_a_threshold_keeps_its_selection_rate():
    run = fitter(skewed(), threshold=0.8)
    before, after = ((run(*m).test_scores["prediction"] == "1").mean() for m in ((), ["thresholds"]))
    assert after == pytest.approx(before, abs=0.03)
    assert run("thresholds").test["tpr_gap"] < 0.4 * run().test["tpr_gap"]


def test_a_rare_class_is_repaired_under_balanced_accuracy():
    data = skewed(rows=30_000)
    kept = (data["y"] == 0) | (np.arange(30_000) % 8 == 0)
    run = fitter({name: column[kept] for name, column in data.items()})
    plain, repaired = run().test, run("thresholds").test
    assert repaired["tpr_gap"] < 0.4 * plain["tpr_gap"]
    assert repaired["balanced_accuracy"] > plain["balanced_accuracy"] - 0.07


@pytest.fixture
def scored():
    data = skewed()
    table = pd.DataFrame(data["x"], columns=list("abcd")).assign(y=data["y"], g=data["g"])
    odds = 1.5 * (table["b"] - table["a"]) + 0.3 * (table["d"] - table["c"])
    return table.assign(risk=1 / (1 + np.exp(-odds)), split=np.resize(["train", "dev", "test"], len(table)))


def test_an_outside_score_is_repaired_and_applied_to_new_scores(fair, scored):
    scored.to_csv("scores.csv", index=False)
    arguments = "run --data scores.csv --label y --protected g --score risk --json"
    plain = fair(*arguments.split(), "--out", "plain").json["test"]
    repaired = fair(*arguments.split(), "--method", "thresholds", "--out", "repaired").json["test"]
    test = scored[scored["split"] == "test"]
    assert plain["accuracy"] == pytest.approx(((test["risk"] >= 0.5) == test["y"]).mean())
    assert repaired["tpr_gap"] < 0.3 * plain["tpr_gap"]
    test.drop(columns=["y", "g", "split"]).to_csv("new.csv", index=False)
    fair("predict", "repaired", "--data", "new.csv", "--out", "out.csv")
    right = pd.read_csv("out.csv")["prediction"].to_numpy() == test["y"].to_numpy()
    assert right.mean() == pytest.approx(repaired["accuracy"])


def test_the_repair_of_a_score_ignores_train_rows_and_test_labels(scored):
    def probabilities(table):
        run = fair_core.run(table, label="y", protected="g", score="risk", methods="thresholds")
        return run.test_scores["probability:1"].to_numpy()

    altered = scored.copy()
    altered.loc[altered["split"] == "train", ["risk", "c"]] = 0.123
    altered.loc[altered["split"] != "dev", ["y", "g"]] ^= 1
    np.testing.assert_array_equal(probabilities(altered), probabilities(scored))


def test_a_poor_guess_at_the_group_does_not_re_rank_the_rows(scored):
    rng = np.random.default_rng(0)
    faint = scored.drop(columns=list("abcd")).assign(hint=rng.normal(0.2 * scored["g"] + 0.5 * scored["y"]))
    pinned = {"select.pin": {"thresholds": "offsets"}}
    plain = fair_core.run(faint, label="y", protected="g", score="risk")
    run = fair_core.run(faint, label="y", protected="g", score="risk", methods="thresholds", set=pinned)
    changed = (run.test_scores["prediction"] != plain.test_scores["prediction"]).mean()
    assert changed < 0.06
    [said] = run.record["remarks"]
    assert float(said.split()[2].rstrip("%")) == pytest.approx(100 * changed, abs=1.5)


def test_on_compas_the_lowest_scores_stay_negative(shared_data):
    table = pd.read_csv(shared_data / "compas" / "compas.csv")
    arguments = {"label": "two_year_recid", "protected": "race", "score": "decile_score", "threshold": 5}
    run = fair_core.run(
        table, **arguments, methods="thresholds", set={"select.pin": {"thresholds": "offsets"}}
    )
    positive = (run.predict(table)["prediction"] == 1).to_numpy()
    assert not positive[table["decile_score"] <= 2].any() and positive[table["decile_score"] >= 8].all()
    assert any("thresholds.group=recorded" in text for text in run.notes)


def test_the_summary_follows_the_criterion_and_says_what_each_group_gains_or_loses(fair):
    data = skewed(rows=3000)
    np.savez("rows.npz", **data)
    arguments = (
        "run --data rows.npz --label y --protected g --set head.model=linear --fairness positive_rate_gap"
    )
    fair(*arguments.split(), "--out", "before")
    printed = " ".join(fair(*arguments.split(), "--method", "thresholds", "--out", "after").stdout.split())
    scores = [fair_core.load(folder).test_scores for folder in ("before", "after")]
    before, after = (
        (s["prediction"].astype(int) == 1).groupby(s["group:g"], observed=True).mean() for s in scores
    )
    assert f"selection rate gap {np.ptp(after):.3f}" in printed
    for group in before.index:
        assert f"from {before[group]:.1%} to {after[group]:.1%} for {group}" in printed
        assert f"{1 - after[group]:.3f} {after[group]:.3f}" in printed
