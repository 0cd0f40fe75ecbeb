"""Tools to and from AgentScope."""

import json
from typing import Any

from argi_actions._json import DECODER
from argi_actions.adapters._models.replies import Reply
from argi_actions.adapters._models.tool_names import portable_name
from argi_actions.adapters._tools.exporting import (
    Caller,
    ContextSource,
    Exported,
    ExportedAssistant,
    Manager,
    exported_actions,
)
from argi_actions.adapters._tools.importing import Foreign, Options, as_tools, decoded, listed
from argi_actions.errors import ActionFailed, InDoubt, UsageError, needs_extra
from argi_actions.execution import Executor
from argi_actions.tools import ToolRegistry

with needs_extra("agentscope"):
    from agentscope.message import TextBlock, ToolCallBlock, ToolCallState, ToolResultState
    from agentscope.permission import PermissionBehavior, PermissionContext, PermissionDecision
    from agentscope.state import AgentState
    from agentscope.tool import ToolBase, ToolChunk, ToolResponse

_STATE = "_agent_state"


def import_tools(tools: Any, *, namespace: str | None = None, options: Options | None = None) -> ToolRegistry:
    """AgentScope tools as actions. One that cannot be imported is left out, with a warning in the log.

    Each call gets a blank `AgentState`. An error chunk, or a permission of `DENY`, fails the step. A
    `FunctionTool` with a permission of `ASK` needs approval. AgentScope's other prompts for permission, such
    as those of its `Bash` tool, are not put to anyone, so set `approval` on such tools.

    Args:
        tools: One tool, or several.
        namespace: Names each action `namespace.name`.
        options: Options of `@action` by a tool's own name, and under "*" for all. By default a tool is a write.
    """
    native = listed(tools, ToolBase, "AgentScope tools such as FunctionTool(fn)")
    return ToolRegistry(as_tools(native, _foreign, options), namespace=namespace)


def export_tools(executor: Executor, *, context: ContextSource = None) -> list[ToolBase]:
    """The executor's actions as AgentScope tools. A `context` function is given the `AgentState`.

    They behave as the LangChain adapter's do, with `state.session_id` in place of the thread. Arguments that
    AgentScope had to repair into JSON are refused.
    """
    return [_ExportedTool(action) for action in exported_actions(executor, context)]


def export_assistant(
    manager: Manager,
    *,
    name: str = "assistant",
    description: str | None = None,
    context: ContextSource = None,
) -> ToolBase:
    """One AgentScope tool that plans and runs a request. Each agent's session has a session of its own.

    Args:
        name: The tool's name.
        description: What the calling model is told of it. By default, this lists the actions.
        context: The app's context, or a function that makes it from the `AgentState`.
    """
    return _ExportedTool(ExportedAssistant(manager, name, description, context))


def _foreign(tool: ToolBase) -> Foreign:
    if tool.is_external_tool:
        raise UsageError("It is external, so there is nothing to call.")

    async def call(args: dict[str, Any]) -> Any:
        decision = await tool.check_permissions(args, PermissionContext())
        if decision.behavior == PermissionBehavior.DENY:
            raise ActionFailed(decision.message)
        given = await tool(**(args | {_STATE: AgentState()} if tool.is_state_injected else args))
        response = ToolResponse()
        for chunk in [given] if isinstance(given, ToolChunk) else [each async for each in given]:
            response.append_chunk(chunk)
        return _result(tool.name, response)

    # AgentScope asks about nearly every tool by default, so only a choice that the app made counts.
    chosen = getattr(tool, "_permission", None)
    asks = chosen is not None and chosen.behavior == PermissionBehavior.ASK
    inner = getattr(tool, "_func", None)
    return Foreign(tool.name, tool.description, tool.input_schema, call, None, {"approval": asks}, inner)


def _result(name: str, response: ToolResponse) -> Any:
    texts = [block.text for block in response.content if isinstance(block, TextBlock)]
    if response.state == ToolResultState.INTERRUPTED:
        raise InDoubt(f"{name} was interrupted before it gave a result.")
    if response.state != ToolResultState.SUCCESS:
        raise ActionFailed("".join(texts))
    if len(texts) == len(response.content):
        return decoded("".join(texts))
    return [block.model_dump(mode="json", exclude_none=True) for block in response.content]


class _ExportedTool(ToolBase):
    is_state_injected = True

    def __init__(self, exported: Exported) -> None:
        super().__init__()
        self.name, self.description = portable_name(exported.name), exported.description
        self.input_schema = exported.parameters
        self.is_read_only = exported.read_only
        # One at a time, which is how a call is matched to its id.
        self.is_concurrency_safe = False
        self._exported = exported

    async def check_permissions(self, tool_input: dict[str, Any], context: Any) -> PermissionDecision:
        return PermissionDecision(
            behavior=PermissionBehavior.ALLOW, message="The executor's policy and approval apply."
        )

    async def call(self, *_: Any, **args: Any) -> ToolChunk:
        state: AgentState | None = args.pop(_STATE, None)
        block = self._block(state)
        try:
            args = _as_written(args, block.input) if block else args
        except (ValueError, RecursionError):
            # AgentScope mends such text, which would turn a cut-off 1250 into 12.
            reply = Reply("refused", "Nothing was run: the arguments are not complete JSON.")
        else:
            caller = Caller(state, block.id if block else None, state.session_id if state else None)
            reply = await self._exported.call(args, caller)
        ending = ToolResultState.ERROR if reply.is_error else ToolResultState.SUCCESS
        return ToolChunk(content=[TextBlock(text=reply.text)], state=ending)

    def _block(self, state: AgentState | None) -> ToolCallBlock | None:
        """The call that is being made. A tool is not told, but it is the first that has no result yet."""
        waiting = state.get_unfinished_tool_calls(state.context[-1].name) if state and state.context else []
        return next((b for b in waiting if b.name == self.name and b.state != ToolCallState.ASKING), None)


def _as_written(args: dict[str, Any], text: str) -> dict[str, Any]:
    """The arguments with every digit that the model wrote. Raises `ValueError` if its text is not JSON."""
    text = text.strip() or "{}"
    exact, rounded = DECODER.decode(text), json.loads(text)
    if not isinstance(exact, dict):
        return args
    # A value that differs was changed on purpose, as by the app's middleware.
    return {
        name: exact[name] if name in exact and rounded[name] == value else value
        for name, value in args.items()
    }
