"""Files and folders that appear whole or not at all, and the place for caches."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fair_core.errors import FairError


def cache_folder(name: str) -> Path:
    """The cache called `name`, under `$FAIR_CACHE` or else the user's cache folder."""
    return Path(os.environ.get("FAIR_CACHE") or platformdirs.user_cache_dir("fair")) / name


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a free path with `target`'s name. The file or folder made there then becomes `target`.

    A file replaces an older one. A folder replaces only an empty one, so it never overwrites a run.
    """
    target = target.resolve()
    scratch = None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
        yield scratch / target.name
        (scratch / target.name).replace(target)
    except OSError as error:
        raise FairError(
            f"Cannot write {target}: {error.strerror or error}. Free some space or choose another place."
        ) from error
    finally:
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
