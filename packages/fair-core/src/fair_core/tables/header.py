"""Which row names the columns, and what the columns are then called."""

from collections.abc import Sequence

from fair_core.errors import FairError
from fair_core.messages import note
from fair_core.tables.spelling import fold

HEADER_ROWS = 100  # The header is looked for among this many rows.
MAX_COLUMNS = 100_000


def count_wanted(row: Sequence[str], wanted: Sequence[str]) -> int:
    return len({fold(name) for name in wanted} & set(map(fold, row)) - {""})


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str], source: str) -> int:
    """The position of the row with most `wanted` names, or else of the first that is too wide for a title."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise FairError(f"{source} is empty. It needs a row of column names, then the data.")
    usual = sorted(filter(None, filled))[sum(map(bool, filled)) // 2]
    # A saved index has no name, so a blank first cell counts.
    wide = [
        count > 0 and count + (not row[0].strip() and usual == 2 == len(row)) > usual / 2
        for row, count in zip(rows, filled, strict=True)
    ]
    hits = [count_wanted(row, wanted) for row in rows]
    header = max(range(len(rows)), key=lambda row: (hits[row], wide[row], -row))
    if hits[header] == 1 and max(filled[:header], default=0) >= max(filled[header], usual):
        header = wide.index(True)  # The one name is a value in the data.
    if titles := sum(map(bool, filled[:header])):
        note(f"{source}: skipped {titles} title {'row' if titles == 1 else 'rows'} above the column names.")
    return header


def name_columns(header: Sequence[str], place: str) -> dict[str, str]:
    """Each column's name, with the header cell that it came from."""
    if len(header) > MAX_COLUMNS:
        raise FairError(
            f"{place} has over {MAX_COLUMNS:,} columns. Store vectors as one column, in npz or Parquet."
        )
    positions: dict[str, int] = {}
    for position, cell in enumerate(header):
        name = cell.replace("\ufeff", "").strip() or f"Unnamed: {position}"
        name.encode()  # Raises for half of an emoji, which no output could hold.
        while not cell.strip() and name in header:
            name += ".1"
        if positions.setdefault(name, position) != position:
            raise FairError(
                f"Columns {positions[name] + 1} and {position + 1} in {place} are both called {name!r}. "
                "Rename one."
            )
    return {name: header[position] for name, position in positions.items()}
