"""OpenAI's Chat Completions and Responses APIs, and every server that speaks them."""

import functools
import os
import re
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Literal, Unpack

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import responses_wire as _responses_wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.ollama import ContextGuard
from argi_actions.adapters._models.provider_rules import refuses_tools_on_chat
from argi_actions.adapters._models.sdk import (
    CONNECT_SECONDS,
    ClientPerLoop,
    Endpoint,
    SdkAdapter,
    header_names,
    provider_at,
)
from argi_actions.adapters._models.tool_schemas import for_ollama
from argi_actions.chat import Capabilities, ChatRequest, ChatResponse
from argi_actions.errors import UsageError, needs_extra

with needs_extra("openai"):
    import openai

__all__ = ["OpenAIClient"]

_OPENAI = Endpoint("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
_OLLAMA_CLOUD = Endpoint("https://ollama.com/v1", ("OLLAMA_API_KEY",))
_DEEPSEEK = Endpoint("https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",))
_BEFORE_TOOL_SEARCH = re.compile(r"o\d|gpt-(oss|[34]|5(\.[0-3])?(-|$))")


class OpenAIClient(SdkAdapter):
    """A model behind OpenAI's API, or a compatible one at `base_url`.

    The choice of API goes by the model's name, so give an Azure deployment of GPT-5.4 or later
    `api="responses"`.

    Args:
        model: The model's name, such as "gpt-5".
        base_url: Where the API is. The default is `OPENAI_BASE_URL`, or else OpenAI's own address.
        api_key: The default is `OPENAI_API_KEY`, which is never sent to a `base_url` on another host.
        client: Your own `openai.OpenAI` or `openai.AsyncOpenAI`, Azure's included, in place of `base_url`
            and `api_key`.
        api: "chat" for Chat Completions, or "responses". By default a request goes to Chat Completions,
            unless it has tools that the model takes only on Responses.
        settings: `options`, `timeout`, `capabilities` and `keep_raw`, as every client takes them.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: openai.OpenAI | openai.AsyncOpenAI | None = None,
        api: Literal["chat", "responses"] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        if api not in ("chat", "responses", None):
            raise UsageError(f"api is {api!r}. Choose 'chat' or 'responses'.")
        self._can_defer = api == "responses"
        defers = self._can_defer and not _BEFORE_TOOL_SEARCH.match(str(model))
        super().__init__(model, Capabilities(deferred_tools=defers, images=True, pdfs=True), settings)
        self._api = api
        if client is not None:
            self._use_own_client(client, openai, base_url, api_key)
        else:
            url, self._key = _OPENAI.url_and_key(base_url, api_key)
            self.provider = provider_at(url, "openai")
            self._client = ClientPerLoop(functools.partial(_connect, url, self._key))

    def _send(self, request: ChatRequest, stream: bool) -> Events:
        effort = request.options.get("reasoning_effort")
        is_moved = self._api is None and request.tools and refuses_tools_on_chat(self.name, effort)
        if is_moved:
            request = replace(request, options=_responses_wire.from_chat_options(request.options))
        if is_moved or self._api == "responses":
            return self._post(_responses_wire, _responses_wire.body(request, self.name, stream), request)
        # Other providers know only the older name.
        is_openai = self.provider in ("openai", "azure.ai.openai")
        body = _chat_wire.body(
            request, self.name, stream, "max_completion_tokens" if is_openai else "max_tokens"
        )
        return self._post(_chat_wire, body, request)


def _connect(url: str, key: str) -> openai.AsyncOpenAI:
    # What the SDK takes from the environment is meant for OpenAI alone.
    from_environment = ["OpenAI-Organization", "OpenAI-Project", *header_names("OPENAI_CUSTOM_HEADERS")]
    withheld: dict[str, Any] = {
        name: openai.omit for name in from_environment if name.lower() != "authorization"
    }
    return openai.AsyncOpenAI(
        base_url=url,
        api_key=key,
        timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
        default_headers=None if _OPENAI.is_own_host(url) else {**withheld, "Authorization": f"Bearer {key}"},
    )


def _compatible(provider: Endpoint, **capabilities: object) -> Callable[..., OpenAIClient]:
    """The entry point of a provider that speaks Chat Completions."""

    def open_client(model: str, *, base_url: str | None = None, api_key: str | None = None) -> OpenAIClient:
        url, key = provider.url_and_key(base_url, api_key)
        client = OpenAIClient(
            model, base_url=url, api_key=key, api="chat", capabilities={"pdfs": False, **capabilities}
        )
        client.provider = provider_at(provider.url, "openai")
        return client

    return open_client


class _OllamaClient(OpenAIClient):
    """A model on the Ollama server at `base_url`, or else at `OLLAMA_HOST`, or else on this machine."""

    _swallows_bad_calls = True

    def __init__(self, model: str, *, base_url: str | None = None, api_key: str | None = None) -> None:
        url = (base_url or _ollama_host()).rstrip("/")
        url, key = _OLLAMA_CLOUD.url_and_key(f"{url}/v1" if url.count("/") == 2 else url, api_key)
        super().__init__(model, base_url=url, api_key=key, api="chat", capabilities={"pdfs": False})
        self.provider = "ollama"
        # Hosted models run at their full context, and each check would be billed.
        is_hosted = _OLLAMA_CLOUD.is_own_host(url) or model.endswith((":cloud", "-cloud"))
        self._guard = None if is_hosted else ContextGuard(model, url, self._client)

    async def _send(self, request: ChatRequest, stream: bool) -> Events:
        tools = [replace(tool, parameters=for_ollama(tool.parameters)) for tool in request.tools]
        request = replace(request, tools=tools)
        if request.temperature is None and (tools or request.output):
            # At Ollama's own default, a small model's calls are close to random.
            request = replace(request, temperature=0)
        if self._guard:
            await self._guard.check_request(request)
        async with aclosing(super()._send(request, stream)) as events:
            async for event in events:
                if self._guard and isinstance(event, ChatResponse):
                    await self._guard.check_reply(request, event.usage)
                yield event


def _deepseek(model: str, *, base_url: str | None = None, api_key: str | None = None) -> OpenAIClient:
    # Only this model is listed as taking pictures.
    open_client = _compatible(_DEEPSEEK, json_schema=False, images=model == "deepseek-flash")
    return open_client(model, base_url=base_url, api_key=api_key)


def _ollama_host() -> str:
    """OLLAMA_HOST is Ollama's own setting, and may lack the scheme and the port."""
    host = os.environ.get("OLLAMA_HOST") or "localhost"
    if "://" in host:
        return host
    return f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:11434"


_ollama = _OllamaClient
_responses = functools.partial(OpenAIClient, api="responses")
_gemini = _compatible(
    Endpoint("https://generativelanguage.googleapis.com/v1beta/openai", ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    schema_dialect="gemini",
)
_groq = _compatible(Endpoint("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)))
_openrouter = _compatible(Endpoint("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)), pdfs=True)
_together = _compatible(Endpoint("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)))
_xai = _compatible(Endpoint("https://api.x.ai/v1", ("XAI_API_KEY",)))
