"""Anthropic's Messages API."""

import functools
import re
from dataclasses import replace
from typing import Any, Unpack

from argi_actions.adapters._models import messages_wire as _messages_wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.sdk import (
    CONNECT_SECONDS,
    ClientPerLoop,
    Endpoint,
    SdkAdapter,
    header_names,
    provider_at,
)
from argi_actions.chat import ChatRequest
from argi_actions.errors import needs_extra

with needs_extra("anthropic"):
    import anthropic

__all__ = ["AnthropicClient"]

_ANTHROPIC = Endpoint("https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL")
_BEFORE_TOOL_SEARCH = re.compile(r"claude-(3|[a-z]+-4(-[01])?([-@]\d{8}|$))")


class AnthropicClient(SdkAdapter):
    """A Claude model, or any model behind the Messages API at `base_url`.

    A reply is limited to 16,000 tokens, unless the request or the tier sets `max_tokens`.

    Args:
        model: The model's name, such as "claude-sonnet-5".
        base_url: Where the API is. The default is `ANTHROPIC_BASE_URL`, or else Anthropic's own address.
        api_key: The default is `ANTHROPIC_API_KEY`, which is never sent to a `base_url` on another host.
        client: Your own sync or async client from the `anthropic` package, in place of `base_url` and `api_key`.
        settings: `options`, `timeout`, `capabilities` and `keep_raw`, as every client takes them.
    """

    _can_defer = True

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        **settings: Unpack[Settings],
    ) -> None:
        defers = not _BEFORE_TOOL_SEARCH.search(str(model))
        super().__init__(model, replace(_messages_wire.capabilities(model), deferred_tools=defers), settings)
        if client is not None:
            self._use_own_client(client, anthropic, base_url, api_key)
        else:
            url, self._key = _ANTHROPIC.url_and_key(base_url, api_key)
            self.provider = provider_at(url, "anthropic")
            self._client = ClientPerLoop(functools.partial(_connect, url, self._key))

    def _send(self, request: ChatRequest, stream: bool) -> Events:
        body = _messages_wire.body(request, self.name, stream)
        return self._post(_messages_wire, body, request)


def _connect(url: str, key: str) -> anthropic.AsyncAnthropic:
    # What the SDK takes from the environment is meant for Anthropic alone.
    withheld: dict[str, Any] = dict.fromkeys(header_names("ANTHROPIC_CUSTOM_HEADERS"), anthropic.omit)
    client = anthropic.AsyncAnthropic(
        # The SDK adds "/v1" itself, and other clients' URLs end with it.
        base_url=url.rstrip("/").removesuffix("/v1"),
        api_key=key,
        timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
        default_headers=None if _ANTHROPIC.is_own_host(url) else {**withheld, "X-Api-Key": key},
    )
    if not _ANTHROPIC.is_own_host(url):
        # Older SDKs send ANTHROPIC_AUTH_TOKEN beside the key.
        client.auth_token = None
    return client
