"""Notes, progress bars and notebook output. The first two go to stderr, so stdout holds only results."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

logger = logging.getLogger("fair")
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)

_collected: ContextVar[tuple[list[str], ...]] = ContextVar("notes", default=())
_shown: ContextVar[bool] = ContextVar("shown", default=True)


def note(text: str) -> None:
    """Tell the user of something that was decided for them or that they should check."""
    repeated = any(text in notes for notes in _collected.get())
    for notes in _collected.get():
        if text not in notes:
            notes.append(text)
    if _shown.get() and not repeated:
        logger.warning(text)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Gather the notes made inside the block. Each is shown once, however often it is made."""
    notes: list[str] = []
    token = _collected.set((*_collected.get(), notes))
    try:
        yield notes
    finally:
        _collected.reset(token)


@contextmanager
def quiet() -> Iterator[None]:
    """Show no notes or progress inside the block. Notes are still collected."""
    token = _shown.set(False)
    try:
        yield
    finally:
        _shown.reset(token)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Show a bar on a terminal or in a notebook. Yields `advance(steps=1, status="")`."""
    if not (_shown.get() and (stderr.is_terminal or stderr.is_jupyter)):
        yield lambda steps=1, status="": None
        return
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    with Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, status="")
        yield lambda steps=1, status="": bar.update(task, advance=steps, status=status)


def notebook_html(content: str) -> str:
    """The HTML `content` for a `_repr_html_`, marked so that a notebook reads no `$` in it as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'
