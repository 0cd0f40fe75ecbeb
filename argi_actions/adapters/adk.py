"""Any model of Google's Agent Development Kit, and tools in both directions."""

from contextlib import aclosing
from dataclasses import replace
from typing import Any, Unpack

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.base import Events, Settings
from argi_actions.adapters._models.failures import ErrorInReply
from argi_actions.adapters._models.framework import FrameworkAdapter, Interceptor, client_attribute
from argi_actions.adapters._models.sdk import keys_of
from argi_actions.adapters._tools.adk import export_assistant, export_tools, import_tools
from argi_actions.chat import Capabilities, ChatRequest, ChatResponse, Delta, FinishReason, Message, Usage
from argi_actions.errors import UsageError, needs_extra

with needs_extra("adk"):
    from google.adk.models.base_llm import BaseLlm
    from google.adk.models.google_llm import Gemini
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.genai import types

__all__ = ["AdkClient", "export_assistant", "export_tools", "import_tools"]

_REPLAY = "adk.v1"
_CLIENT_ATTRIBUTES = ("_openai_client", "_anthropic_client")


class AdkClient(FrameworkAdapter):
    """A `BaseLlm`, such as `Gemini`, `OpenAILlm` or `AnthropicLlm`. The model itself is left unchanged.

    On the `openai` or `anthropic` SDK, the client turns retries off through private attributes, so run your
    tests when you upgrade that SDK. For any other model but `Gemini`, turn its retries off yourself.
    """

    def __init__(self, model: BaseLlm, **settings: Unpack[Settings]) -> None:
        if not isinstance(model, BaseLlm):
            raise UsageError(f"AdkClient takes an ADK model such as Gemini(...), not {type(model).__name__}.")
        self._model = model
        self._client_attribute = client_attribute(model, _CLIENT_ATTRIBUTES)
        generic = Capabilities(schema_dialect="gemini" if "gemini" in model.model else "openai")
        self._can_send_files = isinstance(model, Gemini)
        generic = replace(generic, images=self._can_send_files, pdfs=self._can_send_files)
        super().__init__(model.model, getattr(model, self._client_attribute, None), generic, settings)

    def _secrets(self) -> list[str]:
        passed = (getattr(self._model, "client_kwargs", None) or {}).get("api_key", "")
        inner = getattr(getattr(self._model, "client", None), "_api_client", None)
        return [passed, *keys_of(self._model), *keys_of(inner)]

    async def _call(self, request: ChatRequest, stream: bool, interceptor: Interceptor) -> Events:
        model = self._model
        if self._client_attribute:
            model = model.model_copy()
            vars(model)[self._client_attribute] = interceptor.client()
        native = LlmRequest(model=model.model, contents=_contents(request), config=self._config(request))
        finals: list[LlmResponse] = []
        ended = not stream
        async with aclosing(model.generate_content_async(native, stream=stream)) as responses:
            async for response in responses:
                if response.partial:
                    said = _message(_parts(response))
                    yield Delta(said.content, said.reasoning)
                else:
                    finals.append(response)
                    ended = ended or bool(response.finish_reason or response.error_code or interceptor.reader)
        if finals and ended:
            yield _response(finals)

    def _config(self, request: ChatRequest) -> types.GenerateContentConfig:
        config = types.GenerateContentConfig(
            **{} if self._client_attribute else request.options,
            system_instruction="\n\n".join(_wire.system_texts(request.messages)) or None,
        )
        for name, value in _wire.limits(request, "max_output_tokens").items():
            setattr(config, name, value)
        if request.tools:
            _declare_tools(config, request)
        if isinstance(self._model, Gemini):
            config.http_options = (config.http_options or types.HttpOptions()).model_copy()
            config.http_options.retry_options = types.HttpRetryOptions(attempts=1)
        if request.output and not self._client_attribute:
            config.response_mime_type = "application/json"
            if request.output.schema is not None:
                # Gemini's own `response_schema` is a narrower language, but other models read no other field.
                field = "response_json_schema" if isinstance(self._model, Gemini) else "response_schema"
                setattr(config, field, dict(request.output.schema))
        return config


