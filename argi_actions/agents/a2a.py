"""A remote A2A agent as a tool."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Annotated, Any, Unpack

from argi_actions._options import Duration, seconds
from argi_actions._sync import sync_form
from argi_actions._text import quoted
from argi_actions.errors import ActionFailed, ArgiError, InDoubt, UsageError, needs_extra
from argi_actions.tools import ActionContext, Param, Tool, action
from argi_actions.tools._action import OptionArguments

with needs_extra("a2a"):
    import httpx
    from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
    from a2a.helpers import get_data_parts, get_text_parts, new_text_message
    from a2a.types import (
        AgentCard,
        CancelTaskRequest,
        GetTaskRequest,
        Part,
        Role,
        SendMessageRequest,
        Task,
        TaskState,
    )
    from a2a.utils.errors import (
        A2AError,
        InvalidParamsError,
        InvalidRequestError,
        TaskNotFoundError,
        UnsupportedOperationError,
    )

__all__ = ["RemoteAgent"]

_AT_WORK = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_STOPPED = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED, TaskState.TASK_STATE_CANCELED)
_POLL = 0.25
_BRIEF_TIMEOUT = 10.0
_LONGEST_TEXT = 2_000


class RemoteAgent:
    """An agent that is reached over the A2A protocol.

    - `url`: the address under which its card is served.
    - `headers`: sent with every request, and to that origin alone.
    - `timeout`: the longest wait for one whole task, in seconds or as a `timedelta`.
    """

    def __init__(
        self, url: str, *, headers: Mapping[str, str] | None = None, timeout: Duration = 120.0
    ) -> None:
        self._timeout = seconds("The timeout", timeout, allow_infinite=True)
        if (
            not isinstance(url, str)
            or not url.startswith(("http://", "https://"))
            or not all(_origin(url)[:2])
        ):
            raise UsageError("An A2A agent's url starts with http:// or https://, and names a host.")
        self._url = url.removesuffix("/.well-known/agent-card.json")
        self._headers = dict(headers or {})

    async def acard(self) -> AgentCard:
        """What the agent says of itself."""
        async with self._http() as http:
            try:
                return await A2ACardResolver(http, self._url).get_agent_card(
                    http_kwargs={"timeout": _BRIEF_TIMEOUT}
                )
            except A2AError as error:
                status = getattr(error, "status_code", None)
                cause = f"status {status}" if status else type(error.__cause__ or error).__name__
                raise ArgiError(
                    f"No agent card could be read from {_origin(self._url)[1]} ({cause})."
                ) from error

    card = sync_form(acard)

    def as_tool(self, name: str, description: str, **options: Unpack[OptionArguments]) -> Tool:
        """A tool that sends one message, and gives the answer's `text` and `data`. It connects only when called.

        The description is yours and not the card's, so the remote side cannot change what your model is told.
        `options` are those of `@action`.

        If the remote agent needs input, the step fails with its question and a `task_id` to answer with.
        After a timeout, a lost connection or `auth-required`, it may still act, so the step is in doubt.
        Numbers in data parts arrive as floats.
        """

        async def send(
            message: Annotated[
                str, Param("The whole request. The agent sees nothing else of this conversation.")
            ],
            context: ActionContext,
            task_id: Annotated[str | None, Param("Only to answer a question that this agent asked.")] = None,
        ) -> dict[str, Any]:
            async with self._connected() as client:
                return await _RemoteTask(client, task_id or "").run(message, context, self._timeout)

        return Tool.from_function(action(name=name, description=description, **options)(send))

    def _http(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(headers=self._headers, timeout=self._timeout)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        try:
            card = await self.acard()
        except ArgiError as error:
            raise ActionFailed(f"{error} Nothing was sent.") from error
        # Calls go to the address in the card, which must not lead credentials or data anywhere else.
        here = [each for each in card.supported_interfaces if _origin(each.url) == _origin(self._url)]
        if not here:
            raise ActionFailed(
                "The agent's card names another address than it was read from, so nothing was sent. "
                "If you trust that address, use it as the url."
            )
        del card.supported_interfaces[:]
        card.supported_interfaces.extend(here)
        async with self._http() as http:
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
            try:
                client = await create_client(card, config)
            except ValueError as error:
                raise ActionFailed(
                    "The agent speaks neither JSON-RPC nor HTTP+JSON. Nothing was sent."
                ) from error
            yield client


class _RemoteTask:
    """One message, followed until its task ends or waits."""

    def __init__(self, client: Client, task_id: str) -> None:
        self._client = client
        self._task_id = task_id
        self._sent = False
        self._accepted = False

    async def run(self, text: str, context: ActionContext, timeout: float) -> dict[str, Any]:
        following = asyncio.ensure_future(asyncio.wait_for(self._follow(text, context), timeout))
        try:
            while not (await asyncio.wait([following], timeout=_POLL))[0]:
                if context.cancelled and self._task_id:
                    with suppress(A2AError):  # It may have ended already, which `following` then finds.
                        return _outcome(await self._client.cancel_task(CancelTaskRequest(id=self._task_id)))
            return following.result()
        except (ActionFailed, InDoubt):
            raise
        except Exception as error:
            if not self._sent or (not self._accepted and _was_turned_away(error)):
                raise ActionFailed(f"The remote agent did not take the message ({_cause(error)}).") from error
            task = f" Its task is {quoted(self._task_id)}." if self._task_id else ""
            raise InDoubt(
                f"The remote agent gave no outcome ({_cause(error)}), and may still act.{task}"
            ) from error
        finally:
            following.cancel()

    async def _follow(self, text: str, context: ActionContext) -> dict[str, Any]:
        message = new_text_message(text, role=Role.ROLE_USER)
        message.message_id = context.idempotency_key or os.urandom(16).hex()
        if self._task_id:
            message.task_id, message.context_id = self._task_id, (await self._task()).context_id
        request = SendMessageRequest(message=message)
        # So that a server which does not stream names its task at once, and that can be cancelled.
        request.configuration.return_immediately = not self._task_id
        if context.cancelled:
            raise ActionFailed("The run was cancelled, so nothing was sent.")
        self._sent = True
        async for event in self._client.send_message(request):
            self._accepted = True
            if event.HasField("message"):
                return _content(list(event.message.parts))
            self._task_id = event.task.id or event.status_update.task_id or self._task_id
            if note := " ".join(get_text_parts(event.status_update.status.message.parts)):
                context.progress(note[:_LONGEST_TEXT])
        while (task := await self._task()).status.state in _AT_WORK:
            await asyncio.sleep(_POLL)
        return _outcome(task)

    async def _task(self) -> Task:
        return await self._client.get_task(GetTaskRequest(id=self._task_id))


def _outcome(task: Task) -> dict[str, Any]:
    state, said = task.status.state, list(task.status.message.parts)
    if state == TaskState.TASK_STATE_COMPLETED:
        return _content([part for artifact in task.artifacts for part in artifact.parts] or said)
    words = quoted("\n".join(get_text_parts(said)), _LONGEST_TEXT)
    if state == TaskState.TASK_STATE_INPUT_REQUIRED:
        raise ActionFailed(
            f"The remote agent asks: {words} To answer, call it with task_id {quoted(task.id)}."
        )
    name = TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", " ")
    # Any other task, such as one that waits for an approval over there, may yet be carried out.
    raise (ActionFailed if state in _STOPPED else InDoubt)(
        f"The remote task {quoted(task.id)} is {name}: {words}"
    )


def _content(parts: list[Part]) -> dict[str, Any]:
    files = [{"name": part.filename, "url": part.url or None} for part in parts if part.url or part.raw]
    content = {"text": "\n".join(get_text_parts(parts)), "data": get_data_parts(parts), "files": files}
    return {key: value for key, value in content.items() if value or key == "text"}


def _was_turned_away(error: Exception) -> bool:
    if isinstance(error.__cause__, httpx.HTTPStatusError):
        return error.__cause__.response.is_client_error
    refusals = (InvalidParamsError, InvalidRequestError, TaskNotFoundError, UnsupportedOperationError)
    return isinstance(error, refusals) or isinstance(error.__cause__, httpx.ConnectError)


def _cause(error: Exception) -> str:
    """The error's type alone, as its text may hold an address with a key in it."""
    if isinstance(error.__cause__, httpx.HTTPStatusError):
        return f"status {error.__cause__.response.status_code}"
    return type(error).__name__


def _origin(url: str) -> tuple[str, str, int | None]:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return "", "", None
    return parsed.scheme, parsed.host, parsed.port
