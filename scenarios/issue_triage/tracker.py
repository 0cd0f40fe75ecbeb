"""The tracker's file: read as people save it, and written back with all that this app does not know."""

import json
import os
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from argi_actions import ActionFailed
from argi_actions._json import DECODER
from argi_actions._text import quoted

SAMPLE = Path(__file__).with_name("issues.json")
#: The sample's dates are fixed, so its "today" is too.
SAMPLE_DAY = date(2026, 3, 20)
_LARGEST_FILE = 20_000_000


def _moment(given: Any) -> datetime:
    """Only ISO dates, since 01/02/2026 could be either of two days. Without a zone, a time is in UTC."""
    try:
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(given.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (AttributeError, OverflowError, ValueError):
        raise ValueError("write a date as 2026-03-20, or as 2026-03-20T14:30:00Z") from None


def _folded(given: Any) -> Any:
    return given.strip().removeprefix("@").casefold() if isinstance(given, str) else given


Moment = Annotated[datetime, BeforeValidator(_moment)]
Handle = Annotated[str, Field(min_length=1), BeforeValidator(_folded)]


class Comment(BaseModel):
    by: Handle
    at: Moment


class Issue(BaseModel):
    """`state` and `comments` are required, so that a misspelt one cannot pass for an open, silent issue."""

    number: int
    title: str
    state: Annotated[Literal["open", "closed"], BeforeValidator(_folded)]
    author: Handle
    created_at: Moment
    comments: Annotated[list[Comment], BeforeValidator(lambda given: [] if given is None else given)]
    stale_since: Annotated[Moment | None, BeforeValidator(lambda given: None if given == "" else given)] = (
        None
    )


class Board(BaseModel):
    maintainers: Annotated[list[Handle], Field(min_length=1)]
    issues: list[Issue]


class Tracker:
    """The packaged sample is never written: its changes last as long as this object."""

    def __init__(self, file: str | Path | None = None, today: date | None = None) -> None:
        self._path = SAMPLE.resolve() if file is None else Path(file).expanduser().resolve()
        self._sample = SAMPLE.read_bytes() if self._path == SAMPLE.resolve() else None
        self._today = today or (SAMPLE_DAY if self._sample else None)
        self._lock = threading.Lock()

    def now(self) -> datetime:
        if self._today is None:
            return datetime.now(UTC).replace(microsecond=0)
        return _moment(
            self._today if isinstance(self._today, datetime) else datetime.combine(self._today, time())
        )

    def read(self) -> Board:
        return self._parse()[1]

    @contextmanager
    def editing(self) -> Iterator[tuple[Board, dict[int, dict[str, Any]]]]:
        """The board, and each issue's own JSON by its number. Changes to those are saved whole or not at all."""
        with self._lock:
            document, board = self._parse()
            yield (
                board,
                {issue.number: raw for issue, raw in zip(board.issues, document["issues"], strict=True)},
            )
            text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
            self._write(text.encode(errors="backslashreplace"))

    def _parse(self) -> tuple[Any, Board]:
        name = self._path.name
        try:
            if not self._sample and self._path.stat().st_size > _LARGEST_FILE:
                raise ActionFailed(f"{name} is larger than 20 MB. Leave its closed issues out.")
            content = self._sample or self._path.read_bytes()
            document = DECODER.decode(content.decode(json.detect_encoding(content)).rstrip("\0\x1a"))
            board = Board.model_validate(document)
        except OSError as error:
            raise ActionFailed(f"{name} cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise ActionFailed(f"{name} is not in UTF-8. Save it with that encoding.") from None
        except ValidationError as error:
            raise ActionFailed(f"{name}: {_first_problem(error)}") from None
        except (ValueError, RecursionError) as error:
            raise ActionFailed(f"{name} is not valid JSON: {error}.") from None
        if twice := [n for n, count in Counter(issue.number for issue in board.issues).items() if count > 1]:
            raise ActionFailed(f"{name} has issue {twice[0]} twice. Keep one.")
        return document, board

    def _write(self, content: bytes) -> None:
        if self._sample:
            self._sample = content
            return
        try:
            with tempfile.TemporaryDirectory(dir=self._path.parent) as folder:
                draft = Path(folder, self._path.name)
                with draft.open("wb") as out:
                    out.write(content)
                    out.flush()
                    os.fsync(out.fileno())
                shutil.copymode(self._path, draft)
                draft.replace(self._path)
        except OSError as error:
            raise ActionFailed(f"{self._path.name} cannot be written: {error.strerror}.") from None


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    if not problem["loc"]:
        return 'it must be an object with "maintainers" and "issues".'
    place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in problem["loc"]).lstrip(".")
    if problem["type"] == "missing":
        return f"{place} is missing."
    return f"{place} is {quoted(problem['input'])}: {problem['msg'].removeprefix('Value error, ')}."