def _declare_tools(config: types.GenerateContentConfig, request: ChatRequest) -> None:
    mode = {"auto": "AUTO", "none": "NONE", "required": "ANY"}.get(request.tool_choice)
    # Some models ignore a list of allowed names, so a forced tool is the only one declared.
    functions = [
        types.FunctionDeclaration(
            name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters)
        )
        for tool in request.tools
        if mode or tool.name == request.tool_choice
    ]
    config.tools = [types.Tool(function_declarations=functions)]
    calling = types.FunctionCallingConfig(mode=types.FunctionCallingConfigMode(mode or "ANY"))
    config.tool_config = types.ToolConfig(function_calling_config=calling)


def _contents(request: ChatRequest) -> list[types.Content]:
    names: dict[str | None, str] = {}
    contents: list[types.Content] = []
    previous = ""
    for message in _wire.merge_neighbours(
        [message for message in request.messages if message.role != "system"]
    ):
        names |= {call.id: call.name for call in message.tool_calls}
        if message.role == "tool":
            result = {"error" if message.is_error else "result": message.content}
            name = names.get(message.tool_call_id, "")
            answer = types.FunctionResponse(id=message.tool_call_id, name=name, response=result)
            # The results of one turn's calls go back in one content.
            earlier = contents.pop().parts if previous == "tool" else None
            parts = [*(earlier or ()), types.Part(function_response=answer)]
        else:
            parts = _text_and_call_parts(message)
        if parts:
            contents.append(
                types.Content(role="model" if message.role == "assistant" else "user", parts=parts)
            )
        previous = message.role
    return contents


def _text_and_call_parts(message: Message) -> list[types.Part]:
    if kept := _wire.original_form(message, _REPLAY, lambda kept: _message(_restored(kept))):
        return _restored(kept)
    calls = [
        types.FunctionCall(id=c.id, name=c.name, args=_wire.arguments_object(c)) for c in message.tool_calls
    ]
    text = [types.Part(text=message.content)] if message.content else []
    files = [types.Part.from_bytes(data=file.data, mime_type=file.media_type) for file in message.files]
    return [*files, *text, *(types.Part(function_call=call) for call in calls)]


def _restored(kept: list[str]) -> list[types.Part]:
    return [types.Part.model_validate_json(part) for part in kept]


def _parts(response: LlmResponse) -> list[types.Part]:
    return list(response.content.parts or ()) if response.content else []


def _message(parts: list[types.Part]) -> Message:
    functions = [part.function_call for part in parts if part.function_call]
    signed = any(part.thought_signature for part in parts)
    return Message(
        "assistant",
        "".join(part.text or "" for part in parts if not part.thought),
        tuple(_wire.tool_call(call.id, call.name, call.args) for call in functions),
        reasoning="".join(part.text or "" for part in parts if part.thought),
        replay={_REPLAY: [part.model_dump_json(exclude_none=True) for part in parts]} if signed else None,
    )


def _response(finals: list[LlmResponse]) -> ChatResponse:
    last = finals[-1]
    word: Any = last.finish_reason or last.error_code or "stop"
    finish = _chat_wire.finish_reason(getattr(word, "value", word))
    if last.error_code and not last.finish_reason and finish is FinishReason.INCOMPLETE:
        raise ErrorInReply({"message": f"{last.error_code} {last.error_message or ''}"})
    counts = last.usage_metadata or types.GenerateContentResponseUsageMetadata()
    prompt, answer = counts.prompt_token_count or 0, counts.candidates_token_count or 0
    thoughts = counts.thoughts_token_count or 0
    # Gemini counts thoughts beside the answer, and other models within it. The total tells which.
    output = answer if counts.total_token_count == prompt + answer else answer + thoughts
    usage = Usage(prompt, output, counts.cached_content_token_count or 0, thoughts)
    return ChatResponse(_message([part for final in finals for part in _parts(final)]), finish, usage, last)
