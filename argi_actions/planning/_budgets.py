"""`Budget`: a limit on the tokens or the cost of model calls, counted in a store."""

import decimal
import functools
import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from argi_actions._json import canonical
from argi_actions._options import Duration, as_list, require_count, require_name
from argi_actions._sync import sync_form
from argi_actions.chat import ChatClient, ModelError, Price, Usage
from argi_actions.errors import Conflict, FormatError, UsageError, needs_extra
from argi_actions.language._text import Phrase, join, translate
from argi_actions.storage._store import Record, Store, check_format, require_store
from argi_actions.tools._context import ActionContext, Context, as_context
from argi_actions.tools._periods import (
    EXACT,
    ZERO,
    By,
    Period,
    Totals,
    back_off,
    less,
    require_amount,
    require_by,
    whose,
)

KIND = "budget"
_FORMAT = 1
# OpenTelemetry's names for the providers that genai-prices calls something else.
_PROVIDER_IDS = {
    "gcp.gemini": "google",
    "gcp.vertex_ai": "google",
    "azure.ai.openai": "azure",
    "aws.bedrock": "aws",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
    "unknown": None,
}

_USED_UP = Phrase("budget.used_up", "The limit on the use of the assistant has been reached.")
_RESETS = Phrase("budget.resets", "It resets at {when}.")
_NOBODY = {
    "owner": Phrase("budget.no_owner", "The budget counts by owner, and this call's context has no owner."),
    "tenant": Phrase(
        "budget.no_tenant", "The budget counts by tenant, and this call's context has no tenant."
    ),
}


class OverBudget(ModelError):
    """A budget forbids the call, so no model was asked. `reply` is for the user, in their language."""

    def __init__(self, reply: str) -> None:
        super().__init__(reply)
        self.reply = reply


class Model(NamedTuple):
    name: str
    provider: str


@dataclass(frozen=True, slots=True)
class _Stored:
    tokens: dict[str, tuple[Decimal, float]]
    cost: dict[str, tuple[Decimal, float]]
    format: int = _FORMAT


@functools.cache
def _stored_form() -> TypeAdapter[_Stored]:
    """Built on first use, since most planners have no budget."""
    return TypeAdapter(_Stored)


