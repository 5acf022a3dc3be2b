"""The one exception for a user's mistake."""

import difflib
from collections.abc import Iterable


class FairError(ValueError):
    """A mistake in the data or the settings. The message names the cause and the cure."""


def listing(names: Iterable[object], most: int = 30) -> str:
    """`names` joined by commas, cut short after `most`."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggest(given: str, known: Iterable[str], what: str) -> str:
    """The cure for a mistyped name: the nearest of `known`, if any is near, then all of them."""
    names = list(known)
    near = difflib.get_close_matches(given[:200], names, n=1)
    return (f"Did you mean {near[0]!r}? " if near else "") + f"{what}: {listing(names) or 'none'}."
