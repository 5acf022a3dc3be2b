"""A table in which class and group correlate, and fits that share its preparation."""

from functools import cache

import numpy as np

from fair_core import Config, fit, gather_settings, prepare


def skewed(rows=6000, n_classes=2, n_groups=2, seed=0, skew=0.55):
    """Each group favours a class, so a plain model leans on the columns that give the group away."""
    rng = np.random.default_rng(seed)
    g = rng.integers(n_groups, size=rows)
    y = np.where(rng.random(rows) < skew, g % n_classes, rng.integers(n_classes, size=rows))
    x = np.hstack([1.5 * np.eye(n_classes)[y], 4 * np.eye(n_groups)[g]])
    return {"x": (x + rng.standard_normal(x.shape)).astype(np.float32), "y": y, "g": g}


def fitter(data, **arguments):
    """A function that fits the changes it is given. The head is small, so that the tests are quick."""
    config = Config.resolve(gather_settings(data=data, label="y", protected="g", **arguments))
    prepared = prepare(config)

    def run(*methods, head="linear", **changes):
        small = {"head.width": 16, "train.epochs": 6, "train.learning_rate": 0.01} if head == "mlp" else {}
        changes = {key.replace("__", "."): value for key, value in changes.items()}
        return fit(prepared, config.changed({"methods": list(methods), "head": head} | small | changes))

    return run


@cache
def usual(**shape):
    return fitter(skewed(**shape))
