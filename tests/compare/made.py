"""Data, tables of results and runs whose figures are set by hand."""

import copy

import numpy as np
import pandas as pd

import fair_core
from fair_core.metrics import Counts, MetricSettings, Scorer
from fair_core.runs.history import History, Record, Scored

COLUMNS = [
    "method",
    "setting",
    "seed",
    "dev_performance",
    "dev_fairness",
    "test_performance",
    "test_fairness",
]
ODD_NAMES = [
    "<img src=x onerror=document.title='ran'>",
    "</script><b>bold</b> &amp; %{x}",
    r"_\input{absent} $\frac{1$ 100% #1 a&b ~^",
    "[red]é 中 λ[/red] :smile:",
    "=SUM(A1) | *star*",
]


def results(*rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def oddly_named():
    rows = [("standard", "", 0, 0.9, 0.6, 0.9, 0.6)]
    for n, name in enumerate(ODD_NAMES):
        for strength in (1, 2):
            figures = (0.88 - n / 100 - strength / 50, 0.8 + strength / 20)
            rows.append((name, f"{name} $\\x{{<i>={strength}", 0, *figures, *figures))
    return results(*rows)


def people(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    hired = rng.random(rows) < 0.45
    woman = rng.random(rows) < np.where(hired, 0.25, 0.7)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef"))
    frame["a"] += 1.6 * hired
    frame["b"] += 2.0 * woman
    return frame.assign(hired=np.where(hired, "yes", "no"), sex=np.where(woman, "f", "m"))


def by_hand(like, epochs, method=None, strength=1.0, seed=0, saved=0, test=None):
    """A run in which each epoch is the two groups' recall, in both classes, on 100 rows a cell.

    Accuracy and balanced accuracy are then their mean, and fairness is 1 minus their difference.
    """
    scorer = Scorer(MetricSettings(performance="accuracy"), positive=1)

    def scored(recalls):
        right = [round(100 * recall) for recall in recalls]
        counts = Counts(np.array([*([[n, 100 - n], [100 - n, n]] for n in right), [[0, 0], [0, 0]]]), 1)
        return Scored.of(counts, {name: float(value) for name, value in scorer.figures(counts).items()})

    records = [
        Record("train", f"epoch {n + 1}", scored(dev), scored(held), {})
        for n, (dev, held) in enumerate(zip(epochs, test or epochs, strict=True))
    ]
    record = copy.deepcopy(like.record)
    record["config"] |= {"seed": seed, "methods": [method] if method else []}
    record["config"] |= {method: {"strength": strength}} if method else {}
    history = History.of(records, saved, {"train": records[saved].name}, like.classes, ["f", "m"])
    return fair_core.Run(record, history, None, None)
