"""Actions, or an assistant, as an MCP server."""

import asyncio
import json
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from argi_actions._text import quoted
from argi_actions.adapters._mcp.call import McpCall, Progress
from argi_actions.adapters._mcp.forms import Form
from argi_actions.adapters._models.replies import Reply
from argi_actions.adapters._tools.exporting import (
    ContextSource,
    Exported,
    ExportedAssistant,
    Manager,
    allowed,
    exported_actions,
)
from argi_actions.errors import needs_extra
from argi_actions.execution import Executor
from argi_actions.execution._ledger import digest
from argi_actions.execution._status import Refused
from argi_actions.tools._caller_key import caller_key

with needs_extra("mcp"):
    import anyio
    from mcp import MCPError, types
    from mcp.server import Server, ServerRequestContext
    from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
    from mcp.types.version import MODERN_PROTOCOL_VERSIONS

#: In a result's `_meta`: how the call ended.
STATUS_KEY = "argi-actions/status"
#: In a request's `_meta`: a key of the client's choice, which marks a call that is sent again.
IDEMPOTENCY_KEY = "argi-actions/idempotency-key"

_FORM = "form"
_FORM_SECONDS = 24 * 3600


def export_tools(executor: Executor, *, name: str = "argi", context: ContextSource = None) -> Server[Any]:
    """A server of the executor's actions. `name` is the server's.

    `context` is the app's context, or a function that makes it from the `ServerRequestContext`.

    This is the SDK's low-level `Server`. Its `streamable_http_app()` is an ASGI app, and takes the SDK's
    settings for authentication. Each call is a plan of one step. The server does not see the user's words, so
    `grounded` does not apply. An amount of more than 15 digits must be sent as a string.

    Missing values and approvals are asked for by elicitation, and the server trusts the client to show the
    form to a person. A form for a role is put only if `can_approve` accepts the owner. Otherwise the run
    waits for your app. One call puts at most eight forms. Each is good for a day, in the process that put it.

    MCP has no id that marks a repeat, so a second call runs the action again. A client can prevent that with
    the same "argi-actions/idempotency-key" in `_meta`. Within an HTTP session of the earlier protocol, a
    repeated request id does the same. A cancelled request cancels its run.
    """
    return _server(name, exported_actions(executor, context))


def export_assistant(
    manager: Manager,
    *,
    name: str = "assistant",
    description: str | None = None,
    context: ContextSource = None,
) -> Server[Any]:
    """A server with one tool, which plans and runs a request.

    A READY plan runs at once, as far as its first approval. The calling model's text counts as the user's
    words. A question comes back as "needs_input", with a `conversation` handle to send beside the answer.

    Args:
        name: The name of the server and of its tool.
        description: What the calling model is told of the tool. By default, this lists the actions.
        context: The app's context, or a function that makes it from the `ServerRequestContext`.
    """
    return _server(name, [ExportedAssistant(manager, name, description, context)])


