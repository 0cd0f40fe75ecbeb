"""Any instructor client, as a planning tier. The planner makes the attempts, so instructor never asks again."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from pydantic import BaseModel, ConfigDict

from argi_actions._sync import run_blocking
from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import messages_wire as _messages_wire
from argi_actions.adapters._models import responses_wire as _responses_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.sdk import LoopPools, SdkAdapter, keys_of, provider_of, sdk_of
from argi_actions.chat import (
    Capabilities,
    ChatRequest,
    ChatResponse,
    FinishReason,
    Message,
    Unsupported,
    Usage,
)
from argi_actions.errors import UsageError, needs_extra

with needs_extra("instructor"):
    import instructor
    from instructor.core.exceptions import IncompleteOutputException, InstructorRetryException
    from instructor.core.hooks import Hooks

__all__ = ["InstructorClient"]

_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_TYPED_ONLY = Capabilities(tools=False, streaming=False, json_mode=False)
# Defaults of an instructor client that steer instructor or the SDK, and are no part of a request's body.
_NOT_IN_BODY = {
    *("model", "max_retries", "cache", "cache_ttl", "cache_namespace", "context", "strict", "hooks"),
    *("token_budget", "autodetect_images", "timeout", "extra_body", "extra_headers", "extra_query"),
}


class InstructorClient(SdkAdapter):
    """What `instructor.from_provider(...)`, `from_openai(...)` or the like gave, sync or async.

    `model` may be left out where the client was made with one.

    On the `openai` or `anthropic` SDK, it uses the SDK's client directly, so instructor's hooks and cache do
    not run. On another SDK, it calls instructor once, and has no tools, streaming or JSON mode.
    """

    def __init__(
        self, client: "instructor.Instructor[Any]", *, model: str = "", **settings: Unpack[Settings]
    ) -> None:
        if not isinstance(client, instructor.Instructor):
            raise UsageError(
                f"InstructorClient takes instructor.from_provider(...) or the like, not {type(client).__name__}."
            )
        model = model or _default_model(client)
        if not model:
            raise UsageError("This instructor client names no model. Pass model=, as in model='gpt-5'.")
        self._instructor, self._sdk = client, sdk_of(client.client)
        self._client, self._pools = client.client, LoopPools(client.client)
        self._can_send_files = self._sdk is not None
        super().__init__(model, self._declared(model), settings)
        if self._sdk:
            self.provider = provider_of(client.client)

    def _declared(self, model: str) -> Capabilities:
        if self._sdk is None:
            google = self._instructor.provider.name in ("GENAI", "GEMINI", "VERTEXAI")
            return replace(_TYPED_ONLY, schema_dialect="gemini" if google else "openai")
        if self._sdk.__name__ == "anthropic":
            return _messages_wire.capabilities(model)
        # These modes are chosen for servers that take no schema.
        mode = self._instructor.mode.name
        return Capabilities(
            json_schema=mode not in ("JSON", "MD_JSON"), json_mode=mode != "MD_JSON", images=True, pdfs=True
        )

    def _secrets(self) -> list[str]:
        return [*super()._secrets(), *keys_of(getattr(self._client, "_api_client", None))]

    def _send(self, request: ChatRequest, stream: bool) -> Events:
        if self._sdk is None:
            return self._through_instructor(request)
        # Given no response model, instructor only forwards to its SDK client. Going there directly keeps
        # the reply's text unrepaired, and its ending known.
        defaults = self._instructor.kwargs
        shared = {key: value for key, value in defaults.items() if key not in _NOT_IN_BODY}
        limits: _wire.Json = {key: shared.pop(key) for key in ("max_tokens", "temperature") if key in shared}
        extra_body: _wire.Json = defaults.get("extra_body") or {}
        options = {**shared, **extra_body, **request.options}
        limits |= _wire.limits(request, "max_tokens")
        request = replace(request, **limits, options=options)
        wire: Any = _responses_wire if "RESPONSES" in self._instructor.mode.name else _chat_wire
        wire = _messages_wire if self._sdk.__name__ == "anthropic" else wire
        extras = {"headers": defaults.get("extra_headers") or {}, "params": defaults.get("extra_query") or {}}
        return self._post(wire, wire.body(request, self.name, stream), request, **extras)

    async def _through_instructor(self, request: ChatRequest) -> Events:
        """For providers on other SDKs: instructor's own call, with a model that accepts any object."""
        schema = request.output.schema if request.output else None
        sent: list[object] = []
        replies: list[Any] = []
        hooks = Hooks()
        hooks.on("completion:kwargs", lambda *_, **__: sent.append(True))
        hooks.on("completion:response", replies.append)
        arguments = {
            "response_model": _any_object(schema or _TEXT),
            "messages": _chat_wire.messages(request),
            "model": self.name,
            "max_retries": 0,
            "hooks": hooks,
            **_limits(request, self.capabilities),
            **request.options,
        }
        create: Any = self._instructor.create
        try:
            is_async = isinstance(self._instructor, instructor.AsyncInstructor)
            parsed = await (create(**arguments) if is_async else run_blocking(create, **arguments))
        except (IncompleteOutputException, InstructorRetryException):
            if not replies:
                raise
            ended = _reply("", replies[-1])
            yield replace(ended, finish_reason=FinishReason.INCOMPLETE) if ended.is_complete else ended
        except Exception as error:
            if sent or not schema:
                raise
            raise Unsupported(f"{self.name}: instructor cannot send this schema: {error}") from None
        else:
            values = parsed.model_dump()
            text = json.dumps(values, ensure_ascii=False) if schema else str(values.get("text", ""))
            yield _reply(text, replies[-1] if replies else None)


