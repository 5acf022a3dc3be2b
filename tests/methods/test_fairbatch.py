import numpy as np
import pytest
from methods.cases import everything, mass_of, task_of

from fair_methods.during.fairbatch import FairBatch, rate_shortfall


def epochs(task, cell_losses, count=1, **options):
    """Each cell's mass after `count` epochs with these mean losses."""
    method, rng = FairBatch(**options), np.random.default_rng(0)
    method.setup(task)
    assert method.sample(everything(task), task, None, rng) is None
    for _ in range(count):
        sample = method.sample(everything(task), task, np.array(cell_losses)[task.labels, task.groups], rng)
    return mass_of(sample, task)[:, :-1]


def test_the_furthest_group_moves_by_the_strength_and_the_others_make_room():
    task = task_of([[500, 300, 200], [600, 200, 200]])
    mass = epochs(task, [[1.0, 1.1, 2.0], [1.0, 0.1, 1.1]], strength=0.1)
    np.testing.assert_allclose(mass, [[437.5, 262.5, 300], [675, 100, 225]], atol=1)


def test_shares_accumulate_and_keep_their_floor():
    task = task_of([[800, 200], [800, 200]])
    mass = epochs(task, [[1.0, 2.0], [2.0, 1.0]], count=3, strength=0.1)
    np.testing.assert_allclose(mass, [[500, 500], [990, 10]], atol=1)


def test_a_small_or_empty_cell_is_not_the_one_that_moves():
    task = task_of([[600, 398, 2], [1000, 0, 0]])
    mass = epochs(task, [[1.0, 2.0, 9.0], [1.0, 1.0, 1.0]], strength=0.1)
    np.testing.assert_allclose(mass, [[500, 498, 2], [1000, 0, 0]], atol=1)


@pytest.mark.parametrize(
    ("fairness", "expected"),
    [("tpr_difference", [[800, 200], [700, 300]]), ("fpr_difference", [[700, 300], [800, 200]])],
)
def test_only_the_classes_of_the_criterion_move(fairness, expected):
    task = task_of([[800, 200], [800, 200]], fairness=fairness, positive=1)
    np.testing.assert_allclose(epochs(task, [[1.0, 2.0], [1.0, 2.0]], strength=0.1), expected, atol=1)


def test_parity_moves_each_class_towards_the_group_that_gets_it_least():
    """The losses are equal, but group 1 is given class 1 at a rate of 0.26, against 0.5 in group 0."""
    sizes = np.array([[400, 160], [400, 40]])
    np.testing.assert_allclose(rate_shortfall(0.9 * sizes, sizes), [[0.048, -0.192], [-0.048, 0.192]])
    task = task_of(sizes, fairness="positive_rate_gap")
    mass = epochs(task, np.full((2, 2), -np.log(0.9)), strength=0.1)
    np.testing.assert_allclose(mass, [[456, 104], [356, 84]], atol=1)
