"""A chat client that swaps private text for placeholders on the way out, and back on the way in."""

import dataclasses
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from argi_actions._json import DECODER, SECRET_MASK, compact
from argi_actions._sync import call_app
from argi_actions.chat import ChatClient, ChatRequest, ChatResponse, Delta, Message, ToolCall, Unsupported
from argi_actions.chat._messages import files_in
from argi_actions.errors import UsageError
from argi_actions.tools._masking import texts_in

#: A compiled pattern, or `redact(text)`, sync or async, which gives the pieces of `text` that no model may see.
Redact = re.Pattern[str] | Callable[[str], Iterable[str] | Awaitable[Iterable[str]]]

# Models often drop the brackets.
_PLACEHOLDER = re.compile(r"\[PRIVATE_\d+\]|(?<![A-Za-z0-9])PRIVATE_\d+")
_UNFINISHED = re.compile(r"\[?(?:P(?:R(?:I(?:V(?:A(?:T(?:E(?:_\d*)?)?)?)?)?)?)?)?\Z")
# Quotes, braces and the like stay in the text. What a placeholder stands for then needs no escaping,
# whether it comes back in prose, in JSON, or in a program inside JSON.
_PLAIN_RUN = re.compile(r"""[^"'\\{}\x00-\x1f]+""")
_JSON_TEXT = re.compile(r'"(?:[^"\\\n]|\\.)*"?')
_NOTE = (
    "A placeholder such as [PRIVATE_0] stands for a real value. Copy it exactly, as text, where it is needed."
)
FILES_STAY_PRIVATE = (
    "A file cannot be redacted, so none is sent with redact=. Use a planner without it for files."
)


def redacting(model: object, redact: Redact) -> ChatClient:
    if not (callable(redact) or isinstance(redact, re.Pattern)):
        raise UsageError("redact is re.compile(...), or a function that gives the private pieces of a text.")
    if not isinstance(model, ChatClient):
        raise UsageError(
            f"redact= works with chat models, and {type(model).__name__} is not one. It would get the real text."
        )
    return _RedactingClient(model, redact)


class _Swap:
    """The placeholders of one request, numbered in the order in which their values come."""

    def __init__(self, values: Iterable[str], texts: Iterable[str]) -> None:
        self._real = {m.strip("[]"): "" for text in texts for m in _PLACEHOLDER.findall(text)}
        self._placeholders: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        for value in values:
            self._stand_ins[value] = stand_in = _PLAIN_RUN.sub(self._placeholder, value)
            for only_ascii in (True, False):  # As it is written inside JSON.
                written, swapped = (json.dumps(s, ensure_ascii=only_ascii)[1:-1] for s in (value, stand_in))
                self._stand_ins.setdefault(written, swapped)
        self._found = re.compile("|".join(map(re.escape, sorted(self._stand_ins, key=len, reverse=True))))

    def _placeholder(self, run: re.Match[str]) -> str:
        if run[0] not in self._placeholders:
            number = len(self._placeholders) + 1
            while f"PRIVATE_{number}" in self._real:
                number += 1
            self._real[f"PRIVATE_{number}"], self._placeholders[run[0]] = run[0], f"[PRIVATE_{number}]"
        return self._placeholders[run[0]]

    def hide(self, text: str) -> str:
        return self._found.sub(lambda found: self._stand_ins[found[0]], text)

    def restore(self, text: str) -> str:
        """One that the request already had stays. One that the model made up becomes a mask."""
        return _PLACEHOLDER.sub(
            lambda found: self._real.get(found[0].strip("[]"), SECRET_MASK) or found[0], text
        )

    def hide_call(self, call: ToolCall) -> ToolCall:
        if (hidden := self.hide(call.arguments)) != call.arguments:
            with suppress(ValueError, RecursionError):  # A number becomes text, so that it stays JSON.
                hidden = compact(self._hide_data(DECODER.decode(call.arguments)))
        return dataclasses.replace(call, arguments=hidden)

    def _hide_data(self, data: object) -> object:
        if isinstance(data, dict):
            return {self.hide(key): self._hide_data(member) for key, member in data.items()}
        if isinstance(data, list):
            return list(map(self._hide_data, data))
        return data if (hidden := self.hide(str(data))) == str(data) else hidden

    def restore_reply(self, response: ChatResponse) -> ChatResponse:
        said = response.message
        calls = tuple(dataclasses.replace(c, arguments=self.restore(c.arguments)) for c in said.tool_calls)
        message = dataclasses.replace(said, content=self.restore(said.content), tool_calls=calls)
        return dataclasses.replace(response, message=message)


