"""Samples as tables of (class, group) cells. A table's last column is the unknown group."""

import numpy as np

from fair_core import Sample, Task


def divide(top: np.ndarray, bottom: np.ndarray, otherwise: float = 0.0) -> np.ndarray:
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=result, where=bottom > 0)


class Cells:
    """The cell of each train row."""

    def __init__(self, task: Task) -> None:
        self.shape = (task.n_classes, task.n_groups + 1)
        codes = task.labels * self.shape[1] + task.groups % self.shape[1]
        self.codes = codes.astype(np.min_scalar_type(np.prod(self.shape)))  # Short codes sort by radix.
        self.sizes = self.total(slice(None))

    def total(self, rows: np.ndarray | slice, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of `values`, one for each of `rows`, in each cell. With no values, the count."""
        return np.bincount(self.codes[rows], values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def reweight(self, sample: Sample, factors: np.ndarray) -> Sample:
        """`sample` with each row's weight multiplied by its cell's factor."""
        return Sample(sample.rows, sample.weights * factors.ravel()[self.codes[sample.rows]])

    def draw(self, sample: Sample, factors: np.ndarray, rng: np.random.Generator) -> Sample:
        """`sample` with each row repeated its cell's factor times, rounded up or down at random.

        The draw is systematic: a cell's size is within one row of what its factor asks for.
        """
        codes = self.codes[sample.rows]
        order = rng.permutation(len(codes))
        order = order[np.argsort(codes[order], kind="stable")]
        reached = np.floor(factors.ravel()[codes[order]].cumsum() + rng.random()).astype(np.int64)
        drawn = order.repeat(np.diff(reached, prepend=0))
        return Sample(sample.rows[drawn], sample.weights[drawn])


def impute(mass: np.ndarray) -> np.ndarray:
    """Each known cell's mass, had the class's unknown rows fallen into the groups as its known rows do."""
    known = mass[:, :-1]
    return known * divide(mass.sum(1, keepdims=True), known.sum(1, keepdims=True))


def carry(factors: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A factor for every cell, unknown ones too, that does to the imputed masses what `factors` asks.

    A class's unknown rows all get its lowest factor, and its known rows carry the rest for their groups.
    Scaling the known rows alone would leave the bias in when they are few.
    """
    known = mass[:, :-1]
    lowest = np.where(known > 0, factors, np.inf).min(1, keepdims=True, initial=np.inf)
    lowest[np.isinf(lowest)] = 1
    return np.hstack([lowest + (factors - lowest) * divide(impute(mass), known), lowest])
