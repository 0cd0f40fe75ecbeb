"""OpenAI's Chat Completions format, which most other servers speak too."""

import json
from typing import Any

from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.wire import Json, token_count
from argi_actions.chat import (
    ChatRequest,
    ChatResponse,
    Delta,
    File,
    FinishReason,
    Message,
    OutputFormat,
    Usage,
)
from argi_actions.chat._files import data_url, is_pdf, pdf_name

PATH = "/chat/completions"

_REPLAY = "openai-chat.v1"
#: Where DeepSeek, OpenRouter and Gemini put the reasoning that they want back in later requests.
REASONING_FIELDS = ("reasoning_content", "reasoning_details", "extra_content")

# Other providers' words are here too, since frameworks and gateways pass them on.
_FINISH_REASONS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"), FinishReason.STOP),
    **dict.fromkeys(("tool_calls", "tool_call", "function_call", "tool_use"), FinishReason.TOOL_CALLS),
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
        FinishReason.LENGTH,
    ),
    **dict.fromkeys(
        ("refusal", "content_filter", "safety", "recitation", "blocklist", "prohibited_content", "spii"),
        FinishReason.REFUSAL,
    ),
}


def finish_reason(word: object) -> FinishReason:
    """Any provider's word for how a reply ended. An unknown one never counts as whole."""
    return _FINISH_REASONS.get(str(word).lower(), FinishReason.INCOMPLETE)


def body(
    request: ChatRequest, model: str, stream: bool, max_tokens_key: str = "max_completion_tokens"
) -> Json:
    result: Json = {"model": model, "messages": messages(request), **_wire.limits(request, max_tokens_key)}
    if request.tools:
        result["tools"] = tools(request)
        if request.tool_choice != "auto":
            result["tool_choice"] = tool_choice(request.tool_choice)
    result |= output_settings(request.output)
    if stream:
        result |= {"stream": True, "stream_options": {"include_usage": True}}
    return _wire.with_options(result, request.options)


def tools(request: ChatRequest) -> list[Json]:
    return [{"type": "function", "function": _wire.function_of(tool)} for tool in request.tools]


def tool_choice(choice: str) -> Json | str:
    return choice if choice in ("none", "required") else {"type": "function", "function": {"name": choice}}


def output_settings(output: OutputFormat | None) -> Json:
    return {"response_format": response_format(output)} if output else {}


def response_format(output: OutputFormat) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    schema = {"name": output.name, "schema": dict(output.schema), "strict": output.strict}
    return {"type": "json_schema", "json_schema": schema}


def messages(request: ChatRequest) -> list[Json]:
    return [_message(message, bool(request.tools)) for message in _wire.merge_neighbours(request.messages)]


def _message(message: Message, has_tools: bool) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": _wire.result_text(message)}
    if message.files:
        text = [{"type": "text", "text": message.content}] if message.content.strip() else []
        return {"role": "user", "content": [*map(_file_part, message.files), *text]}
    kept = (message.replay or {}).get(_REPLAY, {})
    if not message.tool_calls:
        # Reasoning goes back only in a dialogue with tools. Some providers refuse it elsewhere.
        reasoning = kept.get("message", {}) if has_tools else {}
        return {"role": message.role, "content": message.content, **reasoning}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | kept.get("calls", {}).get(call.id, {})
        for call in message.tool_calls
    ]
    return {
        "role": "assistant",
        "content": message.content or None,
        "tool_calls": calls,
        **kept.get("message", {}),
    }


def _file_part(file: File) -> Json:
    if is_pdf(file):
        return {"type": "file", "file": {"filename": pdf_name(file), "file_data": data_url(file)}}
    return {"type": "image_url", "image_url": {"url": data_url(file)}}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content if part.get("type") == "text")
    return content or ""


def _delta(message: Json) -> Delta:
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    text = _text(message.get("content")) + (message.get("refusal") or "")
    return Delta(text, reasoning if isinstance(reasoning, str) else "")