class _RedactingClient(ChatClient):
    def __init__(self, client: ChatClient, redact: Redact) -> None:
        self._client, self._redact = client, redact
        self.name, self.provider, self.capabilities = client.name, client.provider, client.capabilities

    def __getattr__(self, name: str) -> Any:
        if name == "_client":
            raise AttributeError(name)
        return getattr(self._client, name)

    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        request, swap = await self._redacted(request)
        response = await self._client.acomplete(request)
        return swap.restore_reply(response) if swap else response

    async def astream(self, request: ChatRequest) -> AsyncIterator[Delta | ChatResponse]:
        request, swap = await self._redacted(request)
        held = ""
        async for piece in self._client.astream(request):
            if swap is None:
                yield piece
            elif isinstance(piece, Delta):
                # Hold back what may be the start of a placeholder.
                text = held + piece.text
                cut = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
                held = text[cut:]
                if cut or piece.reasoning:
                    yield Delta(swap.restore(text[:cut]), piece.reasoning)
            else:
                if held:
                    yield Delta(swap.restore(held))
                yield swap.restore_reply(piece)

    async def _redacted(self, request: ChatRequest) -> tuple[ChatRequest, _Swap | None]:
        if files_in(request):
            raise Unsupported(FILES_STAY_PRIVATE)
        texts = [text for message in request.messages for text in _texts_of(message)]
        values = [value for text in dict.fromkeys(texts) for value in await self._private_in(text)]
        if not values:
            return request, None
        swap = _Swap(dict.fromkeys(values), texts)
        latest = max((at for at, each in enumerate(request.messages) if each.role == "user"), default=0)
        messages = [
            dataclasses.replace(
                message,
                content=swap.hide(message.content),
                tool_calls=tuple(map(swap.hide_call, message.tool_calls)),
                # These two are never restored, and the placeholders of an earlier turn had other numbers.
                reasoning=swap.hide(message.reasoning) if at > latest else "",
                replay=message.replay if at > latest else None,
            )
            for at, message in enumerate(request.messages)
        ]
        first = next((at for at, each in enumerate(messages) if each.role != "system"), len(messages))
        messages.insert(first, Message("system", _NOTE))
        return dataclasses.replace(request, messages=messages), swap

    async def _private_in(self, text: str) -> list[str]:
        if isinstance(self._redact, re.Pattern):
            return [found[0] for found in self._redact.finditer(text) if found[0].strip()]
        given = await call_app(self._redact, text)
        pieces = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [None]
        if not all(isinstance(piece, str) for piece in pieces):
            raise UsageError("redact must give a list of the private pieces of the text, each a string.")
        return sorted((piece for piece in pieces if piece and piece.strip()), key=text.find)


def _texts_of(message: Message) -> list[str]:
    texts = [message.content]
    # Data is quoted as JSON, where an escape such as "\n" would keep a pattern from matching.
    for literal in _JSON_TEXT.findall(message.content) if "\\" in message.content else ():
        with suppress(ValueError):
            texts += [json.loads(literal)] if "\\" in literal else []
    for call in message.tool_calls:
        texts.append(call.arguments)
        with suppress(ValueError, RecursionError):
            texts += texts_in(DECODER.decode(call.arguments))
    return list(filter(None, texts))
