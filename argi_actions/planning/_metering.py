"""Who pays for a model call. Each call is held to their budgets before it starts, and is reported once."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from decimal import Decimal

from argi_actions._json import compact, fields_of
from argi_actions.chat import ChatRequest, ModelTimeout, Usage
from argi_actions.chat._files import estimated_tokens
from argi_actions.chat._messages import files_in
from argi_actions.errors import StoreError
from argi_actions.planning._budgets import Budget, Model
from argi_actions.tools._context import ActionContext, Context, as_context
from argi_actions.tools._events import Listener, emit, listen

logger = logging.getLogger("argi_actions")

_CHARS_IN_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Payer:
    """The user for whom models are called, and each budget with the context in which it counts."""

    context: ActionContext = field(default_factory=ActionContext)
    budgets: tuple[tuple[Budget, ActionContext], ...] = ()
    listener: Listener | None = None

    @classmethod
    def of(cls, context: Context, budgets: Iterable[Budget], listener: Listener | None = None) -> "Payer":
        """Inside another payer's work, as for a sub-agent, that payer's budgets hold too."""
        outer, given = current_payer(), as_context(context)
        if not (given.owner or given.tenant) and (outer.context.owner or outer.context.tenant):
            given = outer.context
        return cls(given, (*outer.budgets, *((budget, given) for budget in budgets)), listener)


_payer: ContextVar[Payer | None] = ContextVar("argi_payer", default=None)


def current_payer() -> Payer:
    return _payer.get() or Payer()


@contextmanager
def charged_to(context: Context, budgets: Iterable[Budget]) -> Iterator[None]:
    """The model calls in this block are made for `context`, and count against `budgets`."""
    token = _payer.set(Payer.of(context, budgets))
    try:
        yield
    finally:
        _payer.reset(token)


@dataclass(slots=True)
class Tally:
    """What is known of one call so far. Its maker sets `usage` when the reply has come."""

    usage: Usage | None = None
    #: The length of the reply's text so far.
    chars: int = 0


@asynccontextmanager
async def metered(
    name: str, provider: str = "unknown", request: ChatRequest | None = None, payer: Payer | None = None
) -> AsyncIterator[Tally]:
    """Wrap one call of the model `name`. Raises `OverBudget` in place of the call.

    With the `request`, a call that used tokens and did not say how many is counted by an estimate.
    """
    payer, model, tally = payer or current_payer(), Model(name, provider), Tally()
    for budget, context in payer.budgets:
        if request:
            budget._cost_of(model, Usage())
        await budget._require_room(context)
    given_up = False
    try:
        yield tally
    except (asyncio.CancelledError, TimeoutError, ModelTimeout):
        given_up = True  # The provider may bill for it all the same.
        raise
    finally:
        usage, was_served = tally.usage or Usage(), given_up or tally.chars or tally.usage is not None
        estimated = bool(request and payer.budgets and was_served and not usage.total_tokens)
        if request and estimated:
            in_files = sum(map(estimated_tokens, files_in(request)))
            usage = Usage(_tokens_in(_length_of(request)) + in_files, _tokens_in(tally.chars))
        if usage.total_tokens:
            await _report(payer, model, usage, estimated)


def _length_of(request: ChatRequest) -> int:
    calls = (call.arguments for message in request.messages for call in message.tool_calls)
    tools = (tool.description + compact(tool.parameters) for tool in request.tools)
    return sum(map(len, (*(message.content for message in request.messages), *calls, *tools)))


def _tokens_in(chars: int) -> int:
    return -(-chars // _CHARS_IN_A_TOKEN)


async def _report(payer: Payer, model: Model, usage: Usage, estimated: bool) -> None:
    # Budgets that share a count add to it once, with the price that one of them knows.
    counts: dict[object, tuple[Budget, ActionContext, Decimal | None]] = {}
    for budget, context in payer.budgets:
        count, cost = (id(budget._store), budget._key(context)), budget._cost_of(model, usage)
        if count not in counts or counts[count][2] is None:
            counts[count] = budget, context, cost
    with listen(payer.listener):
        emit(
            "model_called",
            model=model.name,
            provider=model.provider,
            owner=payer.context.owner,
            tenant=payer.context.tenant,
            **fields_of(usage),
            cost=next((f"{cost:f}" for _, _, cost in counts.values() if cost is not None), None),
            estimated=estimated,
        )
    if counts:
        # A caller that is cancelled now has still used the tokens.
        await asyncio.shield(_count(counts.values(), usage))


async def _count(counts: Iterable[tuple[Budget, ActionContext, Decimal | None]], usage: Usage) -> None:
    for budget, context, cost in counts:
        try:
            await budget._add(context, usage, cost)
        except StoreError as error:
            # The reply is paid for, so it is used. While the store is down, no further call starts.
            logger.error("%d tokens could not be counted against a budget: %s", usage.total_tokens, error)
