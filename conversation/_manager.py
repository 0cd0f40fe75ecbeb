"""`ConversationManager`: sessions, each turn of which is saved whole or not at all."""

import copy
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any

from argi_actions._json import compact, to_data
from argi_actions._options import Duration, as_list, require_count, require_name, seconds
from argi_actions._sync import iterate_sync, sync_form
from argi_actions._text import shorten
from argi_actions.chat._files import File, checked_files, digest_of
from argi_actions.conversation._capture import Delivery
from argi_actions.conversation._erasing import Eraser, Erasure
from argi_actions.conversation._memory import Memory
from argi_actions.conversation._repository import WRITE_ATTEMPTS, Create, Sessions
from argi_actions.conversation._responding import word_answer
from argi_actions.conversation._runs import SessionRuns
from argi_actions.conversation._session import Session
from argi_actions.conversation._turn import SessionState, Turn
from argi_actions.conversation._turn_attempt import TurnAttempt
from argi_actions.errors import Conflict, FormatError, NotFound, StoreError, UsageError
from argi_actions.execution import ExecutionResult, Executor, PlanExecutor, RunStatus
from argi_actions.execution._executor import require_executor
from argi_actions.planning import Planner
from argi_actions.storage import MemoryStore, Store
from argi_actions.storage._store import require_store
from argi_actions.tools._context import ActionContext, Context, as_context
from argi_actions.tools._events import emit
from argi_actions.tools._masking import collecting
from argi_actions.tools._ownership import Caller
from argi_actions.tools._tracing import span

# A turn that loses a race is planned again, which may cost a model call.
_TURN_ATTEMPTS = 4
_THIRTY_DAYS = 30 * 24 * 3600.0


