"""Read-only tools that a model may call while it plans."""

from collections.abc import Sequence
from typing import Any

from argi_actions._text import quoted, result_for_model
from argi_actions.chat import ToolSpec
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._runtime import NotCleared, ToolRuntime


class LookUps:
    """The look-ups of one attempt, within a budget of calls.

    `search` is the planner's own tool, so the app's policy is not asked about it: it has already been
    applied to all that a search can find.
    """

    def __init__(
        self,
        tools: Sequence[Tool],
        search: Tool | None,
        runtime: ToolRuntime,
        context: ActionContext,
        budget: int,
    ) -> None:
        self.tools = {tool.name: tool for tool in (*tools, search) if tool}
        self.budget = budget
        self._search = search
        self._runtime = runtime
        self._context = context

    @property
    def specs(self) -> list[ToolSpec]:
        return [ToolSpec(tool.name, tool.description, tool.parameters) for tool in self.tools.values()]

    async def call_all(self, calls: Sequence[tuple[Any, Any]]) -> list[tuple[str, bool]]:
        """For each name and arguments, the text for the model, and whether it is an error."""
        allowed, self.budget = self.budget, max(self.budget - len(calls), 0)
        # One at a time, as they often share a connection.
        answers = [await self._call(name, args) for name, args in calls[:allowed]]
        return [*answers, *[("No look-ups are left. Send the plan now.", True)] * len(calls[allowed:])]

    async def _call(self, name: Any, args: Any) -> tuple[str, bool]:
        tool = self.tools.get(name) if isinstance(name, str) else None
        if tool is None:
            known = ", ".join(self.tools)
            return (
                f"{quoted(name)} is not a look-up (they are: {known}). Actions go in the plan, after those.",
                True,
            )
        if not isinstance(args, dict):
            return "The arguments must be a JSON object.", True
        runtime, context = self._runtime, self._context
        if tool is self._search:
            runtime, context = ToolRuntime(), context._inside_scope({})
        try:
            outcome = await runtime.call(await runtime.clear(tool, args, context), context)
            if outcome.status != "succeeded":
                return str(outcome.error), True
            if not tool.show_result:
                return "It succeeded. Its result is hidden.", False
            return result_for_model(tool.dump_result(outcome.value)), False
        except NotCleared as refusal:
            return str(refusal), True
        except ValueError:
            return f"The result of {tool.name} has no JSON form.", True
