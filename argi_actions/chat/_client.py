"""The interface that every chat model has, whatever its provider."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from argi_actions._sync import iterate_sync, sync_form
from argi_actions.chat._files import File, is_pdf
from argi_actions.chat._messages import ChatRequest, ChatResponse, Delta


@dataclass(frozen=True, slots=True)
class Capabilities:
    """What a client can send.

    Attributes:
        tools: Whether the model can call tools.
        streaming: Whether a reply can come in pieces. If not, a stream has the whole reply as one piece.
        json_schema: Whether a reply can be held to a JSON Schema.
        json_mode: Whether a reply can be held to JSON, with no schema.
        deferred_tools: Whether the provider itself loads a deferred tool once a search has found it.
        schema_dialect: The provider whose limits a JSON Schema must keep to.
        images: Whether a message may hold pictures. A planner sends none to a client that does not say so.
        pdfs: Whether a message may hold PDFs.
    """

    tools: bool = True
    streaming: bool = True
    json_schema: bool = True
    json_mode: bool = True
    deferred_tools: bool = False
    schema_dialect: Literal["openai", "anthropic", "gemini"] = "openai"
    images: bool = False
    pdfs: bool = False


def lacking_for(files: Iterable[File], capabilities: Capabilities) -> str | None:
    """The name of a capability that these files need, and that is off."""
    needed = ("pdfs" if is_pdf(file) else "images" for file in files)
    return next((name for name in needed if not getattr(capabilities, name)), None)


class ChatClient(ABC):
    """A chat model. It asks for one reply in each call: it never retries, and never runs a tool.

    For a new provider, set `name` and `capabilities`, and write `acomplete`. Write `astream` too if it
    streams. To give it a model string, declare an entry point in the group `argi_actions.models`. That is
    called with the text after the colon, and with `base_url` and `api_key` where they are given.

    The built-in clients also take these keywords:

    - `options`: the provider's own request fields, which are sent as given.
    - `timeout`: how long to wait for a reply, or for each piece of a stream. The default is 300 seconds.
    - `capabilities`: changes to the client's own, such as `{"json_schema": False}`.
    - `keep_raw`: keep the provider's reply in `ChatResponse.raw`.

    Attributes:
        name: The model's name, as metrics and traces show it.
        provider: Who serves the model, in OpenTelemetry's words for `gen_ai.provider.name`: "openai",
            "anthropic", "gcp.gemini" and so on.
        capabilities: What a request to this client may hold.
    """

    name: str = "model"
    provider: str = "unknown"
    capabilities: Capabilities = Capabilities()

    @abstractmethod
    async def acomplete(self, request: ChatRequest) -> ChatResponse:
        """Give the whole reply, or raise a `ModelError`."""

    async def astream(self, request: ChatRequest) -> AsyncIterator[Delta | ChatResponse]:
        """Give append-only deltas, and then the whole reply. A broken stream raises instead."""
        response = await self.acomplete(request)
        if response.text or response.message.reasoning:
            yield Delta(response.text, response.message.reasoning)
        yield response

    complete = sync_form(acomplete)

    def stream(self, request: ChatRequest) -> Iterator[Delta | ChatResponse]:
        """The sync form of `astream`."""
        return iterate_sync(self.astream(request))
