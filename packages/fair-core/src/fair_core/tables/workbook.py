"""The reader of xlsx workbooks."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from fair_core.errors import FairError
from fair_core.messages import note
from fair_core.tables.columns import column_of
from fair_core.tables.header import HEADER_ROWS, count_wanted, find_header, name_columns
from fair_core.tables.part import Origin, Part

MAX_SHEET_CELLS = 100_000_000


def _check_sheets(path: Path) -> None:
    """A sheet is loaded as a full grid, so one far-off cell could ask for all memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            width = height = 0
            with archive.open(member) as file:
                while block := file.read(1 << 22):
                    letters = set(re.findall(rb"""\sr=["']([A-Za-z]{1,7})\d""", block))
                    digits = set(re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,10})""", block))
                    width = max([width, *map(_column_number, letters)])
                    height = max([height, *map(int, digits)])
                    if max(width * height, member.file_size // 50) > MAX_SHEET_CELLS:
                        raise FairError(
                            f"A sheet of {path.name} spans over {MAX_SHEET_CELLS:,} cells. Save it as CSV."
                        )


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def read_workbook(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    from python_calamine import CalamineWorkbook

    _check_sheets(path)
    with CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names}
    tops = {
        name: [[str(_cell(cell, "")) for cell in row] for row in sheet.to_python(False, nrows=HEADER_ROWS)]
        for name, sheet in sheets.items()
        if sheet.height
    }
    if not tops:
        return
    name = max(tops, key=lambda name: max((count_wanted(row, wanted) for row in tops[name]), default=0))
    if len(tops) > 1:
        note(f"{origin.name} has several sheets. Read {name!r}.")
    header = find_header(tops[name], wanted, origin.name)
    origin.header = name_columns(tops[name][header], f"row {header + 1} of {origin.name}")
    grid = sheets[name].to_python(False)
    for (top, left), (bottom, _) in sheets[name].merged_cell_ranges or ():
        if top > header and left < len(origin.header):  # A cell merged down several rows belongs to each.
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    numbered = islice(enumerate(grid, 1), header + 1, None)
    rows = {number: row for number, row in numbered if any(str(cell).strip() for cell in row)}
    columns = (column_of([_cell(cell, None) for cell in cells]) for cells in zip_longest(*rows.values()))
    yield Part(origin, dict(zip(origin.header, columns, strict=False)), np.fromiter(rows, np.int64))


def _cell(value: object, blank: object) -> object:
    """A sheet keeps whole numbers as floats, and an empty cell as empty text."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return blank if value == "" else value
