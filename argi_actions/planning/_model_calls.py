"""How planners and agents call a model: the retries, the fallback, the time limit, the span and the bill."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Protocol, TypeVar

from argi_actions._json import DECODER, compact
from argi_actions._options import Duration
from argi_actions._options import seconds as as_seconds
from argi_actions.chat import (
    ChatClient,
    ChatRequest,
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    ModelError,
    ModelTimeout,
    ModelUnavailable,
)
from argi_actions.chat._errors import safe_to_show
from argi_actions.errors import UsageError
from argi_actions.planning._budgets import OverBudget
from argi_actions.planning._metering import Payer, Tally, metered
from argi_actions.plans._binding import BadDocument
from argi_actions.tools._tracing import span

logger = logging.getLogger("argi_actions")

T = TypeVar("T")
Piece = TypeVar("Piece", bound=Delta | ChatResponse)

_RETRIES_ON_LAST_TIER = 2
_FIRST_BACKOFF = 0.25
_LONGEST_WAIT_BEFORE_FALLBACK = 1.0
_LONGEST_WAIT_WITHOUT_DEADLINE = 60.0
# A tier that hangs must leave time for the tiers after it.
_SHARE_BEFORE_FALLBACK = 0.6
# OpenTelemetry's names for the reasons that it spells differently.
_FINISH_REASONS = {
    FinishReason.TOOL_CALLS: "tool_call",
    FinishReason.REFUSAL: "content_filter",
    FinishReason.INCOMPLETE: "error",
}


class TierLimits(Protocol):
    """The part of a `Tier` that says how often, and for how long, its model is asked."""

    @property
    def model(self) -> object: ...
    @property
    def max_attempts(self) -> int: ...
    @property
    def max_retries(self) -> int | None: ...
    @property
    def timeout(self) -> Duration | None: ...


class Next(Enum):
    """What to do after a model has replied."""

    STOP = auto()
    ASK_AGAIN = auto()
    FALL_BACK = auto()


Ask = Callable[[int, float], Awaitable[Next | ModelError]]


async def try_tiers(tiers: Sequence[TierLimits], ask: Ask, *, first: int = 0, ends: float = math.inf) -> None:
    """Ask each tier in turn until a reply is good, the tiers run out, or `time.monotonic()` passes `ends`.

    `ask(tier_index, seconds)` makes one attempt and keeps its result. It returns what to do next, or the
    error with which the model failed.
    """
    for index in range(first, len(tiers)):
        is_last, now = index == len(tiers) - 1, time.monotonic()
        tier_ends = ends if is_last else now + (ends - now) * _SHARE_BEFORE_FALLBACK
        if await _try_tier(tiers[index], index, ask, tier_ends, is_last) is Next.STOP:
            return


async def _try_tier(tier: TierLimits, index: int, ask: Ask, ends: float, is_last: bool) -> Next:
    longest_wait = _LONGEST_WAIT_BEFORE_FALLBACK
    if is_last:
        longest_wait = _LONGEST_WAIT_WITHOUT_DEADLINE if ends == math.inf else math.inf
    calls = attempts_used = failures_in_a_row = 0
    timeout = as_seconds("timeout", tier.timeout or math.inf, allow_infinite=True)
    while (seconds := min(timeout, ends - time.monotonic())) > 0:
        try:
            outcome = await ask(index, seconds)
        except AssertionError as failure:
            # A script that was written for 0.1 has no replies for the extra calls that default retries allow.
            is_extra = calls > attempts_used and tier.max_retries is None
            if is_extra and _script_ran_out(tier, failure):
                break
            raise
        calls += 1
        if isinstance(outcome, OverBudget):
            return Next.STOP
        if outcome is Next.STOP or outcome is Next.FALL_BACK:
            return outcome
        error = outcome if isinstance(outcome, ModelError) else None
        failures_in_a_row = failures_in_a_row + 1 if error else 0
        if not error or failures_in_a_row > _free_retries(tier, error, is_last):
            attempts_used += 1
        if attempts_used == tier.max_attempts:
            break
        if error:
            backoff = min(_FIRST_BACKOFF * 2 ** min(failures_in_a_row - 1, 5), longest_wait)
            wait = backoff if error.retry_after is None else error.retry_after
            if not error.retryable or wait > longest_wait or time.monotonic() + wait >= ends:
                break
            await asyncio.sleep(wait)
    return Next.FALL_BACK


def _script_ran_out(tier: TierLimits, failure: AssertionError) -> bool:
    """Any other failed assertion, such as a `NotRecorded`, must reach the test."""
    is_scripted = getattr(tier.model, "is_scripted", False)
    return is_scripted and not getattr(tier.model, "replies", None) and type(failure) is AssertionError


def _free_retries(tier: TierLimits, error: ModelError, is_last: bool) -> int:
    """How often in a row this failure is retried without using up an attempt."""
    if tier.max_retries is not None:
        return tier.max_retries
    # In a script that was written for 0.1, a bare error means that the model is down, and the next reply is
    # for the next request.
    is_bare = error.status is None and error.retry_after is None
    if is_bare and getattr(tier.model, "is_scripted", False):
        return 0
    return _RETRIES_ON_LAST_TIER if is_last else 0


async def within(seconds: float, call: Awaitable[T]) -> T:
    """Await a model call. A timeout, or any exception of the client's own, becomes a `ModelError`."""
    try:
        async with asyncio.timeout(None if seconds == math.inf else seconds):
            return await call
    except (ModelError, BadDocument, UsageError, AssertionError):
        raise
    except TimeoutError:
        raise ModelTimeout("No reply came in time.") from None
    except Exception as error:
        # The exception's text may hold a secret, so the plan or result gets only its type.
        logger.warning("A model call failed with %s: %s", type(error).__name__, safe_to_show(str(error)))
        raise ModelUnavailable(f"It raised {type(error).__name__}.") from None


