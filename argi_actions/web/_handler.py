"""One request and its response, in any protocol.

Nothing is kept between requests. What is open, decided or done is read from the session and its runs, so any
process can take any request, and a request can be sent again.
"""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from argi_actions._serving.requests import User, caller_of, context_of
from argi_actions._serving.watching import Watcher, Watchers
from argi_actions.chat import ModelError
from argi_actions.conversation import ConversationManager, Turn
from argi_actions.conversation import _replies as replies
from argi_actions.conversation._session import Session
from argi_actions.errors import Conflict, NotFound, UsageError, scrub
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.execution._gate import SignedInName
from argi_actions.execution._ledger import Ledger, digest
from argi_actions.execution._status import Refused
from argi_actions.language._text import Phrase, translate
from argi_actions.plans import Plan, PlanStatus
from argi_actions.tools import Approval, listen
from argi_actions.web._incoming import Incoming, Resumption, UserMessage
from argi_actions.web._outgoing import Interrupt, PublicRun, plan_interrupt, plan_text
from argi_actions.web._thread import first_reply, is_history, latest_plan_id, tries_at
from argi_actions.web._writing import Presenter, Writer

_NOT_OPEN = Phrase("web.not_open", "That is not open in this conversation, so I did not act on it.")
_DECIDED = Phrase("web.decided", "That was already decided, so nothing ran again.")
_NEEDS_ROLE = Phrase("web.needs_role", "Only someone with the role {role} may decide that.")

#: The codes of the plan errors that may pass by themselves, so that the same message is worth another try.
_OUTAGES = ("model_failed", "choices_failed", "lookup_failed", "over_budget")


@dataclass(frozen=True)
class Service:
    """What all the requests of one endpoint share."""

    manager: ConversationManager
    confirm_reads: bool
    respond: bool
    watchers: Watchers = field(default_factory=Watchers)


async def load_thread(service: Service, user: User, thread_id: str) -> Session:
    """The user's session of that id, or an empty one. It writes nothing."""
    try:
        return await service.manager._sessions.load(thread_id, caller_of(user), create="always")
    except NotFound:
        raise NotFound("A user with no owner cannot use this thread. Sign in, or start another.") from None


