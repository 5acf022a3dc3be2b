"""Checks of a backbone. Each takes the backbone, by name or as an object, and a table of inputs for it.

The table holds input columns alone, and 20 rows or more. By default it is the start of the backbone's demo.
"""

import copy
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np

from fair_core.api import run
from fair_core.config.resolving import Resolver
from fair_core.config.schema import as_list
from fair_core.errors import FairError
from fair_core.messages import quiet
from fair_core.nn import Compute
from fair_core.plugins import Backbone, Method, State
from fair_core.runs.run import Run
from fair_core.tables import Source, Table, read_table
from fair_core.testing.neighbours import Penalty, Resampler, Shift
from fair_core.testing.verdicts import (
    SMALL,
    alike,
    expect,
    expect_documented,
    expect_loads,
    identical,
    run_all,
)

_CPU = Compute.resolve("cpu", "fp32")
_DEMO_ROWS, _FEWEST_ROWS = 40, 20


@contextmanager
def _uncached() -> Iterator[None]:
    """A cache would hide what a backbone computes, and the user's own must not fill with these rows."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, FAIR_CACHE=folder), quiet():
        yield


def _resolved(backbone: str | Backbone) -> Backbone:
    resolver = Resolver()
    plugin = resolver.chosen("backbone", "backbone", {"name": backbone}, "")
    resolver.raise_faults()
    return copy.deepcopy(plugin)


def _inputs(backbone: str | Backbone, inputs: Source | None) -> Table:
    if inputs is not None:
        table = read_table(inputs)
        if len(table) < _FEWEST_ROWS:
            raise FairError(f"The checks need {_FEWEST_ROWS} rows of inputs or more, not {len(table)}.")
        return table
    demo = _resolved(backbone).demo
    if demo is None:
        raise FairError("The backbone has no demo. Give the checks a table of inputs for it.")
    table, data = read_table(demo().load()).take(slice(_DEMO_ROWS)), demo.defaults["data"]
    roles = ["split", data["label"], *as_list(data["protected"])]
    names = as_list(data.get("inputs") or [name for name in table.names if name not in roles])
    return read_table({name: table[name] for name in names})


def _fitted(backbone: str | Backbone, table: Table, train: np.ndarray | None = None) -> Backbone:
    plugin = _resolved(backbone)
    with _uncached():
        plugin.fit(table, table.names, np.arange(len(table)) if train is None else train)
    return plugin


def _encoded(backbone: Backbone, table: Table) -> np.ndarray:
    with _uncached():
        return backbone.encode(table, _CPU)


def _run(backbone: str | Backbone, table: Table, methods: Sequence[Method] = ()) -> Run:
    rows = np.arange(len(table))
    roles = {"check_label": rows % 2, "check_group": rows // 2 % 2}
    data: dict[str, Any] = {name: table[name] for name in table.names} | roles
    with _uncached():
        return run(
            data,
            label="check_label",
            protected="check_group",
            inputs=table.names,
            backbone=backbone,
            methods=methods,
            set=SMALL | {"train.epochs": 1, "train.batch_size": 64},
        )


def declarations(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """It has a summary and described options."""
    expect_documented(_resolved(backbone))


def vectors(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """`encode` gives a finite float32 vector for each row, and not the same one for all."""
    table = _inputs(backbone, inputs)
    made = _encoded(_fitted(backbone, table), table)
    expect(isinstance(made, np.ndarray) and made.dtype == np.float32, "encode() must give a float32 array.")
    expect(made.ndim == 2 and len(made) == len(table), f"{len(table)} rows gave the shape {made.shape}.")
    expect(np.isfinite(made).all(), "Some vectors hold NaN or infinity.")
    expect(np.ptp(made, axis=0).any(), "Every row has the same vector.")


def rows_alone(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """A row's vector depends neither on the other rows nor on their order."""
    table = _inputs(backbone, inputs)
    fitted, rows = _fitted(backbone, table), np.arange(len(table))
    whole = _encoded(fitted, table)
    for some in (rows[::-2], rows[:1], rows[[3, 3, 1]]):
        expect(
            alike(_encoded(fitted, table.take(some)), whole[some]),
            "A row's vector depends on the rows that are encoded with it. Learn in fit(); mask padding.",
        )


def train_rows_only(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """`fit` learns nothing from the dev and test rows."""
    table = _inputs(backbone, inputs)
    train = np.arange(len(table))[1::2]
    among, alone = _fitted(backbone, table, train), _fitted(backbone, table.take(train))
    expect(
        alike(_encoded(among, table), _encoded(alone, table)),
        "fit() learns from rows outside `train`, so the test rows leak into the model.",
    )


def same_seed(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """Two runs with one seed give the same predictions."""
    table = _inputs(backbone, inputs)
    expect(
        identical(_run(backbone, table), _run(backbone, table)),
        "Two runs with one seed differ. Seed what fit() draws, and change no object that was passed in.",
    )


def state(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """A new backbone that restores the state, after JSON, encodes as the fitted one does."""
    table = _inputs(backbone, inputs)
    fitted, new = _fitted(backbone, table), _resolved(backbone)
    saved, new.options = fitted.state(), fitted.options
    new.restore(State(saved.tensors, json.loads(json.dumps(saved.settings))))
    expect(alike(_encoded(new, table), _encoded(fitted, table)), "state() lacks some of what fit() learned.")


def tuning(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """If it is fine-tuned: gradients reach the module, and a step changes the copy but not the original."""
    table = _inputs(backbone, inputs)
    fitted = _fitted(backbone, table)
    if not fitted.is_tuned():
        return
    before = _encoded(fitted, table)
    with _uncached():
        opened = fitted.tuning(table, _CPU)
        [batch] = opened.vectors([np.arange(4)])
    expect(batch.shape == (4, opened.width), f"4 rows of width {opened.width} gave {tuple(batch.shape)}.")
    expect(batch.requires_grad, "Tuning.vectors passes no gradients.")
    (batch - 1).square().sum().backward()
    for parameter in opened.module.parameters():
        if parameter.grad is not None:
            parameter.data -= 0.01 * parameter.grad.sign()
    expect(
        not alike(_encoded(opened.backbone, table), before), "Tuning.backbone ignores the module's weights."
    )
    expect(alike(_encoded(fitted, table), before), "Training changes the original. tuning() must copy it.")


def save_and_load(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """A loaded run predicts what was scored, and a row alone as it does among others."""
    table, new = _inputs(backbone, inputs), _resolved(backbone)
    with _uncached():
        expect_loads(_run(backbone, table), table, [new])


def composition(backbone: str | Backbone, inputs: Source | None = None) -> None:
    """It runs with a method of each stage, which repeat rows and ask for the train rows' vectors."""
    _run(backbone, _inputs(backbone, inputs), [Resampler(), Penalty(), Shift()])


BACKBONE_CHECKS = (
    declarations,
    vectors,
    rows_alone,
    train_rows_only,
    same_seed,
    state,
    tuning,
    save_and_load,
    composition,
)


def check_backbone(
    backbone: str | Backbone, inputs: Source | None = None, *, skip: Collection[str] = ()
) -> None:
    """Run all of `BACKBONE_CHECKS` but those named in `skip`."""
    run_all(BACKBONE_CHECKS, skip, backbone, _inputs(backbone, inputs))
