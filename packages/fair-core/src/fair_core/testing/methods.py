"""Checks of a method. Each takes the method, by name or as an object, and any settings that it needs.

A `Recipe` has no strength and no neighbours, so the checks of those do not apply to it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from fair_core.config.resolved import Config
from fair_core.config.settings import gather_settings
from fair_core.data.prepare import prepare
from fair_core.messages import quiet
from fair_core.plugins import Method, Recipe
from fair_core.runs.run import Run
from fair_core.tables import Table, read_table
from fair_core.testing.neighbours import Penalty, Resampler, Shift, Witness
from fair_core.testing.verdicts import (
    SMALL,
    expect,
    expect_documented,
    expect_loads,
    identical,
    probabilities,
    run_all,
)
from fair_core.training.fit import fit

Settings = Mapping[str, Any] | None
Regroup = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # Of labels, groups and "is train".


def _table(rows: int = 900, classes: int = 3, regroup: Regroup | None = None) -> Table:
    """The inputs show the class well. They also show the group, which goes with the class."""
    rng = np.random.default_rng(0)
    splits = np.resize(["train", "train", "train", "dev", "test"], rows)
    labels = np.arange(rows) // 5 % classes
    groups = np.where(rng.random(rows) < 0.4, labels, rng.integers(classes, size=rows))
    vectors = rng.normal(size=(rows, 6)) + 3 * np.eye(6)[labels] + 2 * np.eye(6)[3 + groups]
    if regroup:
        groups = regroup(labels, groups, splits == "train")
    return read_table({"x": vectors, "y": labels, "g": np.array([*"abc", None])[groups], "split": splits})


def _config(methods: Sequence[str | Method], table: Table, settings: Settings) -> Config:
    base = SMALL | {"train.batch_size": 64}
    gathered = gather_settings(base, set=settings, data=table, label="y", protected="g", methods=methods)
    return Config.resolve(gathered)


def _run(methods: Sequence[str | Method], table: Table, settings: Settings, last: bool = False) -> Run:
    """With `last`, the model is the last epoch or candidate, which dev might otherwise pass over."""
    config = _config(methods, table, settings)
    with quiet():
        prepared = prepare(config)
        run = fit(prepared, config)
        if last and not isinstance(config.methods[0], Recipe):
            run = fit(prepared, config.changed({"select.pin": run.history.pin(len(run.history) - 1)}))
    expect(np.isfinite(probabilities(run.test_scores)).all(), "Some probabilities are NaN or infinite.")
    return run


def _resolved(method: str | Method, settings: Settings) -> Method:
    """The method as a run gets it. Those that it implies come before it."""
    return _config([method], _table(5), settings).methods[-1]


def _without(method: Method, table: Table, settings: Settings) -> Run:
    kept = {key: value for key, value in (settings or {}).items() if key.split(".")[0] != method.name}
    return _run(method.implies, table, kept)


def _expect_every_class(run: Run, fault: str) -> None:
    scores = run.test_scores
    recalls = (scores["prediction"] == scores["label"]).groupby(scores["label"]).mean()
    expect(recalls.min() > 0.3, f"The class {recalls.idxmin()} is hardly ever predicted. {fault}")


def declarations(method: str | Method, set: Settings = None) -> None:
    """It has a summary, described options, a `strength`, and ranges that its options accept."""
    plugin = _resolved(method, set)
    expect_documented(plugin)
    fields = plugin.options_model().model_fields
    expect("strength" in fields or isinstance(plugin, Recipe), "The trade-off must be an option `strength`.")
    expect(plugin.ranges or isinstance(plugin, Recipe), "It needs `ranges`, which say what a sweep tries.")
    for name, span in plugin.ranges.items():
        for value in span.values(5):
            _resolved(method, {**(set or {}), f"{plugin.name}.{name}": value})


def default_acts(method: str | Method, set: Settings = None) -> None:
    """With its default options it changes the model, or offers a candidate that does."""
    plugin, table = _resolved(method, set), _table()
    if not isinstance(plugin, Recipe):
        run = _run([method], table, set, last=True)
        plain = _without(plugin, table, {**(set or {}), "select.pin": {"train": run.selected["train"]}})
        expect(not identical(run, plain), "With these options it changes nothing.")


def strength_zero(method: str | Method, set: Settings = None) -> None:
    """At strength 0 the predictions are exactly those without it, with dropout too."""
    plugin, table = _resolved(method, set), _table()
    if not isinstance(plugin, Recipe):
        settings = {"head.dropout": 0.1, **(set or {}), f"{plugin.name}.strength": 0}
        run = _run([method], table, settings, last=True)
        pinned = settings | {"select.pin": {"train": run.selected["train"]}}
        expect(
            identical(run, _without(plugin, table, pinned)),
            "At strength 0 the predictions differ from those without it. Change nothing there, and draw "
            "from the hook's `rng`, as torch's global generator also draws the dropout.",
        )


def same_seed(method: str | Method, set: Settings = None) -> None:
    """Two runs with one seed give the same predictions."""
    first, second = (_run([method], _table(), set, last=True) for _ in range(2))
    expect(identical(first, second), "Two runs with one seed differ. Draw only from the hook's `rng`.")


def two_classes(method: str | Method, set: Settings = None) -> None:
    """It runs with two classes and two groups, under either kind of gap. The other checks have three."""
    for fairness in ("tpr_gap", "positive_rate_gap"):
        run = _run([method], _table(classes=2), {**(set or {}), "metrics.fairness": fairness})
        _expect_every_class(run, "There are two classes and two groups.")


def empty_cells(method: str | Method, set: Settings = None) -> None:
    """A class that one group lacks, and a cell of one row, give no NaN and erase no class."""

    def regroup(labels: np.ndarray, groups: np.ndarray, train: np.ndarray) -> np.ndarray:
        groups = np.where((labels < 2) & (groups == 2), labels, groups)
        groups[np.flatnonzero(train & (labels == 1))[0]] = 2
        return groups

    run = _run([method], _table(regroup=regroup), set)
    _expect_every_class(run, "An empty cell must not erase its class.")


def one_group_batches(method: str | Method, set: Settings = None) -> None:
    """Batches of one row, and train rows that are all of one group, give no NaN."""
    _run([method], _table(45), {**(set or {}), "train.batch_size": 1, "train.epochs": 2})
    run = _run([method], _table(regroup=lambda labels, groups, train: np.where(train, 0, groups)), set)
    _expect_every_class(run, "All train rows are of one group.")


def unknown_groups(method: str | Method, set: Settings = None) -> None:
    """Rows of unknown group still train the task: where they are a whole class, and where they are all."""
    cases: list[Regroup] = [
        lambda labels, groups, train: np.where((labels == 2) | (np.arange(len(labels)) % 7 == 0), -1, groups),
        lambda labels, groups, train: np.where(train, -1, groups),
    ]
    for regroup in cases:
        run = _run([method], _table(regroup=regroup), set)
        _expect_every_class(run, "Rows of unknown group, -1, must still train the task.")


def bf16(method: str | Method, set: Settings = None) -> None:
    """It runs in bf16, which is the default where the hardware has it."""
    run = _run([method], _table(), {**(set or {}), "train.precision": "bf16"})
    _expect_every_class(run, "It was trained in bf16.")


def save_and_load(method: str | Method, set: Settings = None) -> None:
    """A loaded run predicts what was scored, and a row alone as it does among others."""
    table = _table()
    expect_loads(_run([method], table, set, last=True), table, _config([method], table, set).objects)


def composition(method: str | Method, set: Settings = None) -> None:
    """It runs before and after a method of each stage, and keeps to an earlier method's sample."""
    if not isinstance(_resolved(method, set), Recipe):
        others = [Resampler(), Penalty(), Shift()]
        for methods in ([*others, method, Witness()], [method, *others]):
            _expect_every_class(_run(methods, _table(), set), "It was run beside other methods.")


METHOD_CHECKS = (
    declarations,
    default_acts,
    strength_zero,
    same_seed,
    two_classes,
    empty_cells,
    one_group_batches,
    unknown_groups,
    bf16,
    save_and_load,
    composition,
)


def check_method(method: str | Method, set: Settings = None, *, skip: Collection[str] = ()) -> None:
    """Run all of `METHOD_CHECKS` but those named in `skip`. `set` takes keys of a config file."""
    run_all(METHOD_CHECKS, skip, method, set)