def _usage(counts: Json | None) -> Usage:
    prompt, answer = token_count(counts, "prompt_tokens"), token_count(counts, "completion_tokens")
    # Gemini and xAI leave reasoning out of the completion's count, but not out of the total.
    unlisted = max(token_count(counts, "total_tokens") - prompt - answer, 0) if prompt else 0
    cached = token_count(counts, "prompt_tokens_details", "cached_tokens") or token_count(
        counts, "prompt_cache_hit_tokens"
    )
    reasoning = token_count(counts, "completion_tokens_details", "reasoning_tokens") or unlisted
    return Usage(prompt, answer + unlisted, cached, reasoning)


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams one block of reasoning in pieces, and wants it back whole, with its signature."""
    last = details[-1] if details else {}
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    is_same_block = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if not field or not is_same_block or last.get("signature"):
        details.append(dict(piece))
        return
    text = (last.get(field) or "") + (piece.get(field) or "")
    last.update({key: value for key, value in piece.items() if value}, **{field: text})


def _starts_another_call(call: Json, fragment: Json) -> bool:
    """Some servers give every call the same index. A new id tells them apart, or else a name after whole JSON."""
    if fragment.get("id") and call["id"]:
        return bool(fragment["id"] != call["id"])
    if not (fragment.get("function") or {}).get("name") or not fragment["function"].get("arguments"):
        return False
    try:
        json.loads(call["function"]["arguments"])
    except ValueError:
        return False
    return True


class Reader(_wire.Reader):
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._extra_content: Json | None = None
        self._calls: list[Json] = []
        self._open_calls: dict[int | None, Json] = {}
        self._ending: str | None = None
        self._usage: Json | None = None

    def read(self, reply: Json) -> None:
        if not _wire.require_success(reply, "choices").get("choices"):
            return
        choice = _wire.require_success(reply["choices"][0])
        message = choice.get("message") or {}
        calls, signatures = [], {}
        for entry in message.get("tool_calls") or ():
            function = entry.get("function") or {}
            calls.append(_wire.tool_call(entry.get("id"), function.get("name"), function.get("arguments")))
            if entry.get("extra_content"):
                signatures[calls[-1].id] = {"extra_content": entry["extra_content"]}
        thoughts = {key: message[key] for key in REASONING_FIELDS if message.get(key)}
        replay = {_REPLAY: {"calls": signatures, "message": thoughts}} if signatures or thoughts else None
        said = _delta(message)
        # Some servers leave the reason out. A body that parsed has arrived whole, unlike a stream.
        ending = choice.get("finish_reason") or "stop"
        self.response = ChatResponse(
            Message("assistant", said.text, tuple(calls), reasoning=said.reasoning, replay=replay),
            FinishReason.REFUSAL if message.get("refusal") else finish_reason(ending),
            _usage(reply.get("usage")),
            reply,
        )

    def feed(self, event: Json) -> Delta:
        choices = _wire.require_success(event).get("choices") or ()
        choice: Json = next((choice for choice in choices if not choice.get("index")), {})
        delta = choice.get("delta") or {}
        for key in ("content", "refusal", "reasoning_content", "reasoning"):
            self._texts.setdefault(key, []).append(_text(delta.get(key)))
        for piece in delta.get("reasoning_details") or ():
            _add_detail(self._details, piece)
        self._extra_content = delta.get("extra_content") or self._extra_content
        for fragment in delta.get("tool_calls") or ():
            self._add_fragment(fragment)
        self._usage = event.get("usage") or self._usage
        self._ending = choice.get("finish_reason") or self._ending
        if self._ending:
            message: Json = {key: "".join(pieces) for key, pieces in self._texts.items()}
            message |= {"tool_calls": self._calls, "reasoning_details": self._details}
            message["extra_content"] = self._extra_content
            whole = {"message": message, "finish_reason": self._ending}
            self.read({**event, "choices": [whole], "usage": self._usage})
        return _delta(delta)

    def _add_fragment(self, fragment: Json) -> None:
        call = self._open_calls.get(fragment.get("index"))
        if call is None or _starts_another_call(call, fragment):
            call = self._open_calls[fragment.get("index")] = {
                "id": "",
                "function": {"name": "", "arguments": ""},
            }
            self._calls.append(call)
        call.update({key: fragment[key] for key in ("id", "extra_content") if fragment.get(key)})
        function = fragment.get("function") or {}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        if function.get("arguments"):
            call["function"]["arguments"] += _wire.arguments_text(function["arguments"])