def _default_model(client: Any) -> str:
    """Instructor keeps the model that it was made with in the closure of its `create`."""
    function = client.create_fn
    names = getattr(getattr(function, "__code__", None), "co_freevars", ())
    cells = dict(zip(names, getattr(function, "__closure__", None) or (), strict=True))
    captured = cells["default_model"].cell_contents if "default_model" in cells else None
    return str(client.kwargs.get("model") or client.default_model or captured or "")


def _limits(request: ChatRequest, capabilities: Capabilities) -> dict[str, Any]:
    limits = _wire.limits(request, "max_tokens")
    return {"generation_config": limits} if limits and capabilities.schema_dialect == "gemini" else limits


def _any_object(schema: Mapping[str, Any]) -> type[BaseModel]:
    class Reply(BaseModel):
        """The reply."""

        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> dict[str, Any]:
            # A copy, as instructor edits it in place.
            return {"title": "Reply", **json.loads(json.dumps(dict(schema)))}

    return Reply


def _first(raw: Any, *paths: str) -> Any:
    """The first of several dotted paths that a provider's reply has."""
    for path in paths:
        value = raw
        for key in path.split("."):
            value = value[0] if isinstance(value, list) and value else value
            value = value.get(key) if isinstance(value, Mapping) else getattr(value, key, None)
        if value is not None:
            return value
    return None


def _reply(text: str, raw: Any) -> ChatResponse:
    word = (
        _first(raw, "choices.finish_reason", "candidates.finish_reason", "finish_reason", "stopReason")
        or "stop"
    )
    counts = [
        int(_first(raw, *paths) or 0)
        for paths in (
            ("usage.prompt_tokens", "usage.inputTokens", "usage_metadata.prompt_token_count"),
            ("usage.completion_tokens", "usage.outputTokens", "usage_metadata.candidates_token_count"),
            ("usage_metadata.cached_content_token_count",),
            ("usage_metadata.thoughts_token_count",),
        )
    ]
    usage = Usage(counts[0], counts[1] + counts[3], counts[2], counts[3])
    return ChatResponse(
        Message("assistant", text), _chat_wire.finish_reason(getattr(word, "value", word)), usage, raw
    )
