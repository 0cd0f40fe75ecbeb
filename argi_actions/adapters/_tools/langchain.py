"""Tools to and from LangChain."""

from typing import Any

from pydantic import BaseModel, PrivateAttr

from argi_actions._sync import run_sync
from argi_actions.adapters._models.tool_names import portable_name
from argi_actions.adapters._tools.exporting import (
    Caller,
    ContextSource,
    Exported,
    ExportedAssistant,
    Manager,
    exported_actions,
)
from argi_actions.adapters._tools.importing import Foreign, Options, as_tools, listed
from argi_actions.errors import ActionFailed, UsageError, needs_extra
from argi_actions.execution import Executor
from argi_actions.tools import ToolRegistry

with needs_extra("langchain"):
    from langchain_core.messages import ToolMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, ToolException
    from langchain_core.utils.function_calling import convert_to_openai_function
    from langchain_core.utils.pydantic import get_fields


def import_tools(tools: Any, *, namespace: str | None = None, options: Options | None = None) -> ToolRegistry:
    """LangChain tools as actions. One that cannot be imported is left out, with a warning in the log.

    A `ToolException` fails the step, and its text is shown. A tool with a required injected argument is left
    out.

    Args:
        tools: One tool, or several.
        namespace: Names each action `namespace.name`.
        options: Options of `@action` by a tool's own name, and under "*" for all. By default a tool is a write.
    """
    native = listed(tools, BaseTool, "LangChain tools, such as a toolkit's get_tools()")
    return ToolRegistry(as_tools(native, _foreign, options), namespace=namespace)


def export_tools(executor: Executor, *, context: ContextSource = None) -> list[BaseTool]:
    """The executor's actions as LangChain tools. A `context` function is given the `RunnableConfig`.

    Each call is a plan of one step. The model gets the action's result, or an object with a `status` such as
    "refused" or "awaiting_approval" and a `message`. It can never approve. `grounded` does not apply, and a
    `context_key` value does not reach the next call. A number of more than 15 digits must be sent as a
    string.

    A replayed call gets its recorded result. It is recognised by the owner, the `thread_id`, the call's id,
    the action and the arguments. Some local servers give every reply's first call the same id. With those, an
    identical write later in the same thread is taken for a replay.
    """
    return [_native(action) for action in exported_actions(executor, context)]


def export_assistant(
    manager: Manager,
    *,
    name: str = "assistant",
    description: str | None = None,
    context: ContextSource = None,
) -> BaseTool:
    """One LangChain tool that plans and runs a request. Each `thread_id` has a session of its own.

    A READY plan runs at once, as far as its first approval. The calling model's text counts as the user's
    words. A question comes back as "needs_input", and the next call answers it.

    Args:
        name: The tool's name.
        description: What the calling model is told of it. By default, this lists the actions.
        context: The app's context, or a function that makes it from the `RunnableConfig`.
    """
    return _native(ExportedAssistant(manager, name, description, context))


def _foreign(tool: BaseTool) -> Foreign:
    declared = convert_to_openai_function(tool)
    if injected := _injected(tool):
        raise UsageError(
            f"It takes {injected[0]!r} from LangChain's own agent. "
            "Wrap it in an @action that supplies the value, with FromContext."
        )
    # A handled error would come back as ordinary text, and the step would pass for a success.
    changes = {"handle_tool_error": False, "handle_validation_error": False}
    strict = tool.model_copy(update={**changes, "args_schema": _filled_by_name(tool.args_schema)})

    async def call(args: dict[str, Any]) -> Any:
        try:
            # Not ainvoke, which takes arguments that hold "type": "tool_call" for a whole call.
            result = await strict.arun(args, config=ensure_config())
        except ToolException as error:
            raise ActionFailed(str(error)) from error
        if isinstance(result, ToolMessage) and result.status == "error":
            raise ActionFailed(result.text)
        return result.content if isinstance(result, ToolMessage) else result

    return Foreign(tool.name, tool.description, declared.get("parameters", {}), call)


def _filled_by_name(schema: Any) -> Any:
    """LangChain shows a model each field's own name, and then validates by its alias, which loses the value."""
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return schema
    if not any(field.validation_alias for field in schema.model_fields.values()):
        return schema
    config = {"populate_by_name": True, "validate_by_name": True}
    return type(schema.__name__, (schema,), {"model_config": config, "__module__": schema.__module__})


def _injected(tool: BaseTool) -> list[str]:
    """The required arguments that are hidden from a model."""
    if not isinstance(tool.args_schema, type):
        return []
    fields: dict[str, Any] = get_fields(tool.args_schema)
    return [
        name
        for name, field in fields.items()
        if name not in get_fields(tool.tool_call_schema)  # type: ignore[arg-type]
        and (field.is_required() if hasattr(field, "is_required") else field.required)
    ]


class _ExportedTool(BaseTool):
    _exported: Exported = PrivateAttr()

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> Any:
        # As one value, so that an action's own parameter may be called "config" or "run_manager".
        return (self._parse_input(tool_input, tool_call_id), tool_call_id), {}

    def _run(self, args: dict[str, Any], call_id: str | None, config: RunnableConfig) -> Any:
        return run_sync(self._arun(args, call_id, config))

    async def _arun(self, args: dict[str, Any], call_id: str | None, config: RunnableConfig) -> Any:
        config = ensure_config(config)
        thread = config["configurable"].get("thread_id")
        reply = await self._exported.call(
            args, Caller(config, call_id, None if thread is None else str(thread))
        )
        if call_id is None:
            return reply.data
        status = "error" if reply.is_error else "success"
        return ToolMessage(reply.text, tool_call_id=call_id, name=self.name, status=status)


def _native(exported: Exported) -> BaseTool:
    tool = _ExportedTool(
        name=portable_name(exported.name), description=exported.description, args_schema=exported.parameters
    )
    tool._exported = exported
    return tool
