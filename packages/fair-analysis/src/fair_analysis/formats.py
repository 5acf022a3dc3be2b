"""What reports share: text that stays text in each format."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from rich.console import Console

from fair_core.tables import spreadsheet_text

if TYPE_CHECKING:
    import jinja2
    import pandas as pd

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is no emphasis, and a full stop or a dash starts a list only at the start.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
_NUMBER = re.compile(r"[-+]\d[\d.,]*%?")


def visible(text: object) -> str:
    """`text` with the characters spelled out that would steer a terminal or reverse what follows them."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def markdown_text(text: object) -> str:
    """`text` for one line or cell of Markdown, in which it can start no markup, HTML, link or formula."""
    shown = visible(text).strip()
    if _NUMBER.fullmatch(shown):
        return shown
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", shown))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    """A table whose first `left` columns hold names, and the rest figures. Every cell is escaped."""
    rule = [":--" if position < left else "--:" for position in range(len(header))]
    head, *body = ([markdown_text(cell) for cell in row] for row in (header, *rows))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (head, rule, *body))


def csv_table(frame: pd.DataFrame) -> str:
    """`frame` without its index. No text runs as a formula, and numbers keep every digit."""

    def safe(cell: object) -> object:
        return spreadsheet_text(visible(cell)) if isinstance(cell, str) else cell

    return frame.astype(object).map(safe).rename(columns=safe).to_csv(index=False, lineterminator="\n")


def templates(package: str) -> jinja2.Environment:
    """The Jinja templates in `package`'s folder `templates`. Whatever they print is escaped as HTML."""
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def printed(show: Callable[[Console], None]) -> str:
    """What `show` prints on a console, as plain text."""
    text = io.StringIO()
    show(Console(file=text, width=120, color_system=None, force_jupyter=False))
    return text.getvalue()