class Budget:
    """A limit on the use of models, for the `budgets=` of a planner, an agent or a team.

    Once it is used up, no further call starts. A call that is under way finishes, and is counted.

    A limit on cost raises `UsageError` for a model with no price, so give a free model `Price(0, 0)`. A
    provider's surcharge for writing to its cache is not counted. When the budget is used up, a plan has the
    error `over_budget`. An agent or a team stops, and `resume` goes on after the reset.

    Each call that used tokens sends a `model_called` event, with or without a budget. Its data has `model`,
    `provider`, `owner`, `tenant`, `input_tokens`, `output_tokens`, `cached_tokens`, `reasoning_tokens` and
    `cost`. The cost is a decimal as text, or None if no budget has a price. Under a budget, a call that gave
    no counts is taken as one token for four characters, and has `estimated` true.

    Args:
        store: Where the use is counted. Processes that share the store share the budget.
        tokens: The most tokens, of prompts and replies together.
        cost: The most money, in the currency of the prices. That of genai-prices is US dollars.
        per: "day" in the context's time zone, or a duration that ends now.
        by: Whose calls are counted together: each "owner", each "tenant", or "all".
        prices: A `Price` by the model's name. Any other model's price comes from genai-prices.
        name: Budgets with one `name`, `per` and `by` share one count. Give another name to count apart.
    """

    def __init__(
        self,
        store: Store,
        *,
        tokens: int | None = None,
        cost: Decimal | float | str | None = None,
        per: Literal["day"] | Duration = "day",
        by: By = "owner",
        prices: Mapping[str, Price] | None = None,
        name: str = "models",
    ) -> None:
        require_store(store)
        require_by(by)
        if tokens is None and cost is None:
            raise UsageError("A budget needs a limit. Give it tokens=, cost= or both.")
        prices = {} if prices is None else prices
        if not isinstance(prices, Mapping) or not all(isinstance(each, Price) for each in prices.values()):
            raise UsageError('prices maps a model\'s name to a Price, as in {"gpt-5": Price(1.25, 10)}.')
        self._store = store
        self._tokens = None if tokens is None else Decimal(require_count("tokens", tokens, least=0))
        self._cost = None if cost is None else require_amount("cost", cost)
        self._period = Period.of(per, '"day"')
        self._by = by
        self._prices = dict(prices)
        self._name = require_name("name", name)

    async def aleft(self, context: Context = None) -> tuple[int | None, Decimal | None]:
        """The tokens and the cost that `context` has left. Each is None if it has no limit."""
        given = as_context(context)
        if (key := self._key(given)) is None:
            raise UsageError(_NOBODY[self._by]())
        tokens, cost, _ = await self._read(key)
        return (
            None if self._tokens is None else int(less(self._tokens, tokens.used(given))),
            None if self._cost is None else less(self._cost, cost.used(given)),
        )

    left = sync_form(aleft)

    def _key(self, context: ActionContext) -> str | None:
        scope = whose(self._by, context.owner, context.tenant)
        identity = canonical([self._name, self._period.length, scope])
        return None if scope is None else hashlib.sha256(identity.encode()).hexdigest()[:32]

    async def _read(self, key: str) -> tuple[Totals, Totals, int]:
        """The tokens, the cost, and the record's version."""
        record, stored = await self._store.call(self._store.get, KIND, key), _Stored({}, {})
        if record:
            check_format(record, _FORMAT)
            try:
                stored = _stored_form().validate_python(record.data)
            except ValueError:
                raise FormatError(
                    f"The stored budget {key!r} is damaged. Delete it, to count anew."
                ) from None
        version = record.version if record else 0
        return Totals(self._period, stored.tokens), Totals(self._period, stored.cost), version

    async def _require_room(self, context: ActionContext) -> None:
        if (key := self._key(context)) is None:
            raise OverBudget(translate(_NOBODY[self._by](), context.locale))
        tokens, cost, _ = await self._read(key)
        for most, totals in ((self._tokens, tokens), (self._cost, cost)):
            if most is not None and totals.used(context) >= most:
                when = totals.resets(context, most.next_minus(EXACT)) if most else None
                raise OverBudget(translate(join([_USED_UP(), when and _RESETS(when=when)]), context.locale))

    async def _add(self, context: ActionContext, usage: Usage, spent: Decimal | None) -> None:
        key, scope, now = (
            self._key(context),
            whose(self._by, context.owner, context.tenant),
            context.now.timestamp(),
        )
        assert key and scope
        owner, tenant = scope
        for races_lost in itertools.count():
            tokens, cost, version = await self._read(key)
            tokens.add(Decimal(usage.total_tokens), now)
            cost.add(spent or ZERO, now)
            data = _stored_form().dump_python(_Stored(tokens.stored(now), cost.stored(now)), mode="json")
            record = Record(
                KIND, key, {**data, "tenant": tenant}, version, owner=owner, keep=True, tenant=tenant
            )
            try:
                await self._store.call(self._store.put, record)
                return
            except Conflict:
                await back_off(races_lost)

    def _cost_of(self, model: Model, usage: Usage) -> Decimal | None:
        """None if the budget has no use for it. Raises `UsageError` if it has, and knows no price."""
        if price := self._prices.get(model.name):
            cached = price.input if price.cached is None else price.cached
            fresh = usage.input_tokens - usage.cached_tokens
            parts = ((fresh, price.input), (usage.cached_tokens, cached), (usage.output_tokens, price.output))
            with decimal.localcontext(EXACT):
                return sum((count * Decimal(str(rate)) for count, rate in parts), ZERO) / 1_000_000
        return None if self._cost is None else _listed_cost(model, usage)


def _listed_cost(model: Model, usage: Usage) -> Decimal:
    with needs_extra("prices"):
        import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        output_tokens=usage.output_tokens,
    )
    provider = _PROVIDER_IDS.get(model.provider, model.provider)
    try:
        return genai_prices.calc_price(counts, model.name, provider_id=provider).total_price
    except LookupError:
        raise UsageError(
            f"The budget limits cost, and genai-prices has no price for {model.name!r}. "
            f"Give it prices={{{model.name!r}: Price(input, output)}}."
        ) from None


def checked_budgets(given: Iterable[Budget] | Budget, clients: Iterable[ChatClient]) -> list[Budget]:
    """Raises now if a model has no price, and not on the day when it is first needed as a fallback."""
    budgets: list[Budget] = as_list(given)
    if not all(isinstance(budget, Budget) for budget in budgets):
        raise UsageError("Each of budgets must be a Budget, such as Budget(store, tokens=100_000).")
    for client, budget in itertools.product(clients, budgets):
        budget._cost_of(Model(client.name, client.provider), Usage())
    return budgets
