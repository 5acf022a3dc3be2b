"""The labelled rows of a run's files: their classes, groups, units and splits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from fair_core.config.resolved import Config
from fair_core.config.schema import DataSettings
from fair_core.data.splits import (
    DEV,
    FEWEST_CLASSES,
    SPLITS,
    TEST,
    TRAIN,
    complete_splits,
    read_splits,
    refuse_shared_units,
    split_held_out,
)
from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.metrics import Counts
from fair_core.tables import (
    Categories,
    Table,
    check_stray_classes,
    concat,
    intersect,
    read_table,
    refuse_measurement,
)


@dataclass(frozen=True)
class Rows:
    table: Table
    data: DataSettings  # With each column's name as the table spells it.
    positions: np.ndarray  # In the files, laid end to end.
    labels: Categories
    attributes: dict[str, Categories]
    groups: Categories
    units: np.ndarray | None
    splits: np.ndarray
    inputs: list[str]


def read_rows(config: Config, test: bool) -> Rows:
    tables = _read(config)
    table = concat(tables.values())
    data = _spelled(config.data, table)
    assert data.label and data.protected is not None
    given, marked = _given_splits(tables, data)
    positions = _kept(table, data, marked & (given == TRAIN))
    if len(positions) < len(table):
        table, given = table.take(positions), given[positions]

    labels = _categories(table, data.label, data)
    attributes = {column: _categories(table, column, data) for column in data.protected}
    groups = intersect(list(attributes.values())) if attributes else Categories(np.full(len(table), -1), ())
    Counts.shape(len(labels.names), len(groups.names))
    if attributes and (unknown := int((groups.codes < 0).sum())):
        note(f"{unknown:,} of {len(table):,} rows have no group. They count in performance, but in no gap.")
    _refuse_other_classes(given, labels)
    units = _units(table, data.unit, given) if data.unit else None

    classes, wanted = labels.codes.astype(np.int64), (DEV, TEST) if test else (DEV,)
    if data.score:
        splits = split_held_out(given, classes, groups.codes, units, data.split_seed)
    else:
        splits = complete_splits(given, classes, groups.codes, units, data.split_seed, wanted)
    _check_splits(splits, wanted if data.score else (TRAIN, *wanted), labels, groups, data)
    inputs = _inputs(table, data, next(iter(tables.values())).names)
    return Rows(table, data, positions, labels, attributes, groups, units, splits, inputs)


def _read(config: Config) -> dict[int, Table]:
    """Each file, by the split that it stands for."""
    data = config.data
    wanted = [*_roles(data), *data.inputs]
    if config.dataset and data.source is None:
        note(f"With no --data, this run uses the synthetic demo of the {config.backbone.name} backbone.")
    main = config.dataset.load() if config.dataset else config.tables.get("source", data.source)
    sources = {
        TRAIN: main,
        DEV: config.tables.get("dev", data.dev),
        TEST: config.tables.get("test", data.test),
    }
    if data.score and data.dev:  # The train rows are not used, and need no score.
        del sources[TRAIN]
    tables = {split: read_table(source, wanted) for split, source in sources.items() if source is not None}
    _refuse_one_source({split: sources[split] for split in tables})
    return tables


def _given_splits(tables: Mapping[int, Table], data: DataSettings) -> tuple[np.ndarray, bool]:
    """Each row's split by its file, and whether the main file's column `split` has refined that."""
    given, main = np.repeat(list(tables), [len(table) for table in tables.values()]), tables.get(TRAIN)
    if (
        main is None
        or "split" not in main
        or main.find("split") in (*data.ignore, *data.inputs, *_roles(data))
    ):
        return given, False
    given[: len(main)] = marks = read_splits(main)
    for split in (DEV, TEST):
        if split in tables and (marks == split).any():
            raise FairError(
                f"Both --{SPLITS[split]} and the column 'split' give {SPLITS[split]} rows. Drop one, "
                "or pass --ignore split to train on every row of --data."
            )
    return given, True


def _refuse_one_source(sources: Mapping[int, object]) -> None:
    for (first, one), (second, other) in combinations(sources.items(), 2):
        paths = [Path(each).expanduser() for each in (one, other) if isinstance(each, str | os.PathLike)]
        if one is other or (len(paths) == 2 and paths[0].samefile(paths[1])):
            raise FairError(
                f"The {SPLITS[first]} and {SPLITS[second]} rows are both "
                f"{paths[0] if paths else 'one table'}, so the figures would flatter the model. "
                f"Leave out --{SPLITS[second]} to have its rows drawn."
            )


def _roles(data: DataSettings) -> list[str]:
    return [name for name in (data.label, *(data.protected or ()), data.unit, data.score) if name is not None]


def _spelled(data: DataSettings, table: Table) -> DataSettings:
    def each(names: Sequence[str] | None) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(table.find, names or ())))

    single = {key: table.find(name) for key in ("label", "unit", "score") if (name := getattr(data, key))}
    several = {key: each(getattr(data, key)) for key in ("protected", "inputs", "ignore")}
    cut = {table.find(name): edges for name, edges in data.cut.items()}
    data = data.model_copy(update=single | several | {"cut": cut})
    if not data.label:
        raise FairError("The label's name is empty. Name the column to predict with --label.")
    if data.label in (*several["protected"], *data.inputs, data.score, data.unit):
        raise FairError(f"The label {data.label!r} is named in a second role. It can only be the label.")
    for name in cut.keys() - {data.label, *several["protected"]}:
        raise FairError(f"--cut names {name!r}, which is neither the label nor protected. Remove that cut.")
    return data


def _kept(table: Table, data: DataSettings, marked_train: np.ndarray) -> np.ndarray:
    """The rows with a label, without those that the model behind `--score` was trained on."""
    assert data.label
    labels = table.categories(data.label, data.cut.get(data.label))
    labels.report(data.label)
    kept = labels.codes >= 0
    if not kept.any():
        raise FairError(f"The label {data.label!r} is empty in every row. Check --label.")
    if not kept.all():
        note(f"{(~kept).sum():,} of {len(kept):,} rows have no label and are left out.")
    if data.score and marked_train.any():
        note(f"The {marked_train.sum():,} rows marked train are not used: a model flatters its own rows.")
        kept &= ~marked_train
        if not kept.any():
            raise FairError("Every row is marked train. Give --score rows that its model did not train on.")
    return np.flatnonzero(kept)


def _categories(table: Table, name: str, data: DataSettings) -> Categories:
    if name not in data.cut:
        refuse_measurement(table, name)
    column = table.categories(name, data.cut.get(name))
    option, what = ("label", "classes") if name == data.label else ("protected", "groups")
    if option == "protected":
        column.report(name)
    if len(column.names) < 2:
        held = f"only {column.names[0]!r}" if column.names else "no values"
        raise FairError(f"Column {name!r} holds {held}, but two {what} or more are needed. Check --{option}.")
    if len(column.names) > max(20, len(table) / 2):
        raise FairError(
            f"Column {name!r} has {len(column.names):,} values in {len(table):,} rows, too many to be "
            f"{what}. Check --{option}."
        )
    if option == "label" and name not in data.cut:
        check_stray_classes(table, name, column)
    return column


def _units(table: Table, name: str, given: np.ndarray) -> np.ndarray:
    named = table.categories(name)
    if (named.codes < 0).any():
        place = table.where(int(named.codes.argmin()))
        raise FairError(f"The unit {name!r} is missing at {place}. Give every row one.")
    units = named.codes.astype(np.int64)
    refuse_shared_units(given, units, named.names, name)
    return units


def _refuse_other_classes(splits: np.ndarray, labels: Categories) -> None:
    """Raise where a split seems to spell the classes in another way than the first split does."""
    first = int(splits.min())
    known, _ = _present(labels, splits == first)
    for split in range(first + 1, len(SPLITS)):
        own, _ = _present(labels, splits == split)
        shared, expected = len(set(own) & set(known)), 2 if len(known) == 2 else 1
        if len(known) > 1 and shared < min(len(own), expected):
            raise FairError(
                f"The {SPLITS[first]} rows have the classes {listing(known, 10)}, but the {SPLITS[split]} "
                f"rows have {listing(own, 10)}. Spell the classes alike in both."
            )


def _check_splits(
    splits: np.ndarray, wanted: Sequence[int], labels: Categories, groups: Categories, data: DataSettings
) -> None:
    for split in wanted:
        rows, name = splits == split, SPLITS[split]
        classes, lacking = _present(labels, rows)
        if len(classes) < FEWEST_CLASSES[split]:
            held = f"only the class {classes[0]!r}" if classes else "no rows"
            cure = f"more values of {data.unit!r}" if data.unit else "more rows of each class"
            raise FairError(f"The {name} split has {held}. Give {cure}, or other splits.")
        if lacking:
            effect = "The model never predicts it" if split == TRAIN else f"The {name} figures leave it out"
            note(f"The {name} split has no row of the class {listing(map(repr, lacking), 5)}. {effect}.")
        present, lacking = _present(groups, rows)
        if lacking:
            effects = (
                "No method can compare groups in training",
                "Selection goes by performance",
                "Fairness is undefined",
            )
            effect = f" {effects[split]}." if len(present) < 2 else ""
            note(f"The {name} split has no row of the group {listing(map(repr, lacking), 5)}.{effect}")


def _present(column: Categories, rows: np.ndarray) -> tuple[list[str], list[str]]:
    """The names that occur in `rows`, and those that do not."""
    occurs = np.bincount(column.codes[rows] + 1, minlength=len(column.names) + 1)[1:] > 0
    names = np.array(column.names, object)
    return names[occurs].tolist(), names[~occurs].tolist()


def _inputs(table: Table, data: DataSettings, columns: list[str]) -> list[str]:
    if data.inputs:
        inputs = [name for name in data.inputs if name not in data.ignore]
    else:
        taken = {*_roles(data), *data.ignore, *([table.find("split")] if "split" in table else [])}
        inputs = [name for name in columns if name not in taken]
    if not inputs and data.score is None:
        raise FairError(
            "No column is left as an input. Give the model something to read, or name it with --input."
        )
    return inputs
