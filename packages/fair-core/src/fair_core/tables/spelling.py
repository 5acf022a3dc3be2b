"""What a cell's text means: a missing value, a number in some notation, a date, or a name."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Mark = Literal[".", ","] | None  # A column's decimal mark, where it is known.

MISSING = ["", "?", "n/a", "#n/a", "<na>", "nan", "null"]
# These can name a group (North America, no religion), so they are missing only among numbers.
NO_NUMBER = [
    "na",
    "n.a.",
    "none",
    "missing",
    "unknown",
    "-",
    "--",
    "–",
    "—",
    ".",
    "..",
    r"\n",
    "#div/0!",
    "#null!",
]

_EXPONENT = r"(?:[eE][+-]?[0-9]{1,4})?"
_PLAIN = rf"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
_LEAD = r"[+-]?[1-9][0-9]{0,2}"
_SPACE = " \u00a0\u202f'\u2019"
_POINT = rf"{_PLAIN}|[+-]?(?i:inf|infinity)|{_LEAD}(?:[,{_SPACE}][0-9]{{3}})+(?:\.[0-9]*)?"
_COMMA = rf"[+-]?[0-9]*,[0-9]+{_EXPONENT}|{_LEAD}(?:[.{_SPACE}][0-9]{{3}})+(?:,[0-9]*)?"
_CODE = r"[+-]?0[0-9].*"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?i:[ap]m)? ?(?:Z|UTC|[+-]\d\d:?\d*)?"
_DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d|\d{{4}})|(?:19|20)\d\d-(?:0\d|1[0-2])"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[T ,]+{_TIME})?|{_TIME}"
)
_NARROW = {0xFEFF: None} | {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_NUMBER_NAME = re.compile(rf"(?!{_CODE}){_PLAIN}")


def fold(text: str) -> str:
    """`text` without its case, its surplus spaces and its full-width forms."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_NARROW).casefold().split())


def as_words(name: str) -> str:
    """A column's name in lower case, with `customerId` as `customer id`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def key(value: object) -> tuple[int, Decimal | str]:
    """What two spellings of one category share. Keys sort numbers first, by value."""
    text = fold(str(value))
    text = text.removesuffix(".") or text  # The last cell of a line often ends in a full stop.
    return (0, Decimal(text)) if _NUMBER_NAME.fullmatch(text) else (1, text)


def number_name(number: Decimal | float) -> str:
    """The shortest exact spelling: 1 for 1.0."""
    exact = Decimal(str(number))
    exact = exact.normalize(Context(prec=len(exact.as_tuple().digits))) if exact else Decimal(0)
    return format(exact, "f" if abs(exact.adjusted()) < 30 else "e")


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def _among(texts: pa.Array, words: list[str]) -> np.ndarray:
    return matches(texts, f"(?i:{'|'.join(map(re.escape, words))})")


@dataclass(frozen=True)
class Spellings:
    """A column's distinct texts, each sorted into what it could be."""

    texts: pa.Array  # Trimmed.
    missing: np.ndarray
    no_number: np.ndarray  # Missing, were it in a column of numbers.
    point: np.ndarray  # A number, if the decimal mark is a point.
    comma: np.ndarray  # A number that reads otherwise, or only, if the decimal mark is a comma.

    @classmethod
    def of(cls, values: pa.Array) -> "Spellings":
        texts = pc.utf8_trim_whitespace(values.fill_null(""))
        signed = pc.replace_substring(texts, "−", "-")
        missing = _among(texts, MISSING)
        point, comma = matches(signed, _POINT), matches(signed, _COMMA) & ~matches(signed, r"[^.,]*")
        return cls(texts, missing, missing | _among(texts, NO_NUMBER), point, comma)

    @property
    def number(self) -> np.ndarray:
        return self.point | self.comma

    @property
    def word(self) -> np.ndarray:
        """Which texts are neither missing, numbers nor truth values. `none` and its kin are words."""
        return ~(self.missing | self.number | _among(self.texts, ["true", "false", "yes", "no", "y", "n"]))

    def are_numbers(self) -> bool:
        return bool(self.number.any() and (self.number | self.no_number).all())

    def are_truths(self) -> bool:
        truth = _among(self.texts, ["true", "false"])
        return bool(truth.any() and (truth | self.no_number).all())

    def are_dates(self) -> bool:
        return bool((matches(self.texts, _DATE) | self.no_number).all() and not self.no_number.all())

    @property
    def codes(self) -> np.ndarray:
        """Which texts have leading zeros."""
        return matches(self.texts, _CODE)

    def marks(self) -> set[Mark]:
        """The decimal marks that cells with only one reading show."""
        shown: dict[Mark, np.ndarray] = {
            ".": self.point & ~self.comma & matches(self.texts, ".*[.,].*"),
            ",": self.comma & ~self.point,
        }
        return {mark for mark, cells in shown.items() if cells.any()}

    def plain(self, decimal_mark: Callable[[str], Mark]) -> pa.Array:
        """Each number in plain notation, and null for the rest.

        1,234 and 1.234 have two readings: `decimal_mark(cell)` settles them, or leaves them null.
        """
        point, comma, both = self.point.copy(), self.comma.copy(), self.point & self.comma
        for separator in ",." if both.any() else "":
            open_ = both & matches(self.texts, f".*[{separator}].*")
            if open_.any():
                mark = decimal_mark(self.texts[int(open_.argmax())].as_py())
                mark = mark if self.marks() <= {mark} else None  # These cells belie the file's first rows.
                point[open_], comma[open_] = mark == ".", mark == ","
        bare = pc.replace_substring_regex(pc.replace_substring(self.texts, "−", "-"), f"^\\+|[{_SPACE}]", "")
        plain = pc.if_else(point, pc.replace_substring(bare, ",", ""), None)
        if comma.any():
            plain = pc.if_else(
                comma, pc.replace_substring(pc.replace_substring(bare, ".", ""), ",", "."), plain
            )
        return plain
