"""Anthropic's Messages format."""

import re
from dataclasses import replace

from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.chat_wire import finish_reason
from argi_actions.adapters._models.wire import Json, token_count
from argi_actions.chat import (
    Capabilities,
    ChatRequest,
    ChatResponse,
    Delta,
    File,
    Message,
    OutputFormat,
    ToolSpec,
    Unsupported,
    Usage,
)
from argi_actions.chat._files import base64_of, is_pdf

PATH = "/v1/messages"

_REPLAY = "anthropic.v1"
_DEFAULT_MAX_TOKENS = 16_000


def capabilities(model: str) -> Capabilities:
    # Other servers speak this format too. Ollama answers as if a PDF were not there, and reports no error.
    is_claude = "claude" in str(model).lower()
    return Capabilities(json_mode=False, schema_dialect="anthropic", images=True, pdfs=is_claude)


def body(request: ChatRequest, model: str, stream: bool) -> Json:
    result: Json = {"model": model, "messages": _turns(request), "max_tokens": _DEFAULT_MAX_TOKENS}
    result |= _wire.limits(request, "max_tokens")
    if system := [_text_block(text) for text in _wire.system_texts(request.messages)]:
        result["system"] = system
    if request.tools:
        result["tools"] = [_tool(tool) for tool in request.tools]
        result["tool_choice"] = tool_choice(request.tool_choice)
    _mark_for_caching(result)
    result |= output_settings(request.output)
    if stream:
        result["stream"] = True
    return _wire.with_options(result, request.options)


def _mark_for_caching(body: Json) -> None:
    """Anthropic caches a prompt only up to a mark. Its order is tools, system text, and then messages."""
    mark = {"cache_control": {"type": "ephemeral"}}
    loaded_tools = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    for stable_end in body.get("system", [])[:1] or loaded_tools[-1:]:
        stable_end |= mark
    # Writing to the cache costs extra, so mark the messages only once they are a dialogue that goes on.
    turns = body["messages"]
    if len(turns) > 1 and turns[-1]["role"] == "user":
        turns[-1]["content"][-1] |= mark


def tool_choice(choice: str) -> Json:
    kind = {"auto": "auto", "none": "none", "required": "any"}.get(choice)
    return {"type": kind} if kind else {"type": "tool", "name": choice}


def output_settings(output: OutputFormat | None) -> Json:
    if output is None:
        return {}
    if output.schema is None:
        raise Unsupported("Anthropic has no JSON mode. Give a schema, or ask for JSON in the prompt.")
    return {"output_config": {"format": {"type": "json_schema", "schema": dict(output.schema)}}}


def _tool(tool: ToolSpec) -> Json:
    declared: Json = {
        "name": tool.name,
        "description": tool.description,
        "input_schema": dict(tool.parameters),
    }
    return {**declared, "defer_loading": True} if tool.deferred else declared


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _file_block(file: File) -> Json:
    source = {"type": "base64", "media_type": file.media_type, "data": base64_of(file)}
    return {"type": "document" if is_pdf(file) else "image", "source": source}


def _call_id(call_id: str | None) -> str:
    # A history may come from another provider, with ids that this one refuses.
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id or "")


def _turns(request: ChatRequest) -> list[Json]:
    deferred = {tool.name for tool in request.tools if tool.deferred}
    turns: list[Json] = []
    for message in request.messages:
        blocks = [] if message.role == "system" else _blocks(message, deferred)
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": list(blocks)})
    return turns


def _blocks(message: Message, deferred: set[str]) -> list[Json]:
    if message.role == "tool":
        found = [
            {"type": "tool_reference", "tool_name": name} for name in message.found_tools if name in deferred
        ]
        result = {"tool_use_id": _call_id(message.tool_call_id), "is_error": message.is_error}
        return [{"type": "tool_result", **result, "content": found or message.content or "(no output)"}]
    blocks = _wire.original_form(message, _REPLAY, _message_of) or [
        *map(_file_block, message.files),
        _text_block(message.content),
        *(
            {
                "type": "tool_use",
                "id": _call_id(call.id),
                "name": call.name,
                "input": _wire.arguments_object(call),
            }
            for call in message.tool_calls
        ),
    ]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _message_of(blocks: list[Json]) -> Message:
    def joined(kind: str) -> str:
        return "".join(block[kind] for block in blocks if block["type"] == kind)

    uses = [block for block in blocks if block["type"] == "tool_use"]
    calls = tuple(_wire.tool_call(use["id"], use["name"], use["input"]) for use in uses)
    opaque = any(block["type"] not in ("text", "tool_use") for block in blocks)
    # Arguments that never parsed are kept as text, which the provider would not take back.
    replay = {_REPLAY: blocks} if opaque and all(isinstance(use["input"], dict) for use in uses) else None
    return Message("assistant", joined("text"), calls, reasoning=joined("thinking"), replay=replay)


class Reader(_wire.Reader):
    def __init__(self) -> None:
        self._message: Json = {"usage": {}}
        self._blocks: dict[int, Json] = {}

    def read(self, reply: Json) -> None:
        message = _message_of(_wire.require_success(reply, "content", "stop_reason").get("content") or [])
        if explanation := (reply.get("stop_details") or {}).get("explanation"):
            message = replace(message, content=message.content or explanation)
        cached = token_count(reply, "usage", "cache_read_input_tokens")
        usage = Usage(
            token_count(reply, "usage", "input_tokens")
            + token_count(reply, "usage", "cache_creation_input_tokens")
            + cached,
            token_count(reply, "usage", "output_tokens"),
            cached,
            token_count(reply, "usage", "output_tokens_details", "thinking_tokens"),
        )
        self.response = ChatResponse(message, finish_reason(reply.get("stop_reason")), usage, reply)

    def feed(self, event: Json) -> Delta:
        match _wire.require_success(event).get("type"):
            case "message_start":
                self._message |= event["message"]
            case "content_block_start":
                block = self._blocks[event["index"]] = dict(event["content_block"])
                return Delta(block.get("text", ""), block.get("thinking", ""))
            case "content_block_delta":
                block, delta = self._blocks[event["index"]], event["delta"]
                for key in ("text", "thinking", "signature", "partial_json"):
                    if key in delta:
                        block[key] = (block.get(key) or "") + delta[key]
                return Delta(delta.get("text", ""), delta.get("thinking", ""))
            case "message_delta":
                # The counts are running totals.
                counts = {
                    key: value for key, value in (event.get("usage") or {}).items() if value is not None
                }
                self._message |= {**event["delta"], "usage": {**self._message["usage"], **counts}}
                if self._message.get("stop_reason"):
                    self.read(
                        {**self._message, "content": list(map(_with_parsed_input, self._blocks.values()))}
                    )
        return Delta()


def _with_parsed_input(block: Json) -> Json:
    if arguments := block.pop("partial_json", ""):
        block["input"] = _wire.parsed(arguments)
    return block
