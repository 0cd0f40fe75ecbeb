"""Tools to and from Google's Agent Development Kit."""

import uuid
from collections.abc import Callable
from typing import Any

from argi_actions.adapters._models.tool_names import portable_name
from argi_actions.adapters._tools.exporting import (
    Caller,
    ContextSource,
    Exported,
    ExportedAssistant,
    Manager,
    exported_actions,
)
from argi_actions.adapters._tools.importing import Foreign, Options, as_tools, listed, options_for
from argi_actions.errors import ActionFailed, UsageError, needs_extra
from argi_actions.execution import Executor
from argi_actions.tools import ToolRegistry

with needs_extra("adk"):
    from google.adk.agents.invocation_context import InvocationContext
    from google.adk.sessions import InMemorySessionService, Session
    from google.adk.tools.base_tool import BaseTool
    from google.adk.tools.function_tool import FunctionTool
    from google.adk.tools.tool_confirmation import ToolConfirmation
    from google.adk.tools.tool_context import ToolContext
    from google.genai import types


def import_tools(tools: Any, *, namespace: str | None = None, options: Options | None = None) -> ToolRegistry:
    """ADK tools as actions. One that cannot be imported is left out, with a warning in the log.

    One that requires confirmation needs approval.

    Each call gets a blank `ToolContext`. A dict with `error`, or with `"status": "error"`, fails the step.

    Args:
        tools: One tool, or several.
        namespace: Names each action `namespace.name`.
        options: Options of `@action` by a tool's own name, and under "*" for all. By default a tool is a write.
    """
    native = listed(
        tools, (BaseTool, Callable), "ADK tools and functions, such as `await toolset.get_tools()`"
    )
    return ToolRegistry(as_tools(native, lambda tool: _foreign(tool, options), options), namespace=namespace)


def export_tools(executor: Executor, *, context: ContextSource = None) -> list[BaseTool]:
    """The executor's actions as ADK tools. A `context` function is given the `ToolContext`.

    They behave as the LangChain adapter's do, with the ADK session in place of the thread.
    """
    return [_ExportedTool(action) for action in exported_actions(executor, context)]


def export_assistant(
    manager: Manager,
    *,
    name: str = "assistant",
    description: str | None = None,
    context: ContextSource = None,
) -> BaseTool:
    """One ADK tool that plans and runs a request. Each ADK session has a session of its own.

    Args:
        name: The tool's name.
        description: What the calling model is told of it. By default, this lists the actions.
        context: The app's context, or a function that makes it from the `ToolContext`.
    """
    return _ExportedTool(ExportedAssistant(manager, name, description, context))


def _foreign(given: Any, options: Options | None) -> Foreign:
    tool = given if isinstance(given, BaseTool) else FunctionTool(given)
    declared = tool._get_declaration()
    if declared is None:
        raise UsageError("It runs inside the model, so it cannot be a step.")
    asks = bool(getattr(tool, "_require_confirmation", False))

    async def call(args: dict[str, Any]) -> Any:
        # By now, approval has done what ADK's confirmation would.
        context = _tool_context(confirmed=asks or bool(options_for(tool.name, options).get("approval")))
        result = await tool.run_async(args=args, tool_context=context)
        if context.actions.requested_tool_confirmations:
            raise ActionFailed(f"{tool.name} asks for confirmation. Import it with the option approval=True.")
        if context.actions.requested_auth_configs:
            raise ActionFailed(f"{tool.name} asks for a sign-in, which only ADK's own runner can give.")
        if isinstance(result, dict) and (result.get("error") or result.get("status") == "error"):
            raise ActionFailed(str(result.get("error") or result.get("error_message") or result))
        return result

    schema = declared.parameters_json_schema or _json_schema(declared.parameters)
    inner = getattr(tool, "func", None)
    return Foreign(tool.name, tool.description, schema, call, defaults={"approval": asks}, inner=inner)


def _json_schema(schema: types.Schema | None) -> dict[str, Any]:
    return schema.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True) if schema else {}


def _tool_context(confirmed: bool) -> ToolContext:
    """A blank one for each call, so that nothing passes from one user's run to another's."""
    call_id = uuid.uuid4().hex
    invocation = InvocationContext(
        session_service=InMemorySessionService(),
        invocation_id=call_id,
        session=Session(id=call_id, app_name="argi_actions", user_id="argi_actions"),
    )
    confirmation = ToolConfirmation(confirmed=True) if confirmed else None
    return ToolContext(invocation, function_call_id=call_id, tool_confirmation=confirmation)


class _ExportedTool(BaseTool):
    def __init__(self, exported: Exported) -> None:
        super().__init__(name=portable_name(exported.name), description=exported.description)
        self._exported = exported

    def _get_declaration(self) -> types.FunctionDeclaration:
        # A copy, as ADK's models rewrite a schema in place.
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._exported.parameters
        ).model_copy(deep=True)

    async def run_async(self, *, args: dict[str, Any], tool_context: ToolContext) -> Any:
        caller = Caller()
        if tool_context is not None:
            session = tool_context.session
            conversation = repr((session.app_name, session.user_id, session.id))
            caller = Caller(tool_context, tool_context.function_call_id, conversation)
        data = (await self._exported.call(args, caller)).data
        return data if isinstance(data, dict) and data else {"result": data}
