"""The files that a run's results name. A request gives a file's id, and never a path."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from starlette.responses import FileResponse

from argi_actions.execution import ExecutionResult, StepResult

_PICTURES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
_MOST_PATHS_OF_A_STEP = 50
# File times are coarser than the clock: whole seconds, on some file systems.
_SLACK_SECONDS = 1.0


@dataclass(frozen=True)
class ResultFile:
    step_id: str
    named: str
    path: Path
    size: int

    @property
    def id(self) -> str:
        return hashlib.sha256(ascii((self.step_id, self.named)).encode()).hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        picture = self.path.suffix.lower() in _PICTURES
        return {
            "id": self.id,
            "path": self.named,
            "name": self.path.name,
            "size": self.size,
            "picture": picture,
        }

    def response(self) -> FileResponse:
        picture = _PICTURES.get(self.path.suffix.lower())
        return FileResponse(
            self.path,
            media_type=picture or "application/octet-stream",
            filename=self.path.name,
            content_disposition_type="inline" if picture else "attachment",
            # An SVG that is opened on its own may not run scripts.
            headers={"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"},
        )


class ResultFiles:
    """A result may only echo a path that a user or a model chose, so naming a file is not enough.

    It must also lie in one of the folders, and have been written while its step ran.
    """

    def __init__(self, folders: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> None:
        listed = [folders] if isinstance(folders, str | os.PathLike) else folders
        self._folders = [Path(folder).expanduser().resolve() for folder in listed]

    def of(self, run: ExecutionResult) -> list[ResultFile]:
        return [
            file
            for step in run.steps
            if self._folders and step.shown
            for named in islice(_paths_in(step.data), _MOST_PATHS_OF_A_STEP)
            if (file := self._made_by(step, named))
        ]

    def _made_by(self, step: StepResult, named: str) -> ResultFile | None:
        if not (step.started_at and step.finished_at):
            return None
        # On Windows, merely looking at \\host\share would connect to that host.
        if named.replace("/", "\\").startswith("\\\\"):
            return None
        try:
            path = Path(named).resolve(strict=True)
            found = path.stat()
        except (OSError, ValueError, RuntimeError):
            return None
        inside = any(path.is_relative_to(folder) for folder in self._folders)
        began, ended = step.started_at.timestamp(), step.finished_at.timestamp()
        fresh = began - _SLACK_SECONDS <= found.st_mtime <= ended + _SLACK_SECONDS
        if inside and fresh and stat.S_ISREG(found.st_mode):
            return ResultFile(step.id, named, path, found.st_size)
        return None


def _paths_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(data.get("path"), str):
        yield data["path"]
    if isinstance(data, dict | list):
        for member in data.values() if isinstance(data, dict) else data:
            yield from _paths_in(member)
