"""The app's hooks around an agent's model and tool calls."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from argi_actions.chat import ChatRequest, ChatResponse, Message
from argi_actions.execution import StepResult
from argi_actions.tools import ActionContext, Tool


@dataclass(frozen=True, slots=True)
class AgentTurn:
    """Where an agent stands. `number` counts the model's turns on this request, from 1."""

    session_id: str
    request: str
    number: int
    messages: Sequence[Message]
    context: ActionContext


class Interceptor:
    """Override what you need, with plain or async methods. The first in an agent's list is the outermost.

    A tool call has two hooks and no wrapper, since it may wait for approval and end in another process.

    A hook may be called again after a crash, so keep side effects in actions.
    """

    def choose_tools(
        self, tools: Sequence[Tool], turn: AgentTurn
    ) -> Iterable[Tool | str] | Awaitable[Iterable[Tool | str]]:
        """Those of `tools` that this turn may use. It is asked again before a paused turn goes on."""
        return tools

    def around_model(
        self, request: ChatRequest, proceed: Callable[[ChatRequest], Awaitable[ChatResponse]], turn: AgentTurn
    ) -> ChatResponse | Awaitable[ChatResponse]:
        """Change the request or the reply, or give a reply without calling `proceed`."""
        return proceed(request)

    def before_tool(
        self, name: str, args: dict[str, Any], turn: AgentTurn
    ) -> Mapping[str, Any] | str | Awaitable[Mapping[str, Any] | str | None] | None:
        """Give other arguments, or text that answers in the tool's place. `ActionFailed` stops the batch."""
        return None

    def after_tool(self, step: StepResult, text: str, turn: AgentTurn) -> str | Awaitable[str | None] | None:
        """Give what the model should read in place of `text`. The ledger keeps the true result."""
        return None
