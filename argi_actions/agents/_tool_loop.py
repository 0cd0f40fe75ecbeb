"""A chat model's turn: its tool calls become one plan, and the run's results become tool messages."""

import dataclasses
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Any

from argi_actions._json import DECODER, depth_exceeds
from argi_actions._sync import call_app
from argi_actions._text import quoted
from argi_actions.agents._grounding import as_plan_data, without_echoes
from argi_actions.agents._interceptors import AgentTurn, Interceptor
from argi_actions.agents._models import Models
from argi_actions.agents._reports import repeats, step_text
from argi_actions.agents._result import AgentStatus
from argi_actions.agents._session import Session
from argi_actions.agents._toolbox import OfferedTools, Toolbox
from argi_actions.chat import ChatRequest, ChatResponse, Message, ToolCall
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.execution import ExecutionResult, StepStatus
from argi_actions.planning import Dialogue, Planner
from argi_actions.planning._templates import today_line
from argi_actions.plans import Plan
from argi_actions.tools import ActionContext
from argi_actions.tools._masking import collecting

_NOT_RUN = "Not run, because another call of this turn was refused. Send it again if it is still needed."


class ToolLoop:
    def __init__(
        self,
        models: Models,
        binder: Planner,
        toolbox: Toolbox,
        instructions: str,
        interceptors: Sequence[Interceptor],
    ) -> None:
        self._models = models
        self._binder = binder
        self._toolbox = toolbox
        self._instructions = instructions
        self._interceptors = interceptors

    async def propose(self, session: Session, context: ActionContext, streamed: bool) -> None:
        """Take one turn, which ends the request, queues a batch, or tells the model what was wrong."""
        turn = _turn(session, context)
        offer = await self._toolbox.offer(session, turn)
        # The date comes last, so that the text before it stays in the provider's cache from day to day.
        texts = (self._instructions, offer.prompt, today_line(context))
        system = [Message("system", text) for text in texts if text]
        request = ChatRequest([*system, *session.messages], offer.specs)
        authors: list[str] = []
        reply = functools.partial(self._models.reply, streamed=streamed, authors=authors)
        with collecting(self._binder._has_sensitive):
            response = await self._ask(self._interceptors, turn, reply, request)
        session.request.usage += response.usage
        session.messages.append(response.message)
        if not (calls := response.message.tool_calls):
            return session.end(AgentStatus.COMPLETED, response.text)
        answers: dict[str, Message] = {}
        faults: dict[str, str] = {}
        steps = []
        for step_id, call in _numbered(calls):
            try:
                args = self._arguments(call, offer)
                if call.name in offer.built_in:
                    answers[step_id] = await offer.answer(call, args)
                elif isinstance(given := await self._intercepted(call.name, args, turn), str):
                    answers[step_id] = Message("tool", given, tool_call_id=call.id)
                else:
                    written = as_plan_data(offer.tools[call.name], given, session)
                    steps.append({"id": step_id, "action": call.name, "args": written})
            except ActionFailed as refusal:
                faults[step_id] = str(refusal) or "This call is not allowed."
        if steps:
            dialogue = Dialogue(
                loose_turns=session.said, results=session.results, untrusted=session.untrusted
            )
            plan = await self._binder.abind({"steps": steps}, context=context, dialogue=dialogue)
            for step_id, problem in self._problems(plan, session):
                faults[step_id] = f"{faults.get(step_id, 'Not run:')} {problem}"
            if not faults:
                return session.queue(
                    dataclasses.replace(plan, model=authors[-1] if authors else None), answers
                )
        for step_id, call in _numbered(calls):
            text = faults.get(step_id) or faults.get("", _NOT_RUN)
            session.messages.append(answers.get(step_id) or _error(call, text))

    async def report(self, session: Session, run: ExecutionResult, context: ActionContext) -> None:
        """Answer every call of the last turn, from its run. A refused run has no steps."""
        assert session.batch is not None
        for planned in session.batch.plan.calls:
            if (name := session.result_name(planned.id)) in session.results:
                session.results[name] = without_echoes(session.results[name], planned)
        steps, turn = {step.id: step for step in run.steps}, _turn(session, context)
        for step_id, call in _numbered(session.messages[-1].tool_calls):
            if (step := steps.get(step_id)) is None:
                answer = session.batch.answers.get(step_id) or _error(call, f"Not run: {run.error}")
            else:
                text = step_text(step, run)
                for interceptor in reversed(self._interceptors):
                    changed = await call_app(interceptor.after_tool, step, text, turn)
                    text = text if changed is None else str(changed)
                failed = step.status is not StepStatus.SUCCEEDED
                answer = Message("tool", text, tool_call_id=call.id, is_error=failed)
            session.messages.append(answer)

    async def withdrawn(self, session: Session, context: ActionContext) -> list[str]:
        """The batch's actions that its turn would no longer be offered."""
        assert session.batch is not None
        # As the interceptors saw it when they chose: before the model's reply.
        turn = dataclasses.replace(_turn(session, context), messages=tuple(session.messages[:-1]))
        offer = await self._toolbox.offer(session, turn)
        return [step.action for step in session.batch.plan.calls if step.action not in offer.tools]

    async def _ask(
        self,
        interceptors: Sequence[Interceptor],
        turn: AgentTurn,
        reply: Callable[[ChatRequest], Awaitable[ChatResponse]],
        request: ChatRequest,
    ) -> ChatResponse:
        if not interceptors:
            return await reply(request)
        proceed = functools.partial(self._ask, interceptors[1:], turn, reply)
        response = await call_app(interceptors[0].around_model, request, proceed, turn)
        if not isinstance(response, ChatResponse):
            raise UsageError(
                f"{type(interceptors[0]).__name__}.around_model must give a ChatResponse, and gave "
                f"{type(response).__name__}. End it with: return await proceed(request)"
            )
        return response

    def _arguments(self, call: ToolCall, offer: OfferedTools) -> dict[str, Any]:
        if call.name not in offer.tools and call.name not in offer.built_in:
            raise ActionFailed(f"{quoted(call.name)} is not one of your tools.")
        try:
            args = DECODER.decode(call.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            args = None
        if not isinstance(args, dict) or depth_exceeds(args, self._binder.limits.nesting):
            raise ActionFailed("The arguments must be one JSON object, and not too deeply nested.")
        return args

    async def _intercepted(self, name: str, args: dict[str, Any], turn: AgentTurn) -> dict[str, Any] | str:
        for interceptor in self._interceptors:
            given = await call_app(interceptor.before_tool, name, args, turn)
            if isinstance(given, str):
                return given
            if not isinstance(given, Mapping | None):
                raise UsageError(f"before_tool gives arguments, text or None, not {type(given).__name__}.")
            args = args if given is None else dict(given)
        return args

    def _problems(self, plan: Plan, session: Session) -> Iterator[tuple[str, str]]:
        yield from ((error.id, error.message) for error in plan.errors)
        for asked in plan.pending_params:
            why = f" ({asked.reason})" if asked.reason else ""
            choices = f" Choices: {quoted(list(asked.choices), 500)}." if asked.choices else ""
            yield asked.step_id, f"{asked.name} is needed{why}.{choices} Do not guess. Ask: {asked.question}"
        yield from repeats(plan, session.request.writes, self._binder.registry)


def _turn(session: Session, context: ActionContext) -> AgentTurn:
    return AgentTurn(
        session.id, session.request.text, session.request.turns, tuple(session.messages), context
    )


def _numbered(calls: Sequence[ToolCall]) -> list[tuple[str, ToolCall]]:
    """Step ids go by position, as a model's own call ids may be anything, and need not differ."""
    return [(f"s{place}", call) for place, call in enumerate(calls, 1)]


def _error(call: ToolCall, text: str) -> Message:
    return Message("tool", text, tool_call_id=call.id, is_error=True)
