"""A model's real replies, recorded once and replayed offline."""

import difflib
import json
import os
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from argi_actions._text import printable
from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, RequestRejected, open_model
from argi_actions.errors import ArgiError, UsageError
from argi_actions.testing._tape import Key, Mask, Tape, blanked, digest, parts_of, revived, stored

_MOST_DIFF_LINES = 30
_LONGEST_DIFF_LINE = 300


class NotRecorded(ArgiError, AssertionError):
    """A request has no recorded reply. It fails the test, and is never taken for a model's fault."""


class RecordedClient(ChatClient):
    """Replays the replies in the file at `path`. A request that differs from every recorded one fails.

    Only what the app decides counts as a difference. The date and the planner's own wording do not.

    With `record=True`, or ARGI_RECORD=1, it asks `model` for what the file lacks, and adds that. A model
    string is opened only then. `secrets` are kept out of the file, as is all that has the shape of a key.

    Give the same `secrets` at replay. Use one file for each model, and one for each test if tests record in
    parallel. Recording removes nothing, so delete the file to start afresh. A bad key, a rate limit or an
    outage is not recorded. If your own prompt holds the time or a random id, fix its value in the test.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        model: str | ChatClient | None = None,
        *,
        record: bool | None = None,
        secrets: Iterable[str] = (),
    ) -> None:
        if record is None:
            record = os.environ.get("ARGI_RECORD", "").lower() in ("1", "true", "yes") and model is not None
        self._tape = tape = Tape(Path(path))
        self._secrets = [secrets] if isinstance(secrets, str) else list(secrets)
        self._used = Counter[Key]()
        self._lock = threading.Lock()
        self._live: ChatClient | None = None
        label = model if isinstance(model, str | None) else getattr(model, "name", "")
        if label and tape.model and not {label, label.partition(":")[2]} & {tape.model, tape.name}:
            raise NotRecorded(
                f"{path} holds the replies of {tape.model}, not {label}. Record this model to another file."
            )
        if record:
            self._live = open_model(model) if isinstance(model, str) else model
            if not isinstance(self._live, ChatClient):
                raise UsageError(
                    "Recording needs a chat model, as in RecordedClient(path, 'openai:gpt-5'). "
                    "The embedded model runs offline as it is."
                )
            if tape.model is None:
                tape.start(str(label), self._live.name, self._live.capabilities)
        self.name, self.capabilities = tape.name, tape.capabilities
        #: Tells a planner to read the replies as the release that recorded them did.
        self.recorded_style = "document" if tape.format == 1 else None

    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        mask = Mask(self._secrets)
        parts = parts_of(request, mask)
        key = tuple(map(digest, parts))
        if entry := self._next(key):
            outcome = revived(mask.restore(entry))
        elif self._live:
            outcome = await self._record(self._live, request, key, parts, mask)
        else:
            raise NotRecorded(self._why_not(key, parts))
        if isinstance(outcome, RequestRejected):
            raise outcome
        return outcome

    def _next(self, key: Key) -> dict[str, Any] | None:
        with self._lock:
            entries = self._tape.entries.get(key, [])
            replies = [entry for entry in entries if "reply" in entry]
            if self._used[key] < len(replies):
                self._used[key] += 1
                return replies[self._used[key] - 1]
            # A refusal is replayed only where no plainer request got a reply after it.
            return entries[0] if entries and not replies and not self._live else None

    async def _record(
        self, live: ChatClient, request: ChatRequest, key: Key, parts: Sequence[str], mask: Mask
    ) -> ChatResponse | RequestRejected:
        """A passing fault, such as a rate limit or a bad key, is raised and not kept."""
        outcome: ChatResponse | RequestRejected
        try:
            outcome = await live.acomplete(request)
        except RequestRejected as error:
            outcome = error
        # The client's own key is not known at replay, so it has no say in the ids.
        keys = [secret for secret in getattr(live, "_secrets", list)() if len(secret or "") >= 6]
        texts, entry = blanked([dict(zip(key, parts, strict=True)), mask.hide(stored(outcome))], keys)
        with self._lock:
            self._tape.add(texts, {"request": list(key), **entry})
            self._used[key] += isinstance(outcome, ChatResponse)
        return outcome

    def _why_not(self, key: Key, parts: Sequence[str]) -> str:
        tape, remedy = self._tape, "Record it with ARGI_RECORD=1, or with --record for argi eval."
        if not tape.entries:
            return f"There is no recording at {tape.path}. {remedy}"
        if key in tape.entries:
            return f"{tape.path} has {self._used[key]} of this request's replies, and one more is needed. {remedy}"
        # The last message is the user's request, which tells best what this one used to be.
        closest = max(
            tape.entries, key=lambda other: (other[-2:-1] == key[-2:-1], len(set(other) & set(key)))
        )
        before, after = _lines([tape.text(part) for part in closest]), _lines(parts)
        below_file_names = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        diff = [line for line in below_file_names if not line.startswith("@@")]
        shown = [printable(_cut(line, diff)) for line in diff[:_MOST_DIFF_LINES]]
        more = [f"... and {len(diff) - len(shown)} more lines"] if len(diff) > len(shown) else []
        heading = f"This prompt is not in {tape.path}. It differs from the closest one (- recorded, + now):"
        return "\n".join([heading, *shown, *more, remedy])


def _lines(parts: Sequence[str]) -> list[str]:
    *messages, settings = parts
    with suppress(ValueError):
        settings = json.dumps(json.loads(settings), indent=0)
    return "\n".join([*messages, "[settings]", settings]).split("\n")


def _cut(line: str, diff: Sequence[str]) -> str:
    """A long line, from just before where it leaves its counterpart."""
    if len(line) <= _LONGEST_DIFF_LINE:
        return line
    others = [other for other in diff[: 2 * _MOST_DIFF_LINES] if other[0] != line[0]]
    alike = max((_shared_start(line[1:], other[1:]) for other in others), default=0)
    start = max(alike - 40, 1)
    return f"{line[0]}{'...' * (start > 1)}{line[start : start + _LONGEST_DIFF_LINE]}..."


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))
