import numpy as np
import pytest
from methods.cases import everything, mass_of, task_of

from fair_core import collect_notes
from fair_methods.pre.balance import BD, BTEO, CB, JB

SIZES = [[300, 100], [40, 160]]


def sampled(method, task, sample=None, seed=0):
    return method.sample(sample or everything(task), task, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        (BD(), [[300 * 300 / 340, 100 * 300 / 260], [40 * 300 / 340, 160 * 300 / 260]]),
        (JB(), [[150, 150], [150, 150]]),
        (JB(mode="downsample"), [[40, 40], [40, 40]]),
        (JB(strength=0.5), [[225, 125], [95, 155]]),
        (CB(), [[80, 80], [40, 40]]),
        (CB(mode="reweight"), [[200, 200], [100, 100]]),
        (BTEO(), [[200, 200], [100, 100]]),
        (BTEO(mode="downsample"), [[100, 100], [40, 40]]),
        (BTEO(mode="downsample", strength=0.5), [[200, 100], [40, 100]]),
    ],
    ids=repr,
)
def test_cells_get_the_mass_worked_by_hand(method, expected):
    task = task_of(SIZES)
    np.testing.assert_allclose(mass_of(sampled(method, task), task)[:, :-1], expected)


def test_down_sampling_repeats_no_row_and_draws_anew():
    task = task_of(SIZES)
    first, second = (sampled(CB(), task, seed=seed) for seed in (0, 1))
    assert len(set(first.rows)) == len(first.rows) == 240
    assert set(first.weights) == {1}
    assert set(first.rows) != set(second.rows)


def test_a_head_that_is_fitted_on_one_draw_keeps_every_row():
    task = task_of(SIZES, redraws=False)
    sample = sampled(CB(), task)
    assert len(set(sample.rows)) == 600
    np.testing.assert_allclose(mass_of(sample, task)[:, :-1], [[200, 200], [100, 100]])


def test_resampling_visits_a_cells_rows_evenly():
    task = task_of(SIZES)
    visits = np.bincount(sampled(BTEO(), task).rows, minlength=600)
    assert set(visits[(task.labels == 1) & (task.groups == 0)]) == {2, 3}


def test_a_small_cell_is_reweighted_as_if_it_had_30_rows():
    task = task_of([[300, 3], [100, 100]])
    with collect_notes() as notes:
        sample = sampled(CB(), task)
    assert len(sample.rows) == 503
    assert sample.weights[300] / sample.weights[0] == pytest.approx(10)
    np.testing.assert_allclose(mass_of(sample, task).sum(1), [303, 200])
    assert "cb.mode=downsample" in notes[0]


@pytest.mark.parametrize("mode", ["auto", "reweight", "resample", "downsample"])
@pytest.mark.parametrize("method", [BD, CB, JB, BTEO])
def test_no_class_is_erased_by_an_empty_cell_or_by_having_no_known_group(method, mode):
    task = task_of([[90, 0, 30], [0, 50, 0], [0, 0, 0], [0, 0, 0]], unknown=[0, 0, 60, 0])
    mass = mass_of(sampled(method(mode=mode), task), task)
    assert np.isfinite(mass).all()
    assert (mass.sum(1)[:3] >= 10).all()


def test_known_rows_make_up_for_the_unknown_ones():
    """The unknown rows split 3 : 1 as the known ones do, so group 1's known rows must supply the rest."""
    task = task_of([[90, 30], [50, 50]], unknown=[1080, 900])
    mass = mass_of(sampled(BTEO(), task), task)
    np.testing.assert_allclose(mass, [[60, 420, 720], [50, 50, 900]])
    np.testing.assert_allclose(mass[0, :2] + mass[0, 2] * np.array([0.75, 0.25]), [600, 600])


def test_a_second_method_balances_what_the_first_left():
    task = task_of(SIZES)
    sample = sampled(CB(mode="reweight"), task, sampled(JB(), task))
    np.testing.assert_allclose(mass_of(sample, task)[:, :-1], 150)
