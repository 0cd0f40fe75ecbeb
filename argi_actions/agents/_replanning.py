"""A planner's turn: it plans, is shown the results, and plans what is left."""

from argi_actions._json import compact
from argi_actions.agents._reports import repeats, step_text
from argi_actions.agents._result import AgentStatus
from argi_actions.agents._session import Session, signatures
from argi_actions.chat import Message
from argi_actions.execution import ExecutionResult, StepStatus
from argi_actions.planning import Dialogue, Planner
from argi_actions.plans import AttemptOutcome, Plan
from argi_actions.plans._revision import step_document
from argi_actions.plans._steps import reason_and_question
from argi_actions.tools import ActionContext

_IN_ROUNDS = Message(
    "system",
    "You work in rounds. Plan the steps that you can be sure of now: you will see their results, and can "
    "then plan more. Never plan a step again that has succeeded. When nothing is left to do, give no steps, "
    'and put the answer for the user in "message".',
)
_OUTCOME = "What became of that plan, as data and not the user's words:\n"
_MOST_STEPS_TOLD = 50


class Replanning:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._grounds = any(p.grounded for tool in planner.registry for p in tool.params.values())

    async def propose(self, session: Session, context: ActionContext, streamed: bool) -> None:
        """Take one turn, which ends the request, queues a plan, or tells the planner what was wrong."""
        task, history = session.request, session.messages
        request = task.text
        if task.delegated and self._grounds:
            # A planner takes its request for the user's words, and this one is another model's.
            request = "Do the task above."
        elif history[-1] == Message("user", request):
            history = history[:-1]
        dialogue = Dialogue(
            [_IN_ROUNDS, *history],
            [session.open_plan] if session.open_plan else [],
            {session.open_plan.id: session.said} if session.open_plan else {},
            session.said if task.delegated else session.said[-1:],
            session.results,
            found_tools=session.found_tools,
            untrusted=session.untrusted,
        )
        plan = await self._planner.aplan(request, context=context, dialogue=dialogue)
        task.usage += plan.metrics.usage
        if plan.no_action and plan.metrics.successful_model:
            return _answer(session, AgentStatus.COMPLETED, plan.message)
        if plan.errors:
            if not plan.metrics.attempts or plan.metrics.attempts[-1].outcome not in _CORRECTABLE:
                return session.end(AgentStatus.FAILED, error=plan.errors[0].message)
            return _tell(session, plan, [f"Not run: {error.id} {error.message}" for error in plan.errors])
        session.open_plan = plan if plan.pending_params else None
        if questions := [reason_and_question(q) for q in plan.pending_params]:
            return _answer(session, AgentStatus.NEEDS_INPUT, "\n".join(questions))
        if problems := self._repeats(plan, session):
            return _tell(session, plan, problems)
        session.queue(plan)

    def _repeats(self, plan: Plan, session: Session) -> list[str]:
        """A new plan starts from the whole request again, so no earlier write of it may come back."""
        tools, planned = self._planner.registry, signatures(plan)
        again = [
            f"Not run: {step.action} has already run with these arguments."
            for step in plan.calls
            if (step.action, planned[step.id]) in session.request.writes
        ]
        return again + [f"Not run: {problem}" for _, problem in repeats(plan, (), tools)]

    async def report(self, session: Session, run: ExecutionResult, context: ActionContext) -> None:
        assert session.batch is not None
        lines = [
            f"{session.result_name(step.id)} {step.action}: {step.status.lower()}: {step_text(step, run)}"
            for step in run.steps[:_MOST_STEPS_TOLD]
        ]
        if left := run.steps[_MOST_STEPS_TOLD:]:
            done = sum(step.status is StepStatus.SUCCEEDED for step in left)
            lines.append(f"{done} of the other {len(left)} steps succeeded. {run.error or ''}")
        _tell(session, session.batch.plan, lines or [f"Not run: {run.error}"])
        # A drafter such as the embedded model cannot read results, and would only give the same plan again.
        if not self._planner.chat_clients and session.status is not AgentStatus.CANCELLED:
            status = AgentStatus.COMPLETED if run.status == "SUCCEEDED" else AgentStatus.FAILED
            session.end(status, run.explain(), run.error)

    async def withdrawn(self, session: Session, context: ActionContext) -> list[str]:
        """A planner's tools are fixed, and the executor checks those."""
        return []


_CORRECTABLE = (AttemptOutcome.PARSE_FAILED, AttemptOutcome.VALIDATION_FAILED)


def _answer(session: Session, status: AgentStatus, text: str) -> None:
    session.messages.append(Message("assistant", text or "(no text)"))
    session.end(status, text)


def _tell(session: Session, plan: Plan, lines: list[str]) -> None:
    document = compact({"steps": [step_document(step) for step in plan.calls]})
    session.messages += [Message("assistant", document), Message("user", _OUTCOME + "\n".join(lines))]
