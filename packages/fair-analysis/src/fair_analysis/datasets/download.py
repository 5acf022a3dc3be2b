"""A dataset's files: downloaded once into the cache, and checked whenever they are used."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from filelock import FileLock
from pydantic import Field

from fair_core import BaseOptions, Dataset, FairError, cache_folder, note, progress, staged

_MEGABYTE = 1_000_000
_TIMEOUT_SECONDS = 30


class Options(BaseOptions):
    mirror: str | None = Field(
        None, pattern=r"^https?://", description="The address of a web folder with copies of the files."
    )


class Downloaded(Dataset):
    """A subclass names its files, and reads those that `fetch` returns."""

    options: Options
    folder: ClassVar[str]  # In the cache.
    address: ClassVar[str]
    checksums: ClassVar[Mapping[str, str | None]]  # Each file's SHA-256, where its publisher's is known.

    def check(self, path: Path) -> None:
        """Raise a `ValueError` unless a file with no known checksum has the right form."""
        raise NotImplementedError

    def fetch(self) -> list[Path]:
        folder = cache_folder("datasets") / self.folder
        paths = [folder / name for name in self.checksums]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                for partial in folder.glob(".partial-*"):
                    shutil.rmtree(partial)
                missing = [path for path in paths if not self._is_cached(path)]
                while missing:
                    self._download(missing)
                    del missing[0]
        except OSError as error:
            raise FairError(
                f"Cannot keep the dataset in {folder}: {error.strerror or error}. Set FAIR_CACHE to a folder "
                "that you may write in, with room to spare."
            ) from error
        return paths

    def _is_cached(self, path: Path) -> bool:
        """A file with no known checksum is held to the one that it had when it was first used."""
        first = path.with_name(f"{path.name}.sha256")
        if not path.exists():
            first.unlink(missing_ok=True)
            return False
        try:
            found = self._verified(path, first.read_text() if first.exists() else None)
        except ValueError as error:
            first.unlink(missing_ok=True)
            aside = path.replace(path.with_name(f"{path.name}.damaged"))
            note(f"{path} is not the published file: {error}. It was renamed {aside.name}.")
            return False
        self._remember(path, found)
        return True

    def _verified(self, path: Path, first: str | None = None) -> str:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if not (expected := self.checksums[path.name] or first):
            self.check(path)
        elif found != expected:
            raise ValueError(f"its SHA-256 is {found}, not {expected}")
        return found

    def _remember(self, path: Path, checksum: str) -> None:
        first = path.with_name(f"{path.name}.sha256")
        if not (self.checksums[path.name] or first.exists()):
            with staged(first) as new:
                new.write_text(checksum)

    def _url(self, path: Path) -> str:
        return f"{(self.options.mirror or self.address).rstrip('/')}/{path.name}"

    def _download(self, missing: list[Path]) -> None:
        """Fetch the first of the `missing` files. If that fails, the user is told how to get them all."""
        import requests

        path = missing[0]
        note(f"Downloading {self._url(path)} to {path.parent}.")
        with staged(path) as new:
            try:
                with requests.get(self._url(path), stream=True, timeout=_TIMEOUT_SECONDS) as response:
                    response.raise_for_status()
                    size = int(response.headers.get("content-length", 0)) // _MEGABYTE
                    with new.open("wb") as file, progress(f"{path.name}, MB", size or None) as advance:
                        for chunk in response.iter_content(_MEGABYTE):
                            file.write(chunk)
                            advance(len(chunk) / _MEGABYTE)
                found = self._verified(new)
            except (requests.RequestException, ValueError) as error:
                lost = isinstance(error, requests.ConnectionError | requests.Timeout)
                cause = "no connection" if lost else " ".join(str(error).split())[:300]
                files = "".join(f"\n- {self._url(each)}" for each in missing)
                raise FairError(
                    f"Cannot download {path.name} ({cause}). Try again, or get these files another way and "
                    f"put them, under the same names, in {path.parent}:{files}"
                ) from error
        self._remember(path, found)