async def traced_reply(
    client: ChatClient,
    request: ChatRequest,
    on_text: Callable[[str], None] | None = None,
    payer: Payer | None = None,
) -> ChatResponse:
    """Make one metered model call inside an OpenTelemetry span. With `on_text`, the reply is streamed to it.

    `payer` is for a caller that cannot use `charged_to`, such as a generator.
    """
    attributes = {
        "gen_ai.provider.name": client.provider,
        "gen_ai.request.model": client.name,
        "gen_ai.request.max_tokens": request.max_tokens,
        "gen_ai.request.temperature": request.temperature,
        "gen_ai.output.type": "json" if request.output else None,
    }
    with span("chat", client.name, attributes) as current:
        current.prose("gen_ai.input.messages", lambda: compact([_traced(m) for m in request.messages]))
        response = await _reply(client, request, on_text, payer)
        reason, usage = response.finish_reason, response.usage
        current.set(
            {
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
                "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
                "gen_ai.response.finish_reasons": (str(reason),),
            }
        )
        finish = {"finish_reason": _FINISH_REASONS.get(reason, str(reason))}
        current.prose("gen_ai.output.messages", lambda: compact([_traced(response.message) | finish]))
        return response


async def _reply(
    client: ChatClient, request: ChatRequest, on_text: Callable[[str], None] | None, payer: Payer | None
) -> ChatResponse:
    async with metered(client.name, client.provider, request, payer) as tally:
        if on_text is None:
            return _noted(await client.acomplete(request), tally)
        whole = None
        async for piece in client.astream(request):
            if isinstance(_noted(piece, tally), Delta) and piece.text:
                on_text(piece.text)
            whole = piece if isinstance(piece, ChatResponse) else whole
        if whole is None:
            raise ModelUnavailable("The stream ended before its reply.")
        return whole


async def metered_stream(
    client: ChatClient, request: ChatRequest, payer: Payer
) -> AsyncGenerator[Delta | ChatResponse, None]:
    """`client.astream(request)`, metered. Use it with `aclosing`, so that a stream left early counts at once."""
    async with metered(client.name, client.provider, request, payer) as tally:
        async for piece in client.astream(request):
            yield _noted(piece, tally)


def _noted(piece: Piece, tally: Tally) -> Piece:
    if isinstance(piece, ChatResponse):
        arguments = sum(len(call.arguments) for call in piece.message.tool_calls)
        tally.usage, tally.chars = piece.usage, len(piece.text) + arguments
    else:
        tally.chars += len(piece.text) + len(piece.reasoning)
    return piece


def _traced(message: Message) -> dict[str, object]:
    """A message in the form of OpenTelemetry's GenAI conventions."""
    if message.role == "tool":
        answer = {"type": "tool_call_response", "id": message.tool_call_id, "response": message.content}
        return {"role": "tool", "parts": [answer]}
    texts = {"reasoning": message.reasoning, "text": message.content}
    parts: list[dict[str, object]] = [{"type": kind, "content": text} for kind, text in texts.items() if text]
    parts += [{"type": "attachment", "mime_type": f.media_type, "size": len(f.data)} for f in message.files]
    for call in message.tool_calls:
        arguments: object = call.arguments
        with suppress(ValueError, RecursionError):
            arguments = DECODER.decode(call.arguments)
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    return {"role": message.role, "parts": parts}