class Handler:
    """Acts on one request, and tells `writer` what happens."""

    def __init__(self, service: Service, user: User, session: Session, writer: Writer) -> None:
        self._service, self._manager = service, service.manager
        self._user, self._context = user, context_of(user)
        # In a chat the user asked for every run, even if they have no owner.
        self._by = SignedInName.of(user.name, user.owner)
        self._session, self._writer = session, writer
        self._locale = self._context.locale or self._manager._sessions.locale_of(session)
        self._show = Presenter(writer, self._locale)
        self._runs_reported: dict[str, ExecutionResult] = {}

    async def take(self, incoming: Incoming) -> None:
        message, resumptions = incoming.message, incoming.resumptions
        self._show.say(incoming.notice)
        if message and is_history(self._session, message, resumptions):
            message = None
        approvals = [each for each in resumptions if each.kind == "approval" and not each.left]
        for run_id in dict.fromkeys(each.plan_id for each in approvals):
            await self._decide(run_id, [each for each in approvals if each.plan_id == run_id])
        for each in resumptions:
            # A user who types a message has to leave the interrupts. The conversation knows what then stays open.
            if each.left and message:
                self._writer.resumed(each)
            elif each not in approvals:
                await self._resume(each)
        if message:
            await self._converse(message)
        elif not resumptions:
            self._writer.restore(self._session.entries())
            self._show.skip(self._writer.last_reply)
            await self._catch_up()
        if not self._writer.closed:
            self._writer.finish(await self._interrupts())

    async def _resume(self, resumption: Resumption) -> None:
        session = await self._reload()
        if resumption.left or (resumption.kind == "confirm" and resumption.approved is False):
            await self._decline(session, resumption)
        elif resumption.kind == "confirm" and resumption.approved:
            await self._confirm(session, resumption)
        elif resumption.kind == "question" and resumption.answer is not None:
            await self._answer(session, resumption, resumption.answer)
        else:
            self._show.refusal(resumption, _NOT_OPEN())

    async def _converse(self, message: UserMessage) -> None:
        """Plan a new message. One that comes again is planned again only if it just met an outage."""
        if tries := tries_at(self._session, message):
            try:
                turn = await self._turn(message, tries - 1)
            except Conflict:  # The session no longer keeps that turn's reply.
                self._show.say(_DECIDED())
                return await self._catch_up()
            outage = any(error.code in _OUTAGES for error in turn.plan.errors)
            if not (outage and self._session.is_latest_turn(message.turn_id(tries - 1))):
                return await self._show_turn(turn, repeated=True)
        await self._show_turn(await self._turn(message, tries))

    async def _turn(self, message: UserMessage, earlier_tries: int) -> Turn:
        return await self._manager.aconverse(
            message.text,
            self._session.id,
            files=message.files,
            turn_id=message.turn_id(earlier_tries),
            context=self._context,
        )

    async def _answer(
        self, session: Session, question: Resumption, answer: Mapping[str, object] | str
    ) -> None:
        turn_id, task = digest(question.interrupt_id, answer), session.task(question.plan_id)
        if session.has_turn(turn_id):
            self._writer.resumed(question)
            return await self._catch_up()
        # Words go to the current plan, while a form may also answer one that was set aside.
        if not (task and task.plan.pending_params) or (
            isinstance(answer, str) and task is not session.current
        ):
            return self._show.refusal(question, _NOT_OPEN())
        try:
            if isinstance(answer, str):
                turn = await self._manager.aconverse(
                    answer, session.id, turn_id=turn_id, context=self._context
                )
            else:
                turn = await self._manager.aanswer(
                    session.id, answer, plan_id=task.id, turn_id=turn_id, context=self._context
                )
        except UsageError as mistake:
            return self._show.refusal(question, scrub(str(mistake)))
        self._writer.resumed(question)
        await self._show_turn(turn)

    async def _confirm(self, session: Session, confirmation: Resumption) -> None:
        plan_id, current = confirmation.plan_id, session.current
        started = await self._find(plan_id)
        if not (started or (current and current.id == plan_id)):
            return self._show.refusal(confirmation, _NOT_OPEN())
        self._writer.resumed(confirmation)
        if started:
            self._show.say(_DECIDED())
            await self._report(await self._follow(plan_id))
        elif refusal := await self._execute(plan_id):
            self._writer.resumed(confirmation, refusal)

    async def _execute(self, plan_id: str) -> str | None:
        """Run the plan and report it. Gives the reason if it was refused."""
        call = self._manager.aexecute(self._session.id, plan_id, context=self._context)
        run = await self._follow(plan_id, call)
        await self._report(run, new=True)
        return run.explain(self._locale) if run and run.status is RunStatus.REFUSED else None

    async def _decline(self, session: Session, resumption: Resumption) -> None:
        plan_id, run = resumption.plan_id, await self._find(resumption.plan_id)
        if run and all(each.id != resumption.approval_id for each in run.approvals):
            # A client has to cancel an interrupt that has expired. That is no mistake of the user's.
            if run.status is RunStatus.EXPIRED:
                self._writer.resumed(resumption)
            else:
                self._show.refusal(resumption, _NOT_OPEN())
            return await self._report(await self._follow(plan_id))
        if not (run or session.task(plan_id)):
            return self._show.refusal(resumption, _NOT_OPEN())
        cancelled = await self._manager.acancel(
            session.id, plan_id=plan_id, by=self._user.name, context=self._context
        )
        if cancelled and cancelled[0].status is RunStatus.REFUSED:
            return self._show.refusal(resumption, cancelled[0].explain(self._locale))
        self._writer.resumed(resumption)
        if cancelled:
            await self._report(await self._follow(plan_id))
        else:
            self._show.say(replies.DROPPED())

    async def _decide(self, run_id: str, decisions: Sequence[Resumption]) -> None:
        """Approvals go first, since a rejection stops the run."""
        run, decided = await self._find(run_id), False
        if run is None:
            for each in decisions:
                self._show.refusal(each, _NOT_OPEN())
            return
        still_open = [each for each in decisions if await self._may_be_decided(run, each)]
        together = [each for each in still_open if each.approved and not each.edited_args]
        alone = sorted(
            (each for each in still_open if each not in together), key=lambda each: not each.approved
        )
        for group in filter(None, [together, *([each] for each in alone)]):
            try:
                result = await self._follow(run_id, self._decision(run, group))
                refusal = result.error if result and result.status is RunStatus.REFUSED else None
            except (Conflict, NotFound, UsageError) as error:
                refusal = scrub(str(error))
            decided |= not refusal
            for each in group:
                self._writer.resumed(each, refusal and translate(refusal, self._locale))
            if refusal:
                self._show.say(refusal)
        await self._report(await self._follow(run_id), new=decided)

    async def _may_be_decided(self, run: ExecutionResult, decision: Resumption) -> bool:
        """Whether the decision should go to the executor. If not, the user is told why."""
        approval = next((a for a in (*run.approvals, *run.decisions) if a.id == decision.approval_id), None)
        if approval is None or decision.approved is None or approval.status in ("withdrawn", "expired"):
            self._show.refusal(decision, _NOT_OPEN())
        elif approval.status == ("approved" if decision.approved else "rejected"):
            self._writer.resumed(decision)
            self._show.say(_DECIDED())
        elif approval.status != "open":
            self._show.refusal(decision, _DECIDED())
        elif self._role_is_unproven(approval):
            self._show.refusal(decision, _NEEDS_ROLE(role=approval.role))
        else:
            return True
        return False

    def _role_is_unproven(self, approval: Approval) -> bool:
        """With no `can_approve` the executor takes anyone's word, and here anyone may be a customer."""
        return bool(approval.role) and not (self._manager.executor.can_approve or self._user.reviewer)

    async def _decision(self, run: ExecutionResult, group: Sequence[Resumption]) -> ExecutionResult:
        manager, first, by, context = self._manager, group[0], self._by, self._context
        run_id, session_id = run.run_id, self._session.id
        if len(group) > 1:
            ids = [each.approval_id for each in group]
            return await manager.aapprove_all(run_id, ids, by=by, session_id=session_id, context=context)
        if not first.approved:
            return await manager.areject(
                run_id, first.approval_id, by=by, reason=first.reason, session_id=session_id, context=context
            )
        # A client may send all of the arguments back, and a mask among them must not replace the real value.
        shown = PublicRun(run, self._locale).shown_args(first.approval_id)
        edits = {
            k: value for k, value in (first.edited_args or {}).items() if (k, value) not in shown.items()
        }
        return await manager.aapprove(
            run_id, first.approval_id, by=by, args=edits or None, session_id=session_id, context=context
        )

    async def _show_turn(self, turn: Turn, *, repeated: bool = False) -> None:
        """The plan of a `repeated` turn may have run, or been replaced or set aside. Its reply is untrue then."""
        plan, session = turn.plan, await self._reload()
        if plan.errors:
            self._show.say(turn.reply)
        elif session.run(plan.id):
            # A copy that raced with the first request was not known as a repeat.
            repeated = repeated or turn.reply == first_reply(session, plan.id)
            self._show.say(_DECIDED() if repeated else turn.reply)
            await self._report(await self._follow(plan.id))
        elif not (session.current and session.current.id == plan.id):
            if session.current or session.transcript[-1].run_id:
                await self._catch_up()
            else:
                self._show.say(_NOT_OPEN())
        elif self._needs_no_confirmation(plan):
            self._show.say(self._notices(plan).strip())
            self._show.plan(plan)
            await self._execute(plan.id)
        else:
            self._show.say(turn.reply)
            self._show.plan(plan)

    def _proposal(self, plan: Plan) -> str:
        return self._notices(plan) + plan_text(plan, self._locale)

    def _notices(self, plan: Plan) -> str:
        """What the user was told along with a plan, such as that it would repeat a payment."""
        reply, text = first_reply(self._session, plan.id), plan_text(plan, self._locale)
        return reply.removesuffix(text) if reply.endswith(text) else ""

    def _needs_no_confirmation(self, plan: Plan) -> bool:
        only_reads = plan.status is PlanStatus.READY and not any(step.writes for step in plan.calls)
        return only_reads and not self._service.confirm_reads

    async def _catch_up(self) -> None:
        """Tell the client how the thread stands: its open plan, or else its latest run."""
        session = await self._reload()
        if session.current and not session.run(session.current.id):
            self._show.say(self._proposal(session.current.plan))
            self._show.plan(session.current.plan)
        elif latest := latest_plan_id(session):
            await self._report(await self._follow(latest))

    async def _follow(
        self, run_id: str, command: Awaitable[ExecutionResult] | None = None
    ) -> ExecutionResult | None:
        """Stream a run until `command` has returned and no worker is at it. Gives it, or the command's refusal."""
        watchers = self._service.watchers
        with watchers.watch(run_id) as watcher, listen(watchers.hear):
            if command is not None:
                work = asyncio.ensure_future(command)
                work.add_done_callback(lambda _: watcher.wake())
                try:
                    while not (work.done() or self._writer.closed):
                        await self._show_latest(watcher)
                        await watcher.pause()
                finally:
                    result = await work
                if result.status is RunStatus.REFUSED:
                    return result
            while (run := await self._show_latest(watcher)) and run.status is RunStatus.RUNNING:
                if self._writer.closed:
                    break
                await watcher.pause()
            return run

    async def _show_latest(self, watcher: Watcher) -> ExecutionResult | None:
        if run := await self._manager._runs.find(self._session, watcher.run_id):
            self._show.run(run, watcher)
        return run

    async def _report(self, run: ExecutionResult | None, *, new: bool = False) -> None:
        """Say what came of a run. `new` means that this request moved it."""
        if run is None:
            return
        if run.status is not RunStatus.REFUSED:
            self._runs_reported[run.run_id] = run
        if self._service.respond and run.status in (RunStatus.SUCCEEDED, RunStatus.FAILED):
            session = await self._reload()
            said, note = session.last_report(run.run_id), session.run(run.run_id)
            if not new and said and note and note.status == run.status:
                return self._show.say(said.text)
            # If the model breaks off, the library's own report follows what it wrote.
            with suppress(ModelError), self._writer.text() as write:
                async for piece in self._manager.astream_response(
                    session.id, run.run_id, context=self._context
                ):
                    write(piece)
                return
        self._show.say(run.explain(self._locale))

    async def _interrupts(self) -> list[Interrupt]:
        """All that now waits for this user. Each response ends with it, so that no client has to remember."""
        session, runs, found = await self._reload(), dict(self._runs_reported), []
        if task := session.current:
            if session.run(task.id) is None:
                self._show.plan(task.plan)
                found.append(plan_interrupt(task.plan, self._proposal(task.plan), self._locale))
            elif task.id not in runs and (run := await self._find(task.id)):
                runs[task.id] = run
        for run in runs.values():
            found += await self._approvals(run)
        return found

    async def _approvals(self, run: ExecutionResult) -> list[Interrupt]:
        """One for each call that this user may approve. The rest wait for someone else, and block no message."""
        ledger = await self._manager.executor._load(run.run_id) if run.approvals else None
        if ledger is None:
            return []
        mine = {each.step_id: each for each in run.approvals if await self._may_approve(ledger, each)}
        return list(map(PublicRun(run, self._locale).interrupt, mine.values()))

    async def _may_approve(self, ledger: Ledger, approval: Approval) -> bool:
        gate, by = self._manager.executor._gate, self._by
        try:
            await gate.require_approver(by, "decide", ledger, approval.id, ledger.approvals[approval.id])
            gate.require_new_person(by, ledger, [approval.id])
        except Refused:
            return False
        return not self._role_is_unproven(approval)

    async def _find(self, run_id: str) -> ExecutionResult | None:
        """A run of this thread. Any other is not found, even if it is the same user's."""
        return await self._manager._runs.find(self._session, run_id) if self._session.run(run_id) else None

    async def _reload(self) -> Session:
        self._session = await load_thread(self._service, self._user, self._session.id)
        return self._session
