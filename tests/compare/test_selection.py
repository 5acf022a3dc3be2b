"""Choices that are worked out by hand."""

import math

import numpy as np
import pytest
from compare.made import results

from fair_analysis import compare
from fair_analysis.comparing.fronts import front
from fair_core import FairError, Selector, hookimpl

TRADE_OFF = results(
    ("standard", "", 0, 0.90, 0.60, 0.89, 0.61),
    ("adv", "strength=1", 0, 0.89, 0.75, 0.88, 0.70),
    ("adv", "strength=2", 0, 0.85, 0.90, 0.84, 0.90),
    ("adv", "strength=3", 0, 0.84, 0.85, 0.99, 0.99),  # Beaten on dev, and the best on test.
    ("adv", "strength=4", 0, 0.70, 1 - 0.07, 0.70, 0.95),
)


def chosen(comparison):
    return list(zip(comparison.table["method"], comparison.table["setting"], strict=True))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("adv", "strength=2"), ("standard", "")]),
        ({"select": "performance"}, [("standard", ""), ("adv", "strength=1")]),
        ({"select": "performance", "min_fairness": 0.8}, [("adv", "strength=2")]),
        ({"select": "performance", "min_fairness": 0.93}, [("adv", "strength=4")]),
        ({"select": "fairness", "min_performance": 0.86}, [("adv", "strength=1"), ("standard", "")]),
        ({"min_performance": 0.895}, [("standard", "")]),
        ({"select": "pareto"}, [*(("adv", f"strength={n}") for n in (1, 2, 4)), ("standard", "")]),
        ({"select": "pareto", "min_fairness": 0.8}, [("adv", "strength=2"), ("adv", "strength=4")]),
    ],
)
def test_each_rule_chooses_on_dev(options, expected):
    assert chosen(compare(TRADE_OFF, **options)) == expected
    assert chosen(compare(TRADE_OFF[::-1].assign(test_fairness=[0, 0.1, 0.3, 1, 0.9]), **options)) == expected


def test_a_setting_is_scored_by_its_mean_and_not_its_best_seed():
    table = results(
        ("adv", "lucky", 0, 0.99, 0.99, 0.5, 0.5),
        ("adv", "lucky", 1, 0.60, 0.60, 0.5, 0.5),
        ("adv", "steady", 0, 0.85, 0.85, 0.6, 0.5),
        ("adv", "steady", 1, 0.85, 0.85, 0.8, 0.7),
    )
    (row,) = compare(table).to_records()
    assert (row["setting"], row["seeds"]) == ("steady", 2)
    figures = [row[key] for key in ("performance", "performance_std", "fairness", "dto")]
    assert figures == pytest.approx([0.7, math.sqrt(0.02), 0.6, 0.5])
    assert "perhaps by luck: adv (lucky)" in compare(table.drop(1)).notes[0]


def test_equal_means_tie_and_the_other_figure_decides():
    assert 0.1 + 0.2 > 0.15 + 0.15
    table = results(
        *(("m", "unfair", seed, value, 0.5, 0, 0) for seed, value in enumerate((0.1, 0.2))),
        *(("m", "fair", seed, 0.15, 0.9, 0, 0) for seed in range(2)),
    )
    assert chosen(compare(table, select="performance")) == [("m", "fair")]


def test_a_tie_goes_to_standard_and_then_to_the_lower_strength():
    same = (0, 0.8, 0.8, 0.8, 0.8)
    comparison = compare(results(("adv", "s=10", *same), ("adv", "s=2", *same), ("standard", "", *same)))
    assert chosen(comparison) == [("standard", ""), ("adv", "s=2")]
    assert comparison.verdict == "Use standard.\nNo debiasing method does better on dev."


def test_an_unmet_floor_is_reported_and_not_relaxed():
    comparison = compare(TRADE_OFF, select="performance", min_fairness=0.72)
    assert comparison.notes == ("No setting of these meets fairness of at least 72% on dev: standard.",)
    assert comparison.verdict.splitlines() == [
        "Use adv (strength=1).",
        "Against standard, on test, fairness rises by 9.00 points (61.00 to 70.00) and performance falls by "
        "1.00 points (89.00 to 88.00).",
        "One seed cannot tell such a change from luck.",
        "It meets the fairness floor on dev, but on test its fairness is 70.00.",
    ]
    with pytest.raises(FairError, match=r"at least 94% on dev.*adv \(strength=4\).*fairness 0.9300"):
        compare(TRADE_OFF, min_fairness=0.94)


def test_a_change_within_the_noise_is_called_so():
    table = results(
        *(("standard", "", seed, 0.9, 0.6, 0.88 + seed / 50, 0.60 + seed / 100) for seed in range(3)),
        *(("adv", "", seed, 0.9, 0.9, 0.87 + seed / 50, 0.80 + seed / 100) for seed in range(3)),
    )
    assert compare(table).verdict.endswith("The change in performance is within the noise between seeds.")


def test_a_lead_on_dev_that_test_does_not_bear_out_is_called_so():
    def verdict(test_fairness):
        table = results(("standard", "", 0, 0.9, 0.9, 0.9, 0.9), ("adv", "", 0, 0.9, 1.0, 0.9, test_fairness))
        return compare(table).verdict

    assert "with a DTO of 10.00 against 14.14, but test does not bear that out" in verdict(0.8)
    assert "bear" not in verdict(0.95)


