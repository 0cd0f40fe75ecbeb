"""OpenAI's Responses format."""

from collections.abc import Iterator, Mapping
from typing import Any

from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.chat_wire import finish_reason, response_format
from argi_actions.adapters._models.wire import SEARCH_TOOL, Json, token_count
from argi_actions.chat import (
    ChatRequest,
    ChatResponse,
    Delta,
    File,
    FinishReason,
    Message,
    OutputFormat,
    ToolSpec,
    Unsupported,
    Usage,
)
from argi_actions.chat._files import data_url, is_pdf, pdf_name

PATH = "/responses"

_REPLAY = "openai-responses.v1"


def body(request: ChatRequest, model: str, stream: bool) -> Json:
    native_search = any(tool.deferred for tool in request.tools)
    result: Json = {
        "model": model,
        "input": list(_items(request, native_search)),
        # The provider keeps replies unless told not to. Reasoning then has to travel with the history.
        "store": False,
        **_wire.limits(request, "max_output_tokens"),
    }
    if request.tools:
        result |= _tool_settings(request, native_search)
    result |= output_settings(request.output)
    if stream:
        result["stream"] = True
    return _wire.with_options(result, request.options)


def from_chat_options(options: Mapping[str, Any]) -> Json:
    """Options that were written for Chat Completions, under the names that they have here."""
    result = dict(options)
    if "max_completion_tokens" in result:
        result["max_output_tokens"] = result.pop("max_completion_tokens")
    if "reasoning_effort" in result:
        _wire.with_options(result, {"reasoning": {"effort": result.pop("reasoning_effort")}})
    if "verbosity" in result:
        _wire.with_options(result, {"text": {"verbosity": result.pop("verbosity")}})
    return result


def tool_choice(choice: str) -> Json | str:
    return choice if choice in ("auto", "none", "required") else {"type": "function", "name": choice}


def output_settings(output: OutputFormat | None) -> Json:
    if output is None:
        return {}
    asked = response_format(output)
    return {"text": {"format": {"type": asked["type"], **asked.get("json_schema", {})}}}


def _function(tool: ToolSpec) -> Json:
    # Without `strict`, the server makes the schema strict, and optional parameters become required.
    return {"type": "function", **_wire.function_of(tool), "strict": False}


def _tool_settings(request: ChatRequest, native_search: bool) -> Json:
    choice = request.tool_choice
    if native_search and not any(tool.name == SEARCH_TOOL and not tool.deferred for tool in request.tools):
        raise Unsupported(f"Deferred tools need a tool named {SEARCH_TOOL!r} that is not deferred.")
    tools = []
    for tool in request.tools:
        if native_search and tool.name == SEARCH_TOOL:
            if choice == SEARCH_TOOL:
                raise Unsupported("The Responses API cannot force a tool search. Use tool_choice='required'.")
            search = {"description": tool.description, "parameters": dict(tool.parameters)}
            tools.append({"type": "tool_search", "execution": "client", **search})
        elif not tool.deferred or tool.name == choice:
            tools.append(_function(tool))
    return {
        "tools": tools,
        "tool_choice": tool_choice(choice),
        "include": ["reasoning.encrypted_content"],
    }


def _items(request: ChatRequest, native_search: bool) -> Iterator[Json]:
    deferred = {tool.name: tool for tool in request.tools if tool.deferred}
    searches: set[str | None] = set()
    for message in request.messages:
        if message.role == "assistant":
            for item in _wire.original_form(message, _REPLAY, _message_of) or _assistant_items(message):
                item = _in_search_form(item, native_search)
                if item.get("type") == "tool_search_call":
                    searches.add(item["call_id"])
                yield item
        elif message.files:
            text = [{"type": "input_text", "text": message.content}] if message.content.strip() else []
            yield {"role": "user", "content": [*map(_file_part, message.files), *text]}
        elif message.role != "tool":
            yield {"role": message.role, "content": message.content}
        elif message.tool_call_id in searches:
            found = [deferred[name] for name in message.found_tools if name in deferred]
            yield {
                "type": "tool_search_output",
                "call_id": message.tool_call_id,
                "execution": "client",
                "status": "completed",
                "tools": [{**_function(tool), "defer_loading": True} for tool in found],
            }
        else:
            output = _wire.result_text(message)
            yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": output}


