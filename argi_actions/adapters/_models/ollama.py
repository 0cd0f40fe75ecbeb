"""Finding out whether Ollama has cut a prompt, or cannot show its pictures to the model.

Ollama shortens a prompt that is longer than the model's context, and answers as if nothing had happened. It
first drops old messages, and then the start of what is left. Only its own API can tell whether it did.
"""

from contextlib import suppress

from pydantic_core import to_json

from argi_actions.adapters._models import chat_wire as _chat_wire
from argi_actions.adapters._models import wire as _wire
from argi_actions.adapters._models.sdk import ClientPerLoop
from argi_actions.adapters._models.wire import Json
from argi_actions.chat import ChatRequest, File, Message, RequestRejected, Usage
from argi_actions.chat._files import base64_of
from argi_actions.chat._messages import files_in
from argi_actions.errors import needs_extra

with needs_extra("openai"):
    import openai

_DEFAULT_CONTEXT = 4096
_USUAL_BYTES_PER_TOKEN = 4
# An upper bound on what a chat template adds around one message.
_TOKENS_AROUND_A_MESSAGE = 64
# What Ollama allows for a picture when it chooses the messages to drop, whatever the picture really takes.
_TOKENS_FOR_A_PICTURE = 768
_FEWEST_TOKENS_IN_A_PICTURE = 32
_NO_RETRIES = {"max_retries": 0}


class ContextGuard:
    """Refuses a request that does not fit the context of one model on one server."""

    def __init__(self, model: str, base_url: str, clients: ClientPerLoop) -> None:
        self._model, self._clients = model, clients
        self._api_url = f"{base_url.removesuffix('/v1')}/api"
        #: The context's size in tokens, as the server last reported it.
        self._context: int | None = None

    async def check_request(self, request: ChatRequest) -> None:
        """Spare a slow machine from reading a prompt that is plainly too long."""
        if pictures := files_in(request):
            await self._check_pictures(pictures)
        if _likely_tokens(request) > (self._context or _DEFAULT_CONTEXT) and await self._is_too_long(request):
            raise self._refusal(request)

    async def check_reply(self, request: ChatRequest, usage: Usage) -> None:
        if await self._was_cut(request, usage):
            raise self._refusal(request)

    async def _was_cut(self, request: ChatRequest, usage: Usage) -> bool:
        read, loaded = usage.input_tokens, await self._loaded_contexts()
        if loaded is None:
            # A proxy hides Ollama's own API. The only sign left is a count as round as a context's size.
            return 0 < read < _likely_tokens(request) and read % 1024 == 0
        context = loaded.get(self._model.lower().removesuffix(":latest"))
        if not context:
            return await self._is_too_long(request, read)
        self._context = context
        # A reply that outgrows the context pushes out the start of the prompt too.
        if read >= context or usage.total_tokens > context:
            return True
        # Ollama drops a message only if it does not fit, and a token takes at least one byte.
        history = [
            message for message in _wire.merge_neighbours(request.messages)[:-1] if message.role != "system"
        ]
        longest = max((len(to_json(_native_message(message))) for message in history), default=0)
        # Some versions keep only half a context of a prompt that is too long.
        pictures = len(files_in(request)) * _TOKENS_FOR_A_PICTURE
        has_room = read + max(read, longest) + pictures + _TOKENS_AROUND_A_MESSAGE < context
        return not has_room and await self._is_too_long(request, read)

    async def _check_pictures(self, pictures: list[File]) -> None:
        client, shown = await self._clients.get(), None
        with suppress(openai.APIError, ValueError):
            url, body = f"{self._api_url}/show", {"model": self._model}
            shown = await client.post(url, body=body, cast_to=object, options=_NO_RETRIES)
        if not isinstance(shown, dict):
            return
        # Some versions give a model with no vision the text alone, and report no error.
        if "vision" not in (shown.get("capabilities") or ["vision"]):
            raise RequestRejected(f"{self._model}: Ollama says that this model has no vision.")
        # A model with a separate projector runs on llama.cpp, where a WebP picture crashes it for every user.
        if shown.get("projector_info") and any(file.media_type == "image/webp" for file in pictures):
            raise RequestRejected(f"{self._model}: Ollama cannot give WebP to this model. Send PNG or JPEG.")

    async def _loaded_contexts(self) -> dict[str, int] | None:
        """The context size of each model in the server's memory, or None if the server does not say."""
        client = await self._clients.get()
        with suppress(openai.APIError, KeyError, TypeError, ValueError):
            reply = await client.get(f"{self._api_url}/ps", cast_to=object, options=_NO_RETRIES)
            return {m["name"].lower().removesuffix(":latest"): m["context_length"] for m in reply["models"]}
        return None

    async def _is_too_long(self, request: ChatRequest, read: int = 0) -> bool:
        """Have Ollama read the prompt with cutting turned off. Its prompt cache makes this cheap.

        Ollama also drops pictures that would fit. Then the whole prompt has more tokens than the reply `read`.
        """
        client = await self._clients.get()
        body = {"model": self._model, "stream": False, "truncate": False, "options": {"num_predict": 1}}
        body |= _native_prompt(request, with_pictures=True)
        try:
            reply = await client.post(f"{self._api_url}/chat", body=body, cast_to=object, options=_NO_RETRIES)
        except openai.APIStatusError as error:
            return "context" in str(error.body) and "exceed" in str(error.body)
        whole = _wire.token_count(reply, "prompt_eval_count")
        return bool(read and files_in(request)) and whole > read + _FEWEST_TOKENS_IN_A_PICTURE

    def _refusal(self, request: ChatRequest) -> RequestRejected:
        pictures = len(files_in(request)) * _TOKENS_FOR_A_PICTURE
        needed = max(_likely_tokens(request) + pictures + 1024, self._context or _DEFAULT_CONTEXT)
        size = f" of {self._context} tokens" if self._context else ""
        return RequestRejected(
            f"{self._model}: the request does not fit Ollama's context length{size}, so Ollama would cut the "
            f"prompt. Start Ollama with OLLAMA_CONTEXT_LENGTH={1 << needed.bit_length()}, "
            f"or send fewer {'pictures' if pictures else 'actions or messages'}."
        )


def _likely_tokens(request: ChatRequest) -> int:
    return len(to_json(_native_prompt(request), fallback=dict)) // _USUAL_BYTES_PER_TOKEN


def _native_prompt(request: ChatRequest, *, with_pictures: bool = False) -> Json:
    messages: list[Json] = []
    for message in _wire.merge_neighbours(request.messages):
        # Ollama's Chat Completions API makes a message of each picture, so the same is counted here.
        pictures = message.files if with_pictures else ()
        messages += [{"role": "user", "images": [base64_of(file)]} for file in pictures]
        if message.content.strip() or not pictures:
            messages.append(_native_message(message))
    return {"messages": messages, "tools": _chat_wire.tools(request)}


def _native_message(message: Message) -> Json:
    result: Json = {"role": message.role, "content": _wire.result_text(message)}
    if message.tool_calls:
        result["tool_calls"] = [
            {"function": {"name": call.name, "arguments": _wire.arguments_object(call)}}
            for call in message.tool_calls
        ]
    return result
