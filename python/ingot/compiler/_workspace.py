"""A folder in which the compiler reads copies of its files, so it sees just the bytes that a key names."""

import errno
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ._cache import Cache
from ._content import Content
from ._errors import CompileError
from ._program import run

# The program sets no locale.
_NO_ROOM = "No space left on device|Disk quota exceeded|File too large|Read-only file system"


class Workspace:
    """Raises OSError if the folder is at fault."""

    def __init__(self, folder: Path, cache: Cache) -> None:
        self.folder = folder
        self._cache = cache
        self._originals: dict[str, str] = {}

    def add(self, content: Content, suffix: str) -> str:
        """Gives the copy's name. No model can use that for its external data, since it has the digest."""
        name = content.digest + suffix
        content.copy_to(self.folder / name, self._cache)
        self._originals[name] = content.name
        return name

    def add_external_data(self, files: Mapping[str, Content], origin: Path | None) -> None:
        for location, content in files.items():
            path = self.folder / location
            path.parent.mkdir(parents=True, exist_ok=True)
            content.copy_to(path, self._cache)
        self._originals[f"{self.folder.resolve()}/"] = "" if origin is None else f"{origin}/"

    def run(self, command: str, arguments: Sequence[str]) -> str:
        try:
            return run(command, arguments, inside=str(self.folder))
        except CompileError as error:
            if not self.folder.exists():
                raise FileNotFoundError(errno.ENOENT, "it was deleted while in use") from error
            if cause := re.search(_NO_ROOM, error.message):
                raise OSError(errno.ENOSPC, cause[0]) from error
            error._rename(self._originals)
            raise
