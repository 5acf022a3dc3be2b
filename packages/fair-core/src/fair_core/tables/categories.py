"""Labels and groups as codes into a sorted list of names."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

from fair_core.errors import FairError, listing, suggest
from fair_core.messages import note
from fair_core.tables.columns import count, recode
from fair_core.tables.spelling import key, number_name

_NEGATIVE_OF = {
    key(yes): {key(no) for no in nos} for yes, nos in [(1, (0, -1)), ("true", ["false"]), ("yes", ["no"])]
}
_PAIRS = (("0", "1"), ("False", "True"), ("no", "yes"), ("n", "y"))
_TRUTHS = {key(word): (pair, truth) for pair in _PAIRS for truth, word in enumerate(pair)}


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of categories. `names[codes[row]]` is a row's category, and code -1 is a missing one."""

    codes: np.ndarray
    names: tuple[str, ...]
    merged: tuple[tuple[str, ...], ...] = ()  # Each set of spellings that became one name.
    markers: tuple[tuple[str, int], ...] = ()  # Each text that was read as missing, with its count.

    def report(self, column: str) -> None:
        """Tell the user which spellings were merged, and which were read as missing."""
        if self.merged:
            sets = (" = ".join(map(repr, spellings[:8])) for spellings in self.merged)
            note(f"Column {column!r}: merged the spellings {listing(sets, 10)}.")
        if self.markers:
            counts = (f"{text!r} ({n:,} {'cell' if n == 1 else 'cells'})" for text, n in self.markers)
            note(f"Column {column!r}: read {listing(counts, 10)} as missing.")

    def match(self, names: Sequence[str]) -> np.ndarray:
        """Each row's position in `names`: -1 if it is missing, -2 if it is not among them."""
        return recode(self.codes, _places(self.names, names)).astype(np.int64)

    def spelled_as(self, known: Sequence[str]) -> "Categories":
        """The same rows, with each name that matches one of `known` replaced by it."""
        places = _places(self.names, known)
        spelled = [name if at < 0 else known[at] for name, at in zip(self.names, places, strict=True)]
        lookup, names = pd.factorize(np.array(spelled, object))
        return Categories(recode(self.codes, lookup), tuple(names))

    def index(self, value: object) -> int:
        """The code of `value`, however it is spelled."""
        return _position(self.names, value, "The values")


def _places(values: Sequence[object], names: Sequence[str]) -> list[int]:
    """Each value's position in `names`, or -2. Where both hold only truth values, 1 is true and yes."""
    sought, positions = list(map(key, values)), {key(name): place for place, name in enumerate(names)}
    if _TRUTHS.keys() >= {*sought, *positions}:
        by_truth = {_TRUTHS[shared][1]: place for shared, place in positions.items()}
        return [positions.get(shared, by_truth.get(_TRUTHS[shared][1], -2)) for shared in sought]
    return [positions.get(shared, -2) for shared in sought]


def in_one_pair(meanings: list[str | None], several_files: bool) -> list[str | None]:
    """Truth values of several pairs, such as 0/1 and False/True, all spelled in the first of those pairs.

    Within one file each pair must be whole: a lone `no` among 0 and 1 could be a category of its own.
    """
    spelled: dict[object, str] = {}
    for meaning in filter(None, meanings):
        if key(meaning) not in _TRUTHS:
            return meanings
        spelled.setdefault(key(meaning), meaning)
    pairs = list(dict.fromkeys(_TRUTHS[key(meaning)][0] for meaning in spelled.values()))
    if len(pairs) < 2 or not (several_files or len(spelled) == 2 * len(pairs)):
        return meanings
    words = [spelled.get(key(word), word) for word in pairs[0]]
    return [meaning and words[_TRUTHS[key(meaning)][1]] for meaning in meanings]


def _position(names: Sequence[str], value: object, what: str) -> int:
    for spelling in (value, str(value).replace(",", ".")):
        if (place := _places([spelling], names)[0]) >= 0:
            return place
    raise FairError(f"No row has the value {str(value)!r}. {suggest(str(value), names, what)}")


def group_spellings(codes: np.ndarray, spellings: list[str | None], meanings: list[str | None]) -> Categories:
    """Merge the spellings whose meanings share a key. A name is the commonest of its spellings."""
    keys = [None if meaning is None else key(meaning) for meaning in meanings]
    members = defaultdict(list)
    markers: Counter[str] = Counter()
    counts = count(codes, len(keys))
    for position, (shared, spelling) in enumerate(zip(keys, spellings, strict=True)):
        if shared is not None:
            members[shared].append(position)
        elif spelling and spelling.strip():
            markers[spelling.strip()] += counts[position]
    names, merged, lookup = [], [], [-1] * len(keys)
    for code, shared in enumerate(sorted(members)):
        uses: dict[str, int] = {}
        for position in members[shared]:
            lookup[position] = code
            name = " ".join(str(meanings[position]).split())
            uses[name] = uses.get(name, 0) + counts[position]
        commonest = max(sorted(uses), key=uses.__getitem__)
        names.append(number_name(shared[1]) if isinstance(shared[1], Decimal) else commonest)
        if len(seen := {str(spellings[position]) for position in members[shared]}) > 1:
            merged.append(tuple(sorted(seen)))
    return Categories(recode(codes, lookup), tuple(names), tuple(merged), tuple(sorted(markers.items())))


def bins(numbers: np.ndarray, edges: Sequence[float]) -> Categories:
    """The left-closed bins that `edges` make, leaving out those that hold no row."""
    if not len(edges) or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise FairError(
            f"Cannot cut at {listing(edges) or 'nothing'}. Give rising numbers, such as 25,40,60."
        )
    texts = [number_name(edge) for edge in edges]
    names = [f"<{texts[0]}", *(f"{low}–{high}" for low, high in pairwise(texts)), f"≥{texts[-1]}"]
    codes = np.searchsorted(np.asarray(edges, numbers.dtype), numbers, side="right")
    codes[np.isnan(numbers)] = -1
    used = np.array(count(codes, len(names))) > 0
    return Categories(recode(codes, used.cumsum() - 1), tuple(names[code] for code in np.flatnonzero(used)))


def intersect(parts: Sequence[Categories]) -> Categories:
    """The combinations that occur, named `Female × Black`. A row that lacks any part is missing."""
    whole = parts[0]
    for part in parts[1:]:
        known = (whole.codes >= 0) & (part.codes >= 0)
        width = len(part.names)
        pairs = whole.codes[known].astype(np.min_scalar_type(-1 - len(whole.names) * width - width))
        found, occurring = pd.factorize(pairs * width + part.codes[known], sort=True)
        codes = np.full(len(known), -1, np.int32)
        codes[known] = found
        names = (f"{whole.names[pair // width]} × {part.names[pair % width]}" for pair in occurring.tolist())
        whole = Categories(codes, tuple(names))
        if len(set(whole.names)) < len(whole.names):
            raise FairError(
                "Two combinations of groups would share a name. Remove ' × ' from the groups' names."
            )
    return whole


def positive_class(names: Sequence[str], given: object | None = None) -> int | None:
    """The position of the class `given`, or else of 1, true or yes where the only other is its opposite."""
    if given is not None:
        return _position(names, given, "The classes")
    keys = [key(name) for name in names]
    for position, shared in enumerate(keys):
        if shared in _NEGATIVE_OF and len(keys) <= 2 and set(keys) - {shared} <= _NEGATIVE_OF[shared]:
            return position
    return None