def _file_part(file: File) -> Json:
    if is_pdf(file):
        return {"type": "input_file", "filename": pdf_name(file), "file_data": data_url(file)}
    return {"type": "input_image", "image_url": data_url(file), "detail": "auto"}


def _assistant_items(message: Message) -> Iterator[Json]:
    if message.content:
        yield {"role": "assistant", "content": message.content}
    for call in message.tool_calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _in_search_form(item: Json, native_search: bool) -> Json:
    """A past search in the form that this request declares it in. Any other item stays as it is."""
    was_native = item.get("type") == "tool_search_call"
    if was_native == native_search or not (was_native or item.get("name") == SEARCH_TOOL):
        return item
    search = _message_of([item])
    if was_native:
        return next(_assistant_items(search))
    call = search.tool_calls[0]
    arguments = _wire.arguments_object(call)
    return {"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": arguments}


def _parts(items: list[Json], kind: str, key: str) -> list[Json]:
    return [part for item in items if item.get("type") == kind for part in item.get(key) or ()]


def _message_of(items: list[Json]) -> Message:
    # Leave out the model's commentary, which would spoil a JSON answer that follows it.
    answers = [item for item in items if item.get("phase") == "final_answer"] or items
    text = "".join(
        part.get("text") or part.get("refusal") or "" for part in _parts(answers, "message", "content")
    )
    thoughts = _parts(items, "reasoning", "summary") + _parts(items, "reasoning", "content")
    calls = tuple(
        _wire.tool_call(item.get("call_id"), item.get("name", SEARCH_TOOL), item.get("arguments"))
        for item in items
        if item.get("type") == "function_call"
        or (item.get("type") == "tool_search_call" and item.get("execution") == "client")
    )
    # Reasoning with no encrypted content cannot be sent back: the provider has not stored it.
    kept = [item for item in items if item.get("type") != "reasoning" or item.get("encrypted_content")]
    opaque = any(item.get("encrypted_content") or item.get("namespace") or item.get("phase") for item in kept)
    reasoning = "".join(part.get("text", "") for part in thoughts)
    return Message("assistant", text, calls, reasoning=reasoning, replay={_REPLAY: kept} if opaque else None)


class Reader(_wire.Reader):
    def __init__(self) -> None:
        self._done: list[Json] = []

    def read(self, reply: Json) -> None:
        items = _wire.require_success(reply, "output", "status").get("output") or []
        if any(part.get("type") == "refusal" for part in _parts(items, "message", "content")):
            finish = FinishReason.REFUSAL
        elif reply.get("status") == "completed":
            finish = FinishReason.STOP
        else:
            finish = finish_reason((reply.get("incomplete_details") or {}).get("reason"))
        usage = Usage(
            token_count(reply, "usage", "input_tokens"),
            token_count(reply, "usage", "output_tokens"),
            token_count(reply, "usage", "input_tokens_details", "cached_tokens"),
            token_count(reply, "usage", "output_tokens_details", "reasoning_tokens"),
        )
        self.response = ChatResponse(_message_of(items), finish, usage, reply)

    def feed(self, event: Json) -> Delta:
        match _wire.require_success(event).get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return Delta(event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return Delta(reasoning=event["delta"])
            case "response.output_item.done":
                self._done.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                # Only an item's own last event is sure to carry its encrypted reasoning.
                listed = event["response"].get("output") or []
                self.read({**event["response"], "output": self._done + listed[len(self._done) :]})
        return Delta()
