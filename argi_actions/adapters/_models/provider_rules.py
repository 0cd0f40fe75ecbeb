"""What single providers and models demand of a request, beyond the format that they speak.

The rules work on a finished body, so they also hold for one that a framework has built.
"""

import re
from collections.abc import Mapping
from typing import Any

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import messages_wire as _messages_wire
from argi_actions.adapters._models.wire import Json

_GPT_VERSION = re.compile(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?(?!\d)")
_CLAUDE_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
_BETA_HEADER = "anthropic-beta"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
# Google's own stand-in, for a call that no Gemini model made.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def applied(path: str, body: Json, provider: str) -> Json:
    """The body for `path`, changed where its provider or model would refuse it."""
    if path == _messages_wire.PATH:
        return _dropping_stale_thinking(body)
    if path != _chat_wire.PATH:
        return body
    model = str(body.get("model"))
    if body.get("tools") and "reasoning_effort" not in body and refuses_tools_on_chat(model, None):
        body = {**body, "reasoning_effort": "none"}
    messages = [
        _assistant_turn(message, provider, bool(body.get("tools")))
        if message["role"] == "assistant"
        else message
        for message in body["messages"]
    ]
    return {**body, "messages": messages}


def headers_for(body: Json, client: Any, given: Mapping[str, Any]) -> Json:
    """The `given` headers, with the beta that the body needs beside any that the SDK `client` sends."""
    thinking = body.get("thinking")
    if not isinstance(thinking, Mapping) or "block_binding" not in thinking:
        return dict(given)
    sent = {name.lower(): value for name, value in {**client.default_headers, **given}.items()}
    earlier = sent[_BETA_HEADER].split(",") if isinstance(sent.get(_BETA_HEADER), str) else []
    return {**given, _BETA_HEADER: ",".join(dict.fromkeys([*earlier, _BINDING_BETA]))}


def refuses_tools_on_chat(model: str, reasoning_effort: object) -> bool:
    """From GPT-5.4, a model cannot both reason and call tools there. From GPT-5.6, it reasons by default."""
    if reasoning_effort == "none":
        return False
    return _version(_GPT_VERSION.match(model)) >= ((5, 4) if reasoning_effort else (5, 6))


def _version(found: re.Match[str] | None) -> tuple[int, int]:
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _assistant_turn(message: Json, provider: str, has_tools: bool) -> Json:
    if provider == "deepseek" and has_tools:
        # DeepSeek wants the field on every turn, even on one that had no reasoning.
        return {"reasoning_content": "", **message}
    if provider == "groq":
        # Groq refuses fields that it does not know, which a history from another provider may hold.
        kept = {key: value for key, value in message.items() if key not in _chat_wire.REASONING_FIELDS}
        calls = [{k: v for k, v in c.items() if k != "extra_content"} for c in kept.get("tool_calls") or ()]
        return {**kept, "tool_calls": calls} if calls else kept
    if provider == "gcp.gemini" and message.get("tool_calls"):
        # Gemini wants a signature on the first call of each turn.
        first, *others = message["tool_calls"]
        signed = {"extra_content": message.get("extra_content") or _NO_SIGNATURE, **first}
        return {**message, "tool_calls": [signed, *others]}
    return message


def _dropping_stale_thinking(body: Json) -> Json:
    """From Claude 5.1, a thinking block is valid only after the very prompt that it was written for.

    A trimmed history, a new tool or another date would fail the request, and every later one of its session.
    So ask the provider to drop such blocks instead.
    """
    model, thinking = str(body.get("model")), body.get("thinking") or {"type": "adaptive"}
    checks_blocks = _version(_CLAUDE_VERSION.search(model)) >= (5, 1) and "mythos-5-1" not in model
    if not checks_blocks or thinking.get("type") not in ("adaptive", "enabled"):
        return body
    blocks = (b for turn in body["messages"] if not isinstance(turn["content"], str) for b in turn["content"])
    if not any(block.get("type") in ("thinking", "redacted_thinking") for block in blocks):
        return body
    return {**body, "thinking": {"block_binding": {"prefix_mismatch_behavior": "drop_block"}, **thinking}}
