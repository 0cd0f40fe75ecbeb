"""One reply from the first of an agent's models that gives a whole one."""

import dataclasses
from collections.abc import Sequence

from argi_actions.chat import (
    ChatClient,
    ChatRequest,
    ChatResponse,
    ModelError,
    ModelUnavailable,
    open_model,
)
from argi_actions.errors import UsageError
from argi_actions.planning import Tier
from argi_actions.planning._budgets import OverBudget
from argi_actions.planning._model_calls import Next, traced_reply, try_tiers, within
from argi_actions.planning._redaction import Redact
from argi_actions.planning._tiers import redacted
from argi_actions.tools._events import emit


class Models:
    def __init__(self, models: Sequence[str | ChatClient | Tier], redact: Redact | None = None) -> None:
        self._tiers: list[tuple[ChatClient, Tier]] = []
        for model in models:
            tier = model if isinstance(model, Tier) else Tier(model)
            tier = tier if redact is None else redacted(tier, redact)
            client = open_model(tier.model) if isinstance(tier.model, str) else tier.model
            if not isinstance(client, ChatClient) or not client.capabilities.tools:
                raise UsageError(
                    f"An agent's model must be a chat model that calls tools, which {type(client).__name__} "
                    "is not. A model that only plans goes in a planner: Agent(Planner(model, actions))."
                )
            self._tiers.append((client, tier))
        self.clients = [client for client, _ in self._tiers]

    async def reply(
        self, request: ChatRequest, streamed: bool, authors: list[str] | None = None
    ) -> ChatResponse:
        """Raises the last `ModelError` if every attempt fails. The model that answers is added to `authors`."""
        outcomes: list[ChatResponse | ModelError] = []

        async def ask(index: int, seconds: float) -> Next | ModelError:
            client, tier = self._tiers[index]
            try:
                outcomes.append(await within(seconds, _whole_reply(client, tier, request, streamed)))
            except ModelError as error:
                emit("model_failed", model=client.name, error=type(error).__name__)
                outcomes.append(error)
                return error
            if authors is not None:
                authors.append(client.name)
            return Next.STOP

        await try_tiers([tier for _, tier in self._tiers], ask)
        if isinstance(last := outcomes[-1], ModelError):
            raise last
        return last


def why_no_reply(subject: str, error: ModelError) -> str:
    if isinstance(error, OverBudget):
        return error.reply
    return f"{subject} failed ({type(error).__name__}): {str(error)[:500]}"


def _tell_text(text: str) -> None:
    emit("text", text=text)


async def _whole_reply(client: ChatClient, tier: Tier, request: ChatRequest, streamed: bool) -> ChatResponse:
    request = dataclasses.replace(request, max_tokens=request.max_tokens or tier.max_tokens)
    response = await traced_reply(client, request, _tell_text if streamed else None)
    if not response.is_complete:
        raise ModelError(f"The reply is not whole ({response.finish_reason}), so none of it was used.")
    if not response.text.strip() and not response.message.tool_calls:
        raise ModelUnavailable("The reply is empty.")
    return response
