"""Writing one response: `Presenter` picks what is new to the client, and a protocol's `Writer` words it."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Literal
from uuid import uuid4

from argi_actions._serving.watching import Watcher
from argi_actions.conversation import TranscriptEntry
from argi_actions.execution import ExecutionResult
from argi_actions.language._text import translate
from argi_actions.plans import Plan
from argi_actions.web._incoming import Resumption
from argi_actions.web._outgoing import Data, Interrupt, PublicRun, ToolCall, plan_data

# Proxies close a connection that has been silent for a minute or so.
_SECONDS_BETWEEN_PINGS = 15


class Writer(ABC):
    """Words one response in a protocol's events. Writing never waits for the client."""

    def __init__(self) -> None:
        #: True once nobody reads the response.
        self.closed = False
        #: The last reply that the client says it shows.
        self.last_reply = ""
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()

    @abstractmethod
    def start(self) -> None: ...

    def restore(self, transcript: Sequence[TranscriptEntry]) -> None:  # noqa: B027
        """Give the earlier messages to a client that has none, if the protocol has a way."""

    @abstractmethod
    def text_start(self, text_id: str) -> None: ...

    @abstractmethod
    def text_piece(self, text_id: str, piece: str) -> None: ...

    @abstractmethod
    def text_end(self, text_id: str) -> None: ...

    @abstractmethod
    def data(self, kind: Literal["plan", "run", "progress"], key: str, content: Data) -> None:
        """Data for the front end to draw. It replaces earlier data of the same kind and key."""

    @abstractmethod
    def call_began(self, call: ToolCall) -> None: ...

    @abstractmethod
    def call_ended(self, call: ToolCall) -> None: ...

    @abstractmethod
    def resumed(self, resumption: Resumption, refusal: str | None = None) -> None:
        """The response to an interrupt was taken, or was not, for the reason `refusal`."""

    @abstractmethod
    def finish(self, interrupts: list[Interrupt]) -> None: ...

    @abstractmethod
    def fail(self, message: str) -> None: ...

    @contextmanager
    def text(self) -> Iterator[Callable[[str], None]]:
        """One message. It gives the function that writes each piece."""
        self.text_start(text_id := uuid4().hex)
        try:
            yield partial(self.text_piece, text_id)
        finally:
            self.text_end(text_id)

    def send(self, event: Data | str) -> None:
        if not self.closed:
            self._lines.put_nowait(f"data: {event if isinstance(event, str) else as_json(event)}\n\n")

    def end(self) -> None:
        self._lines.put_nowait(None)

    async def lines(self) -> AsyncIterator[str]:
        while True:
            try:
                async with asyncio.timeout(_SECONDS_BETWEEN_PINGS):
                    line = await self._lines.get()
            except TimeoutError:
                line = ": ping\n\n"
            if line is None:
                return
            yield line


def as_json(data: object) -> str:
    # ASCII, so that a lone surrogate in a result cannot break the stream.
    return json.dumps(data, default=str)


class Presenter:
    """Writes each thing once, in the user's language, however often a run is read."""

    def __init__(self, writer: Writer, locale: str | None) -> None:
        self._writer, self._locale = writer, locale
        self._texts: set[str] = set()
        self._plan_ids: set[str] = set()
        self._calls: dict[str, ToolCall] = {}
        self._summaries: dict[str, Data] = {}

    def say(self, text: str) -> None:
        if text and (text := translate(text, self._locale)) not in self._texts:
            self._texts.add(text)
            with self._writer.text() as write:
                write(text)

    def skip(self, text: str) -> None:
        """Leave out a text that the client already shows."""
        self._texts.add(text)

    def refusal(self, resumption: Resumption, reason: str) -> None:
        self._writer.resumed(resumption, translate(reason, self._locale))
        self.say(reason)

    def plan(self, plan: Plan) -> None:
        if plan.id not in self._plan_ids:
            self._plan_ids.add(plan.id)
            self._writer.data("plan", plan.id, plan_data(plan))

    def run(self, run: ExecutionResult, watcher: Watcher) -> None:
        """Write what has changed in the run, and the progress that its steps have reported."""
        public = PublicRun(run, self._locale)
        if run.plan:
            self.plan(run.plan)
        if (summary := public.summary()) != self._summaries.get(run.run_id):
            self._summaries[run.run_id] = summary
            self._writer.data("run", run.run_id, summary)
        for call in public.calls():
            earlier, self._calls[call.id] = self._calls.get(call.id), call
            if earlier is None or earlier.args != call.args:
                self._writer.call_began(call)
            for event in [each for each in watcher.progress if public.call_id(each.step_id or "") == call.id]:
                watcher.progress.remove(event)
                self._writer.data("progress", call.id, {**event.data, "toolCallId": call.id})
            if call.ended and call != earlier:
                self._writer.call_ended(call)