class _FirstAnswers:
    """The first answer to each form, which is the one that counts. A form is good only in this process."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[float, types.ElicitResult]] = OrderedDict()

    def first(self, progress: Progress, answer: types.ElicitResult) -> types.ElicitResult:
        now = time.monotonic()
        while self._answers and next(iter(self._answers.values()))[0] < now - _FORM_SECONDS:
            self._answers.popitem(last=False)
        form = digest(progress.call_id, progress.deciding or progress.forms)
        return self._answers.setdefault(form, (now, answer))[1]


def _server(name: str, exported: Sequence[Exported]) -> Server[Any]:
    tools = {tool.name: tool for tool in exported}
    answers = _FirstAnswers()

    async def list_tools(request: ServerRequestContext[Any], _: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_declared(tool) for tool in await allowed(exported, request)])

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {quoted(params.name)}.")
        return await _call(tools[params.name], request, params, answers)

    server: Server[Any] = Server(name, on_list_tools=list_tools, on_call_tool=call_tool)
    # Sealed and tied to its call, so that a client cannot make the state name another run.
    security = RequestStateSecurity.ephemeral(ttl=_FORM_SECONDS)
    server.middleware.append(RequestStateBoundary(security, default_audience=name))
    return server


def _declared(tool: Exported) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.read_only, idempotent_hint=tool.idempotent)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.parameters, annotations=hints
    )


async def _call(
    tool: Exported,
    request: ServerRequestContext[Any],
    params: types.CallToolRequestParams,
    answers: _FirstAnswers,
) -> types.CallToolResult | types.InputRequiredResult:
    try:
        context = await tool.context(request)
    except Refused as refusal:
        return _result(Reply("refused", str(refusal)))
    # Today's protocol ends the request with a form, and the client calls again with the answer.
    # Earlier ones put the form while the request stays open.
    calls_again = request.protocol_version in MODERN_PROTOCOL_VERSIONS
    can_ask = _shows_forms(request) and (calls_again or request.session.can_send_request)
    if params.request_state:
        call = McpCall(tool, context, can_ask, Progress(**json.loads(params.request_state)))
        if (call.progress.owner, call.progress.tenant) != (context.owner, context.tenant):
            raise MCPError(types.INVALID_PARAMS, "The form was put to another user.")
        if not isinstance(answer := (params.input_responses or {}).get(_FORM), types.ElicitResult):
            raise MCPError(types.INVALID_PARAMS, "The answer to the form is missing.")
        step = await _resume(call, answer, answers)
    else:
        progress = Progress(context.owner, context.tenant)
        if key := _request_key(request, params, calls_again):
            who = caller_key(context.owner, context.tenant)
            progress.request_key = progress.call_id = digest(who, key, tool.name, params.arguments)
        call = McpCall(tool, context, can_ask, progress)
        step = await call.start(params.arguments or {})
    while not isinstance(step, Reply):
        if calls_again:
            return _input_required(step, call.progress)
        answer = types.ElicitResult(action="cancel")
        try:
            with suppress(MCPError):
                answer = await request.session.elicit_form(*step, related_request_id=request.request_id)
        except asyncio.CancelledError:
            # The client gave up while the form was open, so the run must not wait for anyone else.
            with anyio.CancelScope(shield=True):
                await _resume(call, answer, answers)
            raise
        step = await _resume(call, answer, answers)
    return _result(step)


async def _resume(call: McpCall, answer: types.ElicitResult, answers: _FirstAnswers) -> Reply | Form:
    answer = answers.first(call.progress, answer)
    return await call.resume(answer.action, answer.content or {})


def _request_key(
    request: ServerRequestContext[Any], params: types.CallToolRequestParams, stateless: bool
) -> object:
    """What tells a request that is sent again from a new one. A request's own id is unique only in a session."""
    if key := (params.meta or {}).get(IDEMPOTENCY_KEY):
        return key
    headers = getattr(request.request, "headers", {})
    session = None if stateless else headers.get("mcp-session-id")
    return session and [session, request.request_id]


def _shows_forms(request: ServerRequestContext[Any]) -> bool:
    capabilities = request.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # A client that names no mode means forms.
    return modes is not None and (modes.form is not None or modes.url is None)


def _input_required(form: Form, progress: Progress) -> types.InputRequiredResult:
    message, schema = form
    ask = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=schema))
    return types.InputRequiredResult(input_requests={_FORM: ask}, request_state=json.dumps(asdict(progress)))


def _result(reply: Reply) -> types.CallToolResult:
    data = reply.data
    return types.CallToolResult(
        content=[types.TextContent(text=reply.text)],
        structured_content=data if isinstance(data, dict) and data.keys() != {"result"} else {"result": data},
        # A client takes any other result to mean that the call was made.
        is_error=reply.is_error or (reply.run is not None and reply.status != "succeeded"),
        _meta={STATUS_KEY: reply.status},
    )
