"""Which rows are train, dev and test, and stratified folds that keep a unit's rows together."""

import numpy as np

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables import Table

TRAIN, DEV, TEST = range(3)
SPLITS = ("train", "dev", "test")
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("dev", "val", "valid", "validation"), DEV),
    **dict.fromkeys(("test", "testing"), TEST),
}


def draw_folds(
    labels: np.ndarray, groups: np.ndarray, units: np.ndarray | None, k: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Rows, or units, are lined up by (class, group) and dealt out in turn.

    So every fold gets its share of each class and of each cell, however small the cells are.
    A unit stands with the rarest cell that it holds, beside units of like size.
    """
    cells = (labels + 1) * (groups.max(initial=0) + 2) + groups + 1
    owner = np.arange(len(cells))
    sizes = np.zeros(len(cells))
    if units is not None:
        owner = np.unique(units, return_inverse=True)[1]
        by_rarity = np.lexsort((cells, np.bincount(cells)[cells], owner))
        cells = cells[by_rarity[np.unique(owner[by_rarity], return_index=True)[1]]]
        sizes = np.log2(np.bincount(owner)).round()
    folds = np.empty(len(cells), np.int64)
    folds[np.lexsort((rng.random(len(cells)), -sizes, cells))] = np.arange(len(cells)) % k
    return folds[owner]


def read_splits(table: Table) -> np.ndarray:
    """The `split` column as TRAIN, DEV and TEST."""
    column = table.categories("split")
    found = column.match(list(_SPELLINGS))
    if (found < 0).any():
        row = int((found < 0).argmax())
        cell = repr(column.names[column.codes[row]][:60]) if column.codes[row] >= 0 else "empty"
        raise FairError(
            f"The split is {cell} at {table.where(row)}. Write train, dev or test in every row of the column "
            "'split', or pass --ignore split to have the splits drawn."
        )
    return np.array(list(_SPELLINGS.values()))[found]


def complete_splits(
    given: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    units: np.ndarray | None,
    seed: int,
    wanted: tuple[int, ...] = (DEV, TEST),
) -> np.ndarray:
    """`given`, with a fifth of its train rows drawn for each of the `wanted` splits that it lacks."""
    lacking = [split for split in wanted if not (given == split).any()]
    pool = np.flatnonzero(given == TRAIN)
    if not len(pool):
        raise FairError("No row with a label is in the train split. Mark some as train.")
    if not lacking:
        return given
    if len(lacking) < len(wanted):
        note(f"No {SPLITS[lacking[0]]} rows are given, so a fifth of the train rows were drawn as such.")
    units = None if units is None else units[pool]
    folds = draw_folds(labels[pool], groups[pool], units, 5, np.random.default_rng(seed))
    # A class of under five rows or units is not in every fold. Those that have it are held out first.
    order = sorted(
        [1, 2, 3, 4, 0], key=lambda fold: -np.count_nonzero(np.bincount(labels[pool][folds == fold]))
    )
    splits, fifths = given.copy(), np.full(5, TRAIN)
    fifths[order[: len(lacking)]] = lacking
    splits[pool] = fifths[folds]
    return splits


def split_held_out(
    given: np.ndarray, labels: np.ndarray, groups: np.ndarray, units: np.ndarray | None, seed: int
) -> np.ndarray:
    """DEV or TEST for rows that another model never trained on. One marked split alone is halved."""
    marked = set(np.unique(given).tolist())
    if marked == {TRAIN}:
        return np.maximum(complete_splits(given, labels, groups, units, seed), DEV)
    if len(marked) > 1:
        return np.maximum(given, DEV)
    note(f"Only {SPLITS[given[0]]} rows are held out. Half were drawn for fitting, and half for testing.")
    return DEV + draw_folds(labels, groups, units, 2, np.random.default_rng(seed))


def refuse_shared_units(splits: np.ndarray, units: np.ndarray, names: tuple[str, ...], column: str) -> None:
    pairs = np.unique(units * 3 + splits) // 3
    shared = np.unique(pairs[1:][pairs[1:] == pairs[:-1]])
    if len(shared):
        raise FairError(
            f"The given splits share {len(shared):,} values of {column!r}, such as "
            f"{listing(names[unit] for unit in shared[:3])}. Put each one's rows in one split, or have the "
            "splits drawn: give one file, with --ignore split."
        )
