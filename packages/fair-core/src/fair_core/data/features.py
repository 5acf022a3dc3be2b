"""How one column of a table becomes some columns of a vector. Each kind is fitted on train rows alone."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from fair_core.errors import FairError
from fair_core.tables import Categories, Table
from fair_core.tables.hashing import content, number_content
from fair_core.tables.spelling import fold

_FURTHEST = 100  # Standard deviations. One wild cell must not swamp a row's other inputs.


class _Feature(BaseModel, frozen=True, extra="forbid", defer_build=True):
    name: str

    def tally(self, table: Table) -> dict[str, int]:
        """Rows that are unlike any that training saw, counted by a phrase."""
        return {}

    def _gaps(self, missing: np.ndarray) -> dict[str, int]:
        return {f"have no value of {self.name!r}, which every train row had": int(missing.sum())}


def finite_numbers(table: Table, name: str) -> np.ndarray:
    numbers = table.numbers(name)
    if (wild := np.abs(numbers) > 1e150).any():
        raise FairError(
            f"Column {name!r} is {numbers[wild.argmax()]:g} at {table.where(int(wild.argmax()))}. "
            "Write a finite number of everyday size, or leave the cell empty."
        )
    return numbers


class Number(_Feature):
    """Standardised. A missing cell is the mean, and is flagged in a second column if train had any."""

    kind: Literal["number"] = "number"
    mean: float
    scale: float
    flags: bool
    plausible: tuple[float, float] | None = None  # Train's range, widened each way by its own length.

    @classmethod
    def fit(cls, name: str, numbers: np.ndarray) -> Self:
        known = numbers[~np.isnan(numbers)]
        scale = known.std() if np.ptp(known) else 1.0
        plausible = (known.min() - np.ptp(known), known.max() + np.ptp(known))
        flags = len(known) < len(numbers)
        return cls(name=name, mean=known.mean(), scale=scale or 1.0, flags=flags, plausible=plausible)

    def tally(self, table: Table) -> dict[str, int]:
        numbers, (low, high) = table.numbers(self.name), self.plausible or (-np.inf, np.inf)
        far = int(((numbers < low) | (numbers > high)).sum())
        found = {f"have a value of {self.name!r} far outside the range that training saw": far}
        return found if self.flags else found | self._gaps(np.isnan(numbers))

    @property
    def width(self) -> int:
        return 1 + self.flags

    def content(self, table: Table) -> Iterator[Any]:
        return number_content(table.numbers(self.name))

    def write(self, table: Table, out: np.ndarray) -> None:
        scaled = ((finite_numbers(table, self.name) - self.mean) / self.scale).clip(-_FURTHEST, _FURTHEST)
        out[:, 0] = np.nan_to_num(scaled)
        if self.flags:
            out[:, 1] = np.isnan(scaled)


class Category(_Feature):
    """One column a value. Rare and unseen values share one, and so do missing cells, if train had such."""

    kind: Literal["category"] = "category"
    values: tuple[str, ...]
    missing: bool
    rare: bool

    @classmethod
    def fit(cls, name: str, column: Categories, train: np.ndarray, least: int, most: int) -> Self:
        counts = np.bincount(column.codes[train] + 1, minlength=len(column.names) + 1)
        seen = np.count_nonzero(counts[1:])
        common = np.argsort(-counts[1:], kind="stable")[:most]
        common = np.sort(common[counts[1:][common] >= (least if seen > 16 else 1)])
        values = tuple(column.names[code] for code in common)
        return cls(name=name, values=values, missing=counts[0] > 0, rare=len(values) < seen)

    @property
    def width(self) -> int:
        return len(self.values) + self.missing + self.rare

    def content(self, table: Table) -> Iterator[Any]:
        column = table.categories(self.name)
        yield ascii([fold(name) for name in column.names]).encode()
        yield column.codes.astype("<i4")

    def codes(self, table: Table) -> np.ndarray:
        return table.categories(self.name, known=self.values).match(self.values)

    def tally(self, table: Table) -> dict[str, int]:
        codes, often = self.codes(table), "seldom or never" if self.rare else "never"
        found = {f"have a value of {self.name!r} that training {often} saw": int((codes == -2).sum())}
        return found if self.missing else found | self._gaps(codes == -1)

    def write(self, table: Table, out: np.ndarray) -> None:
        rare = self.width - 1 if self.rare else -1
        missing = len(self.values) if self.missing else -1
        places = np.array([*range(len(self.values)), rare, missing])[self.codes(table)]  # Codes -2 and -1.
        rows = np.flatnonzero(places >= 0)
        out[rows, places[rows]] = 1


class Vector(_Feature):
    """An array a row, flattened. It passes through, unless it has `means` and `scales`."""

    kind: Literal["vector"] = "vector"
    width: int
    means: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    @classmethod
    def fit(cls, name: str, sample: np.ndarray, scale: bool | None) -> Self:
        """By default only vectors with entries far beyond 1, which would saturate the head, are scaled."""
        means, spreads = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
        if not (scale or (scale is None and (np.abs(means) + spreads).max() > 16)):
            return cls(name=name, width=sample.shape[1])
        scales = np.where(spreads > 0, spreads, 1)
        return cls(name=name, width=sample.shape[1], means=means.tolist(), scales=scales.tolist())

    def content(self, table: Table) -> Iterator[Any]:
        return content(read_vectors(table, self.name))

    def read(self, table: Table) -> np.ndarray:
        vectors = read_vectors(table, self.name)
        if vectors.shape[1] != self.width:
            raise FairError(
                f"Column {self.name!r} has {vectors.shape[1]:,} numbers a row, but the train rows had "
                f"{self.width:,}. Give vectors from the same source."
            )
        if self.means:
            vectors = vectors - np.array(self.means, np.float32)
            vectors /= np.array(self.scales, np.float32)
            vectors.clip(-_FURTHEST, _FURTHEST, out=vectors)
        return vectors

    def write(self, table: Table, out: np.ndarray) -> None:
        out[:] = self.read(table)


def read_vectors(table: Table, name: str) -> np.ndarray:
    cells = table[name]
    if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "biuf":
        raise FairError(
            f"Column {name!r} must hold a vector of one length in every row. Check for empty cells."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        vectors = np.require(cells.reshape(len(cells), -1), np.float32, ["C", "W"])
        finite = np.isfinite(vectors @ np.ones(vectors.shape[1], np.float32))
    if not finite.all():
        raise FairError(
            f"The vector in column {name!r} has a missing or infinite entry at "
            f"{table.where(int(finite.argmin()))}. Repair or remove such rows."
        )
    return vectors


Feature = Annotated[Number | Category | Vector, Field(discriminator="kind")]