class ConversationManager:
    """Carries plans from turn to turn. It holds no state of a session, so any worker can take any turn.

    Every call that names a session takes `context`. Its owner and tenant say whose session it is, and its
    values go to actions and callbacks. Two users may use the same id, and each reaches only their own
    session. The session keeps the latest locale and time zone that it was given.

    A session with no owner belongs to the first owner who takes a turn in it. A turn is saved whole or not at
    all. If another turn overtakes it, it is planned again, and after four tries it raises `Conflict`.

    Revising a plan that waits for approval cancels its run first, and the new plan leaves out the writes that
    have finished. A new topic leaves the run waiting, and a later reply says how it was decided.

    Args:
        planner: Makes and revises the plans.
        store: Keeps the sessions. The default is the executor's store, or else one in memory.
        executor: Runs the plans. The default has the planner's actions, policy and limits, on `store`.
            Any executor is given the planner's validators, for approvers' edits.
        memory: Remembers an owner from one session to the next.
        working: The context keys whose values stay with the session and are shown to the planner.
        ttl: How long a session may be idle before it starts afresh. None means for ever.
        max_asks: How many times in a row a question is asked before its plan is set aside.
    """

    def __init__(
        self,
        planner: Planner,
        store: Store | None = None,
        *,
        executor: Executor | None = None,
        memory: Memory | None = None,
        working: Iterable[str] = (),
        ttl: Duration | None = _THIRTY_DAYS,
        max_asks: int = 5,
    ) -> None:
        if not isinstance(planner, Planner):
            raise UsageError(f"A ConversationManager takes a Planner first, not {type(planner).__name__}.")
        if store is not None:
            require_store(store)
        if executor is not None:
            require_executor(executor)
        if memory is not None and not isinstance(memory, Memory):
            raise UsageError(
                f"`memory` is a Memory, such as StoreMemory(store), not {type(memory).__name__}."
            )
        require_count("max_asks", max_asks)
        self.planner = planner
        self.store = store or (executor.store if executor else MemoryStore())
        self.executor = executor or PlanExecutor(
            planner.registry,
            store=self.store,
            policy=planner.policy,
            limits=planner.limits,
            scope=planner._scope,
        )
        self.executor._adopt_validators(planner._validators)
        idle = None if ttl is None else seconds("ttl", ttl, allow_infinite=True)
        self._sessions = Sessions(self.store, idle, planner.locale, planner.timezone)
        self._runs = SessionRuns(self.executor, self._sessions, planner, working)
        self._memory = memory
        self._max_asks = max_asks

    async def aconverse(
        self,
        text: str,
        session_id: str,
        *,
        files: Iterable[File] = (),
        turn_id: str | None = None,
        context: Context = None,
    ) -> Turn:
        """Take the user's message, and create the session if it is new. It never executes.

        Give a `turn_id` if the message may arrive twice. A repeat gives the recorded turn, and the same id
        with another message raises `Conflict`.

        `files` are pictures and PDFs for the planning model, and with them `text` may be empty. Past the limits
        of `File` it raises `BadFile`. If no model can read them, the reply says so. Later turns see a file
        while the plan that it was sent for is the current one, or for three turns if it has led to no write.
        """
        if not isinstance(text, str):
            raise UsageError(f"A message is text, not {type(text).__name__}. A form's values go to answer().")
        attached = checked_files(files)
        request = [text, *map(digest_of, attached)] if attached else text
        return await self._turn(
            session_id,
            turn_id,
            request,
            context,
            lambda a: a.converse(text, attached, self._sessions.attachments),
            create="always",
        )

    async def aanswer(
        self,
        session_id: str,
        values: Mapping[str, Any],
        *,
        plan_id: str | None = None,
        drop: Iterable[str] = (),
        turn_id: str | None = None,
        context: Context = None,
    ) -> Turn:
        """Take a form's values, with no model call.

        Args:
            values: The answers by name, as `Turn.form_schema()` describes them.
            plan_id: The plan that the form was made for. If that was replaced, the answers are not used.
            drop: The ids of steps to remove from the plan.
            turn_id: As for `converse`.
        """
        if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
            raise UsageError('Answers map names to values, as in {"quantity": 6}. Text goes to converse().')
        dropped, data = as_list(drop), {name: _answer_data(name, value) for name, value in values.items()}
        request = [data, plan_id, dropped]
        return await self._turn(
            session_id, turn_id, request, context, lambda a: a.answer(values, plan_id, dropped)
        )

    async def aexecute(
        self, session_id: str, plan_id: str, *, not_before: datetime | None = None, context: Context = None
    ) -> ExecutionResult:
        """Run the plan that the user saw. Any other id is REFUSED, and a repeat gives the recorded result.

        With `not_before`, the run waits for that time, as with `Executor.execute`.
        """
        if not isinstance(plan_id, str):
            raise UsageError(f"execute() takes a plan's id, not {type(plan_id).__name__}. Pass turn.plan.id.")
        return await self._runs.execute(session_id, plan_id, as_context(context), not_before)

    async def aapprove(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        args: Mapping[str, Any] | None = None,
        resume: bool = True,
        session_id: str | None = None,
        context: Context = None,
    ) -> ExecutionResult:
        """Approve as `Executor.approve` does, and add the outcome to the run's conversation.

        If anyone but the session's owner decided, the user's next reply also says what happened.

        Args:
            by: Who approves.
            args: Arguments to change. They are checked again.
            resume: False records the decision, and leaves the run to `Executor.resume`.
            session_id: The session in which the user decided. In an app with no owners, it shows that they
                have seen the outcome.
        """
        run = await self.executor.aapprove(
            run_id, approval_id, by=by, args=args, resume=resume, context=context
        )
        return await self._reported(run, session_id, context)

    async def aapprove_all(
        self,
        run_id: str,
        approval_ids: Iterable[str],
        *,
        by: str,
        resume: bool = True,
        session_id: str | None = None,
        context: Context = None,
    ) -> ExecutionResult:
        """Approve calls that were shown together, as `Executor.approve_all` does, and tell the conversation.

        `resume` and `session_id` are as for `approve`.
        """
        ids = list(approval_ids) if isinstance(approval_ids, Iterator) else approval_ids
        run = await self.executor.aapprove_all(run_id, ids, by=by, resume=resume, context=context)
        return await self._reported(run, session_id, context)

    async def areject(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        reason: str | None = None,
        session_id: str | None = None,
        context: Context = None,
    ) -> ExecutionResult:
        """Reject as `Executor.reject` does, and add the outcome to the run's conversation.

        `reason` is recorded, and shown to the user. `session_id` is as for `approve`.
        """
        run = await self.executor.areject(run_id, approval_id, by=by, reason=reason, context=context)
        return await self._reported(run, session_id, context)

    async def arespond(self, session_id: str, run_id: str, *, context: Context = None) -> str:
        """Word an answer from a run's results. With no chat model that answers, it gives `explain()`.

        For a plan that the executor refused, as past a cap, it gives the reason with no model call.
        """
        return "".join([piece async for piece in self._respond(session_id, run_id, context, stream=False)])

    def astream_response(
        self, session_id: str, run_id: str, *, context: Context = None
    ) -> AsyncIterator[str]:
        """`respond`, piece by piece. A stream that breaks part of the way raises a `ModelError`."""
        return self._respond(session_id, run_id, context, stream=True)

    def stream_response(self, session_id: str, run_id: str, *, context: Context = None) -> Iterator[str]:
        """The sync form of `astream_response`."""
        return iterate_sync(self.astream_response(session_id, run_id, context=context))

    async def acancel(
        self, session_id: str, *, plan_id: str | None = None, by: str | None = None, context: Context = None
    ) -> list[ExecutionResult]:
        """Drop the open plans, and cancel every run that could still go on. Gives those runs as they now are.

        With `plan_id`, only that plan is dropped, as when the user declines it. `by` names who cancelled, and
        defaults to the context's owner. A run that they may not cancel is REFUSED, and its plan stays open.
        """

        async def clear(session: Session) -> Session:
            await self._runs.read(session)
            session.forget_loose()
            before = copy.copy(session)  # It keeps the tasks, which a run that is still starting needs.
            for task in session.tasks:
                if plan_id in (None, task.id):
                    session.close(task.id)
            for note in session.runs:
                note.withdrawn |= note.may_go_on and plan_id in (None, note.id)
            await self._sessions.save(session)
            return before

        session = await self._sessions.change(session_id, Caller.of(context), clear)
        runs = await self._runs.cancel_all(session, plan_id, by, as_context(context))
        if refused := _refused(runs):

            async def reopen(latest: Session) -> None:
                latest.reopen(refused, session)
                await self._sessions.save(latest)

            await self._sessions.change(session_id, Caller.of(context), reopen)
        return runs

    async def astate(self, session_id: str, *, context: Context = None) -> SessionState:
        """The session as it stands. It changes nothing."""
        session = await self._sessions.load(session_id, Caller.of(context))
        await self._runs.read(session)
        session.close_ended()
        local = self._sessions.localise(session, ActionContext())
        return SessionState(
            session.id,
            session.owner,
            session.current.plan if session.current else None,
            [task.plan for task in session.parked],
            session.entries(),
            [note.id for note in session.runs if note.status],
            self._runs.working_values(session),
            session.turns,
            tenant=session.tenant,
            locale=local.locale,
            timezone=local.timezone,
        )

    async def adelete(self, session_id: str, *, context: Context = None) -> bool:
        """Cancel the session's runs and remove it. False if it is not there, or the caller may not cancel one."""
        key = session_id
        with suppress(FormatError):  # A damaged session must be deletable too.
            key, _ = await self._sessions.locate(session_id, Caller.of(context), "if free")
            session = await self._sessions.load(session_id, Caller.of(context), create="if free")
            if _refused(await self._runs.cancel_all(session, None, None, as_context(context))):
                return False
            for note in session.runs:
                await self._sessions.links.delete(note.id)
            for file in session.files:
                await self._sessions.attachments.records.delete(file.key)
        await self._sessions.attachments.delete_rest(key)
        return await self._sessions.records.delete(key)

    async def aerase(
        self, owner: str, *, tenant: str | None = None, force: bool = False, context: Context = None
    ) -> Erasure:
        """Cancel an owner's runs, remove all that the library holds of them, and report it. A repeat is safe.

        Raises `Conflict`, and removes nothing, if one of their writes is in doubt or under way.

        What was spent under a cap or a budget stays spent, under a hash of the owner's name. On SQLite the
        whole file is written again while other writers wait, so choose a quiet time. PostgreSQL keeps dead
        rows until `VACUUM FULL`, and Temporal keeps histories until its retention ends.

        Args:
            tenant: The owner's tenant. The default is the context's. With none, no tenant's user is erased.
            force: Erase even a write in doubt, which then can never be settled.
            context: Who asks. A user reaches only themselves, and an operator only their tenant.
        """
        caller = Caller.of(context)
        user = Caller(
            require_name("owner", owner), caller.tenant if tenant is None else require_name("tenant", tenant)
        )
        if not caller.sees(user):
            raise NotFound(f"There is no owner {owner!r} that this context reaches.")
        eraser = Eraser(owner, user.tenant, self.executor, force)
        return await eraser.erase(
            [self.store, *(budget._store for budget in self.planner._budgets)], self._memory
        )

    async def aprune(self) -> int:
        """Remove every session that has expired, and say how many. Run it now and then."""
        return await self._sessions.prune()

    async def aflush_memory(self, session_id: str, *, context: Context = None) -> bool:
        """Send memory the turns that still wait, and commit. Says whether memory now has them all."""
        if (memory := self._memory) is None:
            raise UsageError("This manager has no memory. Give it one with memory=StoreMemory(store).")

        async def claim(session: Session) -> tuple[Session, Delivery | None]:
            delivery = session.outbox_for_owner().claim(memory)
            await self._sessions.save(session)
            return session, delivery

        session, delivery = await self._sessions.change(session_id, Caller.of(context), claim)
        return delivery is not None and await self._deliver(session, delivery, commit=True)

    converse = sync_form(aconverse)
    answer = sync_form(aanswer)
    execute = sync_form(aexecute)
    approve = sync_form(aapprove)
    approve_all = sync_form(aapprove_all)
    reject = sync_form(areject)
    respond = sync_form(arespond)
    cancel = sync_form(acancel)
    state = sync_form(astate)
    delete = sync_form(adelete)
    erase = sync_form(aerase)
    prune = sync_form(aprune)
    flush_memory = sync_form(aflush_memory)

    async def _reported(
        self, run: ExecutionResult, session_id: str | None, context: Context
    ) -> ExecutionResult:
        await self._runs.report(run, Caller.of(context), session_id)
        return run

    async def _turn(
        self,
        session_id: str,
        turn_id: str | None,
        request: object,
        context: Context,
        take: Callable[[TurnAttempt], Awaitable[Turn]],
        *,
        create: Create = "never",
    ) -> Turn:
        if turn_id is not None and not isinstance(turn_id, str):
            raise UsageError(f"A turn_id is a string, not {type(turn_id).__name__}. Pass str(value).")
        given, attempts = as_context(context), _TURN_ATTEMPTS

        async def save_midway(session: Session) -> None:
            # The turn is about to cancel a run. `Conflict` means that nothing happened, so try harder now.
            nonlocal attempts
            await self._sessions.save(session)
            attempts = WRITE_ATTEMPTS

        async def attempt(session: Session) -> tuple[Turn, Session, Delivery | None]:
            local = self._sessions.localise(session, given)
            if turn_id is not None and (recorded := session.recorded_turn(turn_id, request, local.locale)):
                return recorded, session, None
            with collecting(self.planner._has_sensitive):
                turn = await take(
                    TurnAttempt(
                        session, self.planner, self._runs, self._memory, local, self._max_asks, save_midway
                    )
                )
            if turn_id is not None:
                session.record_turn(turn_id, request, turn)
            delivery = session.outbox_for_owner().claim(self._memory) if self._memory else None
            await self._sessions.save(session)
            return turn, session, delivery

        with span("turn", attributes={"gen_ai.conversation.id": str(session_id)}) as current:
            turn, session, delivery = await self._sessions.change(
                session_id, Caller.of(context), attempt, create=create, attempts=lambda: attempts
            )
            if delivery:
                await self._deliver(session, delivery)
            current.set({"argi.plan.id": turn.plan.id, "argi.plan.status": turn.plan.status.value})
        emit("turn_finished", session_id=session_id, plan_id=turn.plan.id, status=turn.plan.status.value)
        return turn

    async def _deliver(self, claimed: Session, delivery: Delivery, *, commit: bool = False) -> bool:
        delivered = await delivery.send(commit=commit)

        async def acknowledge(session: Session) -> None:
            session.outbox = delivery.settle(session.outbox)
            await self._sessions.save(session)

        # Without this write the outbox stays in doubt, and the next try asks memory what it holds.
        with suppress(NotFound, Conflict, StoreError):
            await self._sessions.change(claimed.id, Caller.owning(claimed), acknowledge, first=claimed)
        return delivered

    async def _respond(
        self, session_id: str, run_id: str, context: Context, stream: bool
    ) -> AsyncIterator[str]:
        caller = Caller.of(context)
        session = await self._sessions.load(session_id, caller)
        if session.task(run_id) and not session.run(run_id) and (refusal := session.last_report(run_id)):
            yield refusal.text
            return
        run, pieces = await self._runs.get(session, run_id), []
        request = next(note.request for note in session.runs if note.id == run_id)
        local = self._sessions.localise(session, as_context(context))
        local = local.replace({**self._runs.working_values(session), **local})
        async with aclosing(
            word_answer(self.planner, run, request, self._runs.hidden, local, stream=stream)
        ) as worded:
            async for piece in worded:
                pieces.append(piece)
                yield piece
        answer = "".join(pieces)
        shown = answer or self._runs.outcome(session, run)
        if not pieces:
            yield shown

        async def record(session: Session) -> None:
            if note := session.run(run_id):
                self._runs.note(session, note, run)
                session.close_ended()
            if answer:
                session.tell_model("assistant", compact({"message": shorten(answer, 2_000)}))
            session.show("assistant", shown, run_id=run_id)
            await self._sessions.save(session)

        with suppress(NotFound):
            await self._sessions.change(session_id, caller, record, first=session)


def _refused(runs: Iterable[ExecutionResult]) -> set[str]:
    return {run.run_id for run in runs if run.status is RunStatus.REFUSED}


def _answer_data(name: str, value: object) -> object:
    try:
        return to_data(value)
    except (ValueError, RecursionError):
        raise UsageError(
            f"The value for {name!r} has no JSON form: {type(value).__name__}. Text must be valid Unicode."
        ) from None
