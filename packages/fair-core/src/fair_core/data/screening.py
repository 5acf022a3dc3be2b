"""Input columns and rows that would spoil a model in silence."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fair_core.data.splits import SPLITS
from fair_core.errors import FairError
from fair_core.messages import note
from fair_core.tables import Table
from fair_core.tables.spelling import as_words

_SAMPLE = 2000
_COMPARED = 256  # Entries of a vector by which rows are told apart.
_ID_NAME = re.compile(r"(^|[^a-z])(id|uuid|guid)($|[^a-z])")


def sample_of(table: Table, rows: np.ndarray) -> tuple[Table, np.ndarray]:
    """A few thousand of `rows`, evenly spaced, and which they are."""
    rows = rows[:: max(1, len(rows) // _SAMPLE)]
    return table.take(rows), rows


def is_identifier(name: str, numbers: np.ndarray) -> bool:
    """Whether whole numbers name rows rather than measure them: by the column's name, or by counting up."""
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) <= 20 or (numbers != numbers.round()).any():
        return False
    distinct = len(np.unique(numbers))
    if _ID_NAME.search(as_words(name)):
        return distinct > max(20, len(numbers) / 50)
    return distinct == len(numbers) and bool(np.ptp(numbers) < 3 * distinct or (np.diff(numbers) > 0).all())


def refuse_label_copy(table: Table, inputs: Sequence[str], labels: np.ndarray, train: np.ndarray) -> None:
    """Raise if one input with few values tells the class of nearly every train row."""
    sample, rows = sample_of(table, train)
    first = table.take(rows[:: max(1, len(rows) // 200)])
    for name in inputs:
        if first.kind(name) in ("array", "object") or len(first.categories(name).names) > 120:
            continue
        suspect = _tells(sample.categories(name).codes, labels[rows])
        if suspect and _tells(table.categories(name).codes[train], labels[train]):
            raise FairError(
                f"Column {name!r} gives the label away: it alone tells the class of the train rows. "
                f"Leave it out with --ignore {name}. If it is a real input, name the inputs with --input."
            )


def _tells(codes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether each value's commonest class is right for 99% of each class, with or without empty cells."""
    if len(codes) < 50 or codes.max() > len(codes) / 10:
        return False
    table = np.zeros((codes.max() + 2, labels.max() + 1))
    np.add.at(table, (codes, labels), 1)
    for counts in (table, table[:-1]) if (codes >= 0).mean() > 0.5 else (table,):
        right = np.bincount(counts.argmax(1), counts.max(1), counts.shape[1])
        if (counts.sum(0) > 0).sum() > 1 and (right >= 0.99 * counts.sum(0)).all():
            return True
    return False


def note_copied_rows(vectors: np.ndarray, labels: np.ndarray, splits: np.ndarray) -> None:
    """Report held-out rows that repeat the first split's far more often than its rows repeat each other.

    That rate is what coincidence gives, so a table of a few coarse columns raises no alarm. Where the
    rows are too fine to coincide, as in a table that was oversampled before it was split, it is taken as 0.
    """
    bits = vectors[:, :_COMPARED].view(f"u{vectors.itemsize}")
    mixers = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
    rows = pd.factorize(np.einsum("ij,j->i", bits, mixers, dtype=np.uint64) + labels.astype(np.uint64))[0]
    first = int(splits.min())
    own = rows[splits == first]
    seen = np.bincount(own, minlength=len(rows))
    by_chance = (seen[own] > 1).mean()
    if by_chance > 0.05 and _are_individual(bits, np.unique(rows, return_index=True)[1][:_SAMPLE]):
        by_chance = 0.0
    for split in range(first + 1, len(SPLITS)):
        copied = seen[rows[splits == split]] > 0
        if copied.sum() < 5:
            continue
        error = np.sqrt(by_chance * (1 - by_chance) * (1 / len(copied) + 2 / len(own)))
        if copied.mean() > by_chance + max(0.05, 4 * error):
            note(
                f"{copied.sum():,} of {len(copied):,} {SPLITS[split]} rows are copies of {SPLITS[first]} "
                f"rows, so the {SPLITS[split]} figures flatter the model. Keep each row in one split."
            )


def _are_individual(bits: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether an entry tells apart nearly all of the `distinct` rows, and adds to what the others tell.

    A score that was computed from coarse columns tells them apart too, but repeats whenever they do.
    """
    sample = bits[distinct]
    values = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
    fine = values > 0.9 * len(sample)
    if len(sample) < 100 or not fine.any() or (values > 10).sum() < 2:
        return False
    return bool(fine.sum() > 1 or len(np.unique(sample[:, ~fine], axis=0)) < len(np.unique(sample, axis=0)))