def test_an_undefined_figure_never_reads_as_fair():
    table = results(
        ("adv", "a", 0, 0.9, 1.0, 0.9, 1.0),
        ("adv", "a", 1, 0.9, None, 0.9, None),
        ("adv", "b", 0, 0.6, 0.6, 0.6, 0.6),
    )
    for select in ("dto", "fairness", "pareto"):
        assert chosen(compare(table, select=select)) == [("adv", "b")]
    comparison = compare(table, select="performance")
    assert comparison.to_records()[0]["fairness"] is None
    assert "undefined for at least one seed of adv (a)" in comparison.notes[0]
    with pytest.raises(FairError, match="fairness is undefined on dev for every setting"):
        compare(table[:2])


def test_the_area_is_that_of_the_dev_front_at_its_test_figures():
    areas = compare(TRADE_OFF).table.set_index("method")["area"]
    assert areas["standard"] == pytest.approx(0.89 * 0.61)
    assert areas["adv"] == pytest.approx(0.88 * 0.70 + 0.84 * 0.20 + 0.70 * 0.05)
    backwards = results(("m", "a", 0, 0.9, 0.6, 0.9, 0.7), ("m", "b", 0, 0.8, 0.7, 0.8, 0.5))
    assert compare(backwards).table["area"][0] == pytest.approx(0.9 * 0.7 - 0.8 * 0.2)


@pytest.mark.parametrize("seed", range(10))
def test_the_front_is_what_a_plain_loop_finds(seed):
    points = np.random.default_rng(seed).integers(8, size=(25, 2)) / 8
    unbeaten = {tuple(p) for p in points if not any((q >= p).all() and (q > p).any() for q in points)}
    assert [tuple(p) for p in points[front(*points.T)]] == sorted(unbeaten, reverse=True)


def test_epochs_are_chosen_anew_on_dev(made):
    run = made([(0.95, 0.75), (0.84, 0.80), (0.72, 0.72)], saved=1, test=[(0.9, 0.9), (0.8, 0.7), (0.7, 0.5)])
    for options, epoch, figures in [
        ({}, "epoch 2", (0.75, 0.9)),
        ({"select": "performance"}, "epoch 1", (0.9, 1.0)),
        ({"select": "performance", "min_fairness": 0.99}, "epoch 3", (0.6, 0.8)),
    ]:
        comparison = compare(run, **options)
        assert comparison.deployment.selected == {"train": epoch}
        assert (comparison.deployment.run is run) == (epoch == "epoch 2")
        assert tuple(comparison.table.loc[0, ["performance", "fairness"]]) == pytest.approx(figures)


def test_the_guards_reference_is_standard(made):
    """Standard gains 0.4 over chance, so the bar is 0.7. By its own best epoch, 0.74, a run's is 0.62."""
    standard = made([(1.0, 0.8)])
    weak = made([(0.84, 0.64), (0.69, 0.69), (0.71, 0.69), (0.61, 0.61)], "adv", saved=1)
    collapsed = made([(0.5, 0.5)], "eocla")

    alone = compare(weak, collapsed, select="fairness")
    assert alone.deployment.selected == {"train": "epoch 2"}
    assert any("learned nothing" in note and "eocla" in note for note in alone.notes)

    guarded = compare(standard, weak, collapsed, select="fairness")
    assert list(guarded.table["method"]) == ["adv", "standard"]
    assert guarded.deployment.selected == {"train": "epoch 3"}
    assert "gain over chance in balanced accuracy: eocla" in guarded.notes[0]
    assert list(compare(guarded.runs, select="fairness").table["method"]) == ["adv", "standard"]
    unguarded = compare(guarded.runs.drop(columns="dev_balanced_accuracy"), select="fairness")
    assert unguarded.table["method"][0] == "eocla"


def test_the_seed_to_deploy_meets_the_rule_and_the_guard_itself(made):
    seeds = [
        made([recalls], "adv", seed=n) for n, recalls in enumerate([(0.9, 0.8), (0.5, 0.5), (0.9, 0.86)])
    ]
    assert compare(made([(1.0, 0.8)]), seeds, select="fairness").deployment.seed == 2

    seeds = [made([recalls], seed=n) for n, recalls in enumerate([(1.0, 0.8), (0.8, 0.8)])]
    comparison = compare(seeds, min_performance=0.85, min_fairness=0.9)
    assert comparison.deployment is None
    assert "none of its seeds does alone" in comparison.notes[0]


class Rawls(Selector):
    @hookimpl
    def select(self, candidates):
        return max(range(len(candidates)), key=lambda n: candidates[n]["worst_group"])


def test_a_rule_of_another_package_sees_every_metric_and_keeps_to_the_floors(made):
    run = made([(0.8, 0.8), (1.0, 0.83), (0.9, 0.82)])
    assert compare(run, select=Rawls()).deployment.selected == {"train": "epoch 2"}
    assert compare(run, select=Rawls(), min_fairness=0.9).deployment.selected == {"train": "epoch 3"}
    assert compare(run, select=Rawls(), performance="macro_f1").deployment.selected == {"train": "epoch 2"}
    with pytest.raises(FairError, match="rawls reads worst_group"):
        compare(TRADE_OFF, select=Rawls())
