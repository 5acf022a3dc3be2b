"""What reports share: text that stays text in each format, and a writer chosen by a file's extension."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fair_core import FairError, listing, staged
from fair_core.tables import spreadsheet_text

if TYPE_CHECKING:
    import jinja2
    import pandas as pd

Writer = TypeVar("Writer")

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


def writer_for(
    path: str | os.PathLike, writers: Mapping[str, Writer], sources: Iterable[object] = ()
) -> Writer:
    """The one of `writers`, keyed like ".csv", that `path` names. Refuses to replace one of `sources`."""
    target = Path(path)
    if target.suffix.lower() not in writers:
        raise FairError(f"Cannot tell the format of {path}. End its name with one of: {listing(writers)}.")
    for source in sources:
        if isinstance(source, str | os.PathLike) and _same_file(source, target):
            raise FairError(f"The report would replace its own input, {path}. Choose another name.")
    return writers[target.suffix.lower()]


def _same_file(source: str | os.PathLike, target: Path) -> bool:
    try:
        return Path(source).expanduser().samefile(target)
    except (OSError, RuntimeError, ValueError):
        return False


def write_report(path: str | os.PathLike, content: str | bytes) -> None:
    """Write the file whole or not at all. A CSV gets the BOM without which Excel garbles × and ≥."""
    with staged(Path(path)) as target:
        encoding = "utf-8-sig" if Path(path).suffix.lower() == ".csv" else "utf-8"
        target.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
