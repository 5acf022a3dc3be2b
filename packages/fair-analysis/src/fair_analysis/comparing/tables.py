"""The table of a comparison: its cells, and their layout on a terminal and in Markdown."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text

from fair_analysis.comparing.selecting import Setting
from fair_analysis.comparing.wording import caption, percent, short, verdict
from fair_analysis.formats import markdown_table, markdown_text, visible
from fair_core.cli import text_table

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison

HEADER = ("Method", "Setting", "Seeds", "Performance ↑", "Fairness ↑", "DTO ↓", "Area ↑")


def spread(setting: Setting, name: str) -> str:
    deviation = setting.test[f"{name}_std"]
    return percent(setting.test[name]) + ("" if math.isnan(deviation) else f" ± {percent(deviation)}")


def cells(comparison: Comparison) -> list[list[str]]:
    areas = {curve.method: curve.area for curve in comparison.selection.curves}
    return [
        [
            s.label.method,
            short(s.label.setting),
            str(len(s.models)),
            spread(s, "performance"),
            spread(s, "fairness"),
            percent(s.test["dto"]),
            percent(areas[s.label.method]),
        ]
        for s in comparison.selection.rows
    ]


def terminal(comparison: Comparison, width: int) -> Iterator[RenderableType]:
    """Where `width` would break a setting in the middle of a number, the settings go below the table."""
    rows = [list(map(visible, row)) for row in cells(comparison)]
    below: list[str] = []
    widths = [max(map(cell_len, column)) for column in zip(HEADER, *rows, strict=True)]
    longest = max((cell_len(word) for row in rows for word in row[1].split()), default=0)
    if sum(widths) - widths[1] + longest + 2 * len(HEADER) > width:
        for row in filter(lambda row: row[1], rows):
            below.append(f" [{len(below) + 1}] {row[1]}")
            row[1] = f"[{len(below)}]"
    table = text_table("", HEADER, rows, left=2)
    table.title, table.pad_edge, table.collapse_padding = None, False, True
    for column in table.columns[2:]:
        column.no_wrap = True
    table.columns[0].no_wrap = not below
    yield Text(visible(caption(comparison)), "dim")
    yield table
    if below:
        yield Text("\n".join([*below, ""]))


def to_markdown(comparison: Comparison) -> str:
    table = markdown_table(HEADER, cells(comparison), left=2).rstrip()
    above, *below = map(markdown_text, (caption(comparison), *verdict(comparison), *comparison.notes))
    return "\n\n".join([above, table, *below]) + "\n"
