"""Which tools a turn may use, and which of them the model sees without searching."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from argi_actions._sync import call_app, run_blocking
from argi_actions.agents._interceptors import AgentTurn, Interceptor
from argi_actions.agents._session import Session
from argi_actions.agents._skills import READ_SKILL, Skills
from argi_actions.chat import Message, ToolCall, ToolSpec
from argi_actions.errors import UsageError
from argi_actions.planning import tool_search
from argi_actions.planning._lookups import LookUps
from argi_actions.planning._shortlist import SHOW_ALL_UP_TO, TOOL_SEARCH
from argi_actions.tools import ActionContext, KeywordSearch, Tool, ToolRegistry, ToolSearch
from argi_actions.tools._policy import Policy, visible_tools
from argi_actions.tools._runtime import ToolRuntime

_MOST_FOUND = 60
# Anthropic takes no more definitions than this in a request.
_MOST_DEFERRED = 10_000
_SEARCH_NOTE = f"You have more tools than are listed. Look with {TOOL_SEARCH} before you say that none fits."


@dataclass
class OfferedTools:
    """One turn's tools. `built_in` has `tool_search` and `read_skill`, which only read and need no run."""

    tools: dict[str, Tool]
    built_in: dict[str, Tool]
    specs: list[ToolSpec]
    prompt: str
    session: Session
    context: ActionContext
    found: list[str]

    async def answer(self, call: ToolCall, args: dict[str, Any]) -> Message:
        self.found.clear()
        lookups = LookUps(list(self.built_in.values()), None, ToolRuntime(), self.context, 1)
        ((text, failed),) = await lookups.call_all([(call.name, args)])
        earlier = [name for name in self.session.found_tools if name not in self.found]
        self.session.found_tools = [*earlier, *self.found][-_MOST_FOUND:]
        return Message("tool", text, tool_call_id=call.id, is_error=failed, found_tools=tuple(self.found))


class Toolbox:
    def __init__(
        self,
        registry: ToolRegistry,
        policy: Policy | None,
        search: ToolSearch | None,
        skills: Skills | None,
        interceptors: Sequence[Interceptor],
    ) -> None:
        self._registry = registry
        self._policy = policy
        self._always_searches = search is not None
        self.search = KeywordSearch(registry) if search is None and len(registry) > SHOW_ALL_UP_TO else search
        self._skills = skills
        self._interceptors = interceptors
        for name, used in ((TOOL_SEARCH, self.search is not None), (READ_SKILL, skills is not None)):
            if used and name in registry:
                raise UsageError(f"The agent has its own tool named {name!r}. Rename yours with name=.")

    async def offer(self, session: Session, turn: AgentTurn) -> OfferedTools:
        tools = list(self._registry)
        if self._policy:
            tools = await visible_tools(self._policy, tools, turn.context)
        built_in, prompt, enabled = [], [], set()
        if self._skills is not None and (catalog := await run_blocking(self._skills._catalog)):
            built_in.append(catalog.reader(tools, session.skills))
            prompt.append(catalog.summary())
            enabled = catalog.tools_of(session.skills)
            locked = catalog.tools_of(catalog) - enabled
            tools = [tool for tool in tools if tool.name not in locked]
        for interceptor in self._interceptors:
            chosen = await call_app(interceptor.choose_tools, tuple(tools), turn)
            if chosen is None or isinstance(chosen, str):
                raise UsageError(f"choose_tools gives a list of tools or of their names, not {chosen!r}.")
            names = {getattr(each, "name", each) for each in chosen}
            tools = [tool for tool in tools if tool.name in names]
        found: list[str] = []
        deferred: set[str] = set()
        listed = tools
        if self.search is not None and (self._always_searches or len(tools) > SHOW_ALL_UP_TO):
            built_in.append(tool_search(self.search, tools, found))
            prompt.append(_SEARCH_NOTE)
            # A provider loads a tool from the message that found it. If that was trimmed, declare the tool.
            in_history = {name for message in session.messages for name in message.found_tools}
            declared = enabled | (set(session.found_tools) - in_history)
            deferred = {tool.name for tool in tools if not tool.always_visible} - declared
            if len(tools) >= _MOST_DEFERRED:
                listed = [tool for tool in tools if tool.name not in deferred or tool.name in in_history]
        specs = [
            ToolSpec(t.name, t.description, t.parameters, t.name in deferred) for t in (*built_in, *listed)
        ]
        return OfferedTools(
            _named(tools), _named(built_in), specs, "\n\n".join(prompt), session, turn.context, found
        )


def _named(tools: Sequence[Tool]) -> dict[str, Tool]:
    return {tool.name: tool for tool in tools}
