"""The first half of a run: read, split and encode. A sweep does it once."""

import copy
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fair_core.config.resolved import Config
from fair_core.config.schema import parse_threshold
from fair_core.data.coding import Coding, label_type, train_first
from fair_core.data.rows import Rows, read_rows
from fair_core.data.scores import ScoreScale, read_scores
from fair_core.data.screening import note_copied_rows, refuse_label_copy
from fair_core.data.splits import DEV, TEST, TRAIN
from fair_core.errors import FairError, listing
from fair_core.messages import collect_notes
from fair_core.nn.compute import Compute, using_threads
from fair_core.plugins import Backbone
from fair_core.tables import Categories, Table, positive_class


@dataclass(frozen=True, eq=False)
class Prepared:
    """The labelled rows, ready to train on. `train`, `dev` and `test` are positions in the other arrays.

    With `--score` no row is trained on, and `train` repeats `dev`.
    """

    settings: dict[str, Any]  # The `preparation()` of the config.
    coding: Coding
    backbone: Backbone  # Fitted.
    vectors: np.ndarray | None  # None where the backbone is fine-tuned.
    table: Table | None  # Only where it is.
    labels: np.ndarray
    groups: np.ndarray
    attributes: Mapping[str, Categories]
    units: np.ndarray | None
    positions: np.ndarray  # In the files, laid end to end.
    train: np.ndarray
    dev: np.ndarray
    test: np.ndarray
    compute: Compute  # That the vectors were encoded with.
    data_hash: str  # Of the labels, groups and splits. Runs that share it can be compared.
    inputs_hash: str
    notes: tuple[str, ...]


def prepare(config: Config, *, test: bool = True) -> Prepared:
    """Read, check, split and encode the data of `config`. Unless `test`, no test rows are drawn."""
    compute = Compute.resolve(config.train.device, config.train.precision)
    with collect_notes() as notes, using_threads(config.train.threads):
        rows = read_rows(config, test)
        table, data = rows.table, rows.data
        train, dev, tested = (np.flatnonzero(rows.splits == split) for split in (TRAIN, DEV, TEST))
        train = dev if data.score else train
        labels, groups, coding = _code(rows, train)
        _check_positive(config, coding)
        scale = None
        if data.score:
            scores = read_scores(table, data.score)[train]
            scale = ScoreScale.fit(data.score, scores, labels[train] == coding.positive)
            _check_score_threshold(config.threshold, scale)

        backbone = copy.copy(config.backbone)
        backbone.inputs_named = bool(data.inputs)
        inputs = backbone.fit(table, rows.inputs, train)
        if not (inputs or scale):
            raise FairError(f"None of the columns {listing(rows.inputs)} can be an input. Add one that can.")
        if not (data.inputs or scale):
            refuse_label_copy(table, inputs, labels, train)
        coding = coding.model_copy(update={"inputs": tuple(inputs), "score": scale})
        vectors = None if backbone.is_tuned() else encode(coding, backbone, table, compute)
        if vectors is not None and not config.dataset:
            note_copied_rows(vectors, labels, rows.splits)

    data_hash = hashlib.sha256(json.dumps([coding.classes, coding.groups]).encode())
    for codes in (labels, groups, rows.splits):
        data_hash.update(codes.astype("<i4").tobytes())
    content = backbone.fingerprint(table, inputs) + (scale.fingerprint(table) if scale else "")
    return Prepared(
        settings=config.preparation(),
        coding=coding,
        backbone=backbone,
        vectors=vectors,
        table=table if vectors is None else None,
        labels=labels,
        groups=groups,
        attributes=rows.attributes,
        units=rows.units,
        positions=rows.positions,
        train=train,
        dev=dev,
        test=tested,
        compute=compute,
        data_hash=data_hash.hexdigest(),
        inputs_hash=hashlib.sha256(content.encode()).hexdigest(),
        notes=tuple(notes),
    )


def encode(coding: Coding, backbone: Backbone, table: Table, compute: Compute) -> np.ndarray:
    """What the head reads for each row of `table`."""
    vectors = backbone.encode(table, compute)
    return coding.score.prepend(table, vectors, coding.positive or 0) if coding.score else vectors


def _code(rows: Rows, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, Coding]:
    labels, classes, n_classes = train_first(rows.labels, train)
    # Where only the dev rows have groups, the methods that are fitted on dev can still use them.
    grouped = train if (rows.groups.codes[train] >= 0).any() else np.flatnonzero(rows.splits == DEV)
    groups, group_names, n_groups = train_first(rows.groups, grouped)
    positive = positive_class(classes[:n_classes], rows.data.positive)
    coding = Coding(
        label=rows.data.label or "",
        classes=classes,
        n_classes=n_classes,
        positive=positive,
        protected=tuple(rows.attributes),
        groups=group_names,
        n_groups=n_groups,
        cuts=rows.data.cut,
        inputs=(),
        label_type=label_type(rows.table.declared_type(rows.data.label or ""), classes[:n_classes]),
    )
    return labels, groups, coding


def _check_positive(config: Config, coding: Coding) -> None:
    for option, value in (("score", config.data.score), ("threshold", config.threshold)):
        if value is not None and coding.n_classes != 2:
            raise FairError(f"--{option} is for two classes, but {coding.label!r} has {coding.n_classes}.")
        if value is not None and coding.positive is None:
            classes = " or ".join(map(repr, coding.classes[:2]))
            raise FairError(f"--{option} needs the positive class. Name {classes} with --positive.")


def _check_score_threshold(threshold: str | None, scale: ScoreScale) -> None:
    if threshold is None and scale.slope is not None:
        raise FairError(
            f"The scores in {scale.column!r} are not probabilities. "
            "Give the lowest positive score with --threshold."
        )
    kind, value = parse_threshold(threshold or "0.5")
    if kind == "at" and scale.slope is None and not 0 < value <= 1:
        raise FairError(
            f"The threshold is {value:g}, but the scores in {scale.column!r} lie between 0 and 1."
        )
