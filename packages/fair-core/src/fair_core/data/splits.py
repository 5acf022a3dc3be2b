"""Which rows are train, dev and test, and stratified folds that keep a unit's rows together."""

import numpy as np

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables import Table

TRAIN, DEV, TEST = range(3)
SPLITS = ("train", "dev", "test")
FEWEST_CLASSES = {TRAIN: 2, DEV: 2, TEST: 1}
_DRAWS = 20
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
    splits, units = given.copy(), None if units is None else units[pool]
    splits[pool] = _hold_out(labels[pool], groups[pool], units, lacking, 5, seed)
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
    return np.maximum(_hold_out(labels, groups, units, [TEST], 2, seed), DEV)


def _hold_out(
    labels: np.ndarray, groups: np.ndarray, units: np.ndarray | None, held: list[int], k: int, seed: int
) -> np.ndarray:
    """Each row's split: one of `k` folds for each split of `held`, and TRAIN for the rest.

    Train gets every class and group, unless the units are too few for that in each of several draws.
    """
    rng, draws = np.random.default_rng(seed), []
    for _ in range(1 if units is None else _DRAWS):
        folds = draw_folds(labels, groups, units, k, rng)
        # A class of under `k` rows or units is not in every fold. Those that have it are held out first.
        order = sorted([*range(1, k), 0], key=lambda fold: -len(_found(labels[folds == fold])))
        split_of_fold = np.full(k, TRAIN)
        split_of_fold[order[: len(held)]] = held
        draws.append(split_of_fold[folds])
        # Ties between units go to the lowest number, so the numbers are drawn too.
        numbers = rng.permutation(len(labels)) if units is None else rng.permutation(units.max() + 1)[units]
        if (mended := _mended(draws[-1], labels, groups, numbers, held)) is not None:
            return mended
    return draws[0]


def _mended(
    drawn: np.ndarray, labels: np.ndarray, groups: np.ndarray, units: np.ndarray, held: list[int]
) -> np.ndarray | None:
    """`drawn`, with units moved until train has every class and group, and each of `held` enough classes.

    None if train cannot spare the units for that.
    """
    splits = drawn.copy()
    for codes in (groups, labels):
        lacking = (codes >= 0) & ~np.isin(codes, _found(codes[splits == TRAIN]))
        splits[np.isin(units, _few_holders(*_pairs(units, codes, lacking)))] = TRAIN
    for split in held:
        while len(classes := _found(labels[splits == split])) < FEWEST_CLASSES[split]:
            train = splits == TRAIN
            spare = train & ~np.isin(labels, classes)
            for codes in (groups, labels):
                holders, values = _pairs(units, codes, train & (codes >= 0))
                spare &= ~np.isin(units, holders[np.bincount(values)[values] == 1])
            if not spare.any():
                return None
            splits[units == units[spare].min()] = split
    return splits


def _found(codes: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(codes[codes >= 0]))


def _pairs(units: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The distinct pairs of a unit and a code among `rows`: (2, pairs)."""
    return np.unique([units[rows], codes[rows]], axis=1)


def _few_holders(units: np.ndarray, codes: np.ndarray) -> list[int]:
    """Of some pairs, few units that have all the codes between them. The one with the most comes first."""
    chosen = []
    while len(units):
        distinct, counts = np.unique(units, return_counts=True)
        chosen.append(distinct[counts.argmax()])
        left = ~np.isin(codes, codes[units == chosen[-1]])
        units, codes = units[left], codes[left]
    return chosen


def refuse_shared_units(splits: np.ndarray, units: np.ndarray, names: tuple[str, ...], column: str) -> None:
    pairs = np.unique(units * 3 + splits) // 3
    shared = np.unique(pairs[1:][pairs[1:] == pairs[:-1]])
    if len(shared):
        raise FairError(
            f"The given splits share {len(shared):,} values of {column!r}, such as "
            f"{listing(names[unit] for unit in shared[:3])}. Put each one's rows in one split, or have the "
            "splits drawn: give one file, with --ignore split."
        )
