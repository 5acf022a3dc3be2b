"""An audit on a terminal. The findings come last, where they are in sight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from fair_analysis.auditing.sheets import Cell, Sheet, introduction, legend, sheets_of
from fair_analysis.formats import visible

if TYPE_CHECKING:
    from fair_analysis.auditing.result import Audit

_WRAPPED = 18  # The width at which a tight table wraps a name.
_COLOURS = {"flagged": "bold red", "difference": "bold yellow", "left out": "bold yellow"}


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def _heading(text: str) -> Group:
    return Group("", Rule(_text(text, "bold"), align="left"))


def render(audit: Audit, console: Console) -> Iterator[RenderableType]:
    yield _text(introduction(audit.scope))
    for attribute in audit.attributes.values():
        yield _heading(f"By {attribute.name}")
        for sheet in sheets_of(attribute, audit.scope):
            figures = range(sheet.left, len(sheet.header))
            yield Group("", _text(sheet.title, "bold"), *_tables(console, sheet, figures))
    yield Group("", *(_text(line, "dim") for line in legend(audit.scope)))
    for name in audit.attributes:
        yield _heading(f"Findings by {name}")
        for finding in audit.findings_by(name):
            yield _text(f"{finding.headline}.", _COLOURS.get(finding.kind, "bold"))
            yield Padding(_text(finding.text), (0, 0, 0, 2), expand=False)


def _figure(cell: Cell, stacked: bool) -> Text:
    interval = f"\n{cell.interval}" if stacked else f" ({cell.interval})"
    return Text.assemble(
        _text(cell.text, "red" if cell.alert else ""), (interval if cell.interval else "", "dim")
    )


def _tables(console: Console, sheet: Sheet, figures: range) -> Iterator[Table]:
    """The roomiest layout of the `figures` columns that fits. If none does, they are split in two."""
    unbounded = console.options.update_width(10_000)
    for stacked, tight in ((False, False), (True, False), (True, True)):
        table = _table(sheet, [*range(sheet.left), *figures], stacked, tight)
        if console.measure(table, options=unbounded).maximum <= console.width:
            break
    else:
        if len(figures) > 1:
            half = (len(figures) + 1) // 2
            yield from _tables(console, sheet, figures[:half])
            yield from _tables(console, sheet, figures[half:])
            return
    yield table


def _table(sheet: Sheet, columns: list[int], stacked: bool, tight: bool) -> Table:
    """`stacked` puts intervals below their figures. `tight` also wraps names and headings."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 0 if tight else 1), pad_edge=False)
    rows = [[_figure(row[position], stacked) for position in columns] for row in sheet.rows]
    for position, cells in zip(columns, zip(*rows, strict=True), strict=True):
        header, is_name = _text(sheet.header[position]), position < sheet.left
        most = None
        if tight and is_name:
            most = _WRAPPED
        elif tight:
            words = (min(cell_len(word), _WRAPPED) for word in header.plain.split())
            lines = (cell_len(line) for cell in cells for line in cell.plain.split("\n"))
            most = max(0, *words, *lines)
        table.add_column(header, justify="left" if is_name else "right", overflow="fold", max_width=most)
    for row in rows:
        table.add_row(*row)
    return table
