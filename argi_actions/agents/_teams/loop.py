"""The one loop: choose a round, record it, run it, and record what came of it.

A turn's id is stored before it starts, and a turn is never started twice under one id. So the loop needs
no lease of its own: any number of workers may drive a run, and one that loses a write reads it again.
"""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from argi_actions._options import require_name
from argi_actions.agents._teams.choosers import Choice, Chooser, Progress, masker_of, stop_for
from argi_actions.agents._teams.members import BaseMember, TurnInputs, TurnReport
from argi_actions.agents._teams.record import Stop, TeamRun
from argi_actions.agents._teams.result import TeamResult, TeamStatus, Turn
from argi_actions.errors import NotFound
from argi_actions.execution._caps_groups import as_one_run, current_group
from argi_actions.planning._budgets import Budget
from argi_actions.planning._metering import charged_to
from argi_actions.storage._repository import Repository
from argi_actions.tools import ActionContext, Approval
from argi_actions.tools._context import Context
from argi_actions.tools._events import emit
from argi_actions.tools._masking import masking
from argi_actions.tools._ownership import APP, Caller


@dataclass(frozen=True)
class TeamLoop:
    members: Mapping[str, BaseMember]
    chooser: Chooser
    runs: Repository[TeamRun]
    budgets: Sequence[Budget]

    async def load(self, run_id: str, caller: Caller = APP) -> TeamRun:
        return await self.runs.load(require_name("run_id", run_id), caller.sees)

    async def save(self, run: TeamRun) -> bool:
        """False if someone else has written the run since it was read."""
        if not await self.runs.save(run):
            return False
        run.changed.clear()
        return True

    async def drive(self, run: TeamRun, context: ActionContext) -> TeamRun:
        """Go on until the run ends or waits. Raises `Refused` if a paused turn may not go on."""
        with charged_to(context, self.budgets):
            return await self._drive(run, context)

    async def _drive(self, run: TeamRun, context: ActionContext) -> TeamRun:
        while run.open_turns() or run.changed or not run.stop:
            had_turns, stop = bool(run.open_turns()), run.stop
            if had_turns:
                await self._run_round(run, context)
            elif not stop:
                await self._choose(run, context)
            if (run.changed or run.stop != stop) and not await self.save(run):
                run = await self._reload(run)
            elif had_turns and run.open_turns() and run.stop == stop:
                break
        return run

    async def _reload(self, stale: TeamRun) -> TeamRun:
        """Read the run again. A turn that this worker started as it was being cancelled keeps its outcome."""
        run = await self.load(stale.id)
        for at, (ours, theirs) in enumerate(zip(stale.turns, run.turns, strict=False)):
            if at in stale.changed and ours.id == theirs.id and theirs.status is TeamStatus.CANCELLED:
                run.set_turn(at, ours)
        return run

    async def _choose(self, run: TeamRun, context: ActionContext) -> None:
        progress = Progress(run, self.members, context)
        choice = await self.chooser.choose(progress)
        if isinstance(choice, Choice):
            number = run.round + 1
            for at, member in enumerate(choice.members, len(run.turns)):
                # Random, so that a run id which is used again after pruning meets no older turn's record.
                turn_id = f"{run.id}.{at + 1}.{os.urandom(4).hex()}"
                run.set_turn(
                    at,
                    Turn(turn_id, member.name, number, note=choice.note, saw=progress.inputs_digest(member)),
                )
        else:
            run.stop = choice

    async def _run_round(self, run: TeamRun, context: ActionContext) -> None:
        turns = run.open_turns()
        rewritten = {key for turn in run.turns for key in turn.gave}
        inputs = TurnInputs(
            run.state(run.round), run.inputs.keys() - rewritten, context, self._untrusted_keys(run)
        )
        calls = [
            self._cancel(run, turn) if run.stop else self._advance(run, turn, inputs)
            for turn in turns.values()
        ]
        # One member's exception must not interrupt another's write, which would leave that in doubt.
        sensitive = masker_of(run, self.members.values()).values
        with as_one_run(current_group.get() or run.turns[0].id), masking(sensitive):
            reports = await asyncio.gather(*calls, return_exceptions=True)
        for at, report in zip(turns, reports, strict=True):
            if isinstance(report, BaseException):
                raise report
            run.set_turn(at, report.turn)
            if report.turn.halts:
                run.stop = run.stop or stop_for(report.turn)

    def _untrusted_keys(self, run: TeamRun) -> set[str]:
        """The keys that an untrusted member wrote, and those that were made from them."""
        keys: set[str] = set()
        for turn in run.turns:
            member = self.members[turn.member]
            if member.untrusted or not keys.isdisjoint(member.reads):
                keys.update(turn.gave)
        return keys

    async def _advance(self, run: TeamRun, turn: Turn, inputs: TurnInputs) -> TurnReport:
        emit("team_turn", run.id, turn.id, member=turn.member, round=turn.round)
        return await self.members[turn.member].advance(turn, inputs)

    async def _cancel(self, run: TeamRun, turn: Turn) -> TurnReport:
        member = self.members[turn.member]
        await member.prevent_start(turn, Caller.owning(run))
        try:
            return await member.cancel(turn)
        except NotFound:
            return TurnReport(replace(turn, status=TeamStatus.CANCELLED))

    async def view(self, run: TeamRun) -> TeamResult:
        """The run as it stands, with each open turn as its member has it now. Nothing is recorded."""
        run = replace(run, turns=list(run.turns), changed=set())
        approvals: list[Approval] = []
        for at, turn in run.open_turns().items():
            with suppress(NotFound):
                report = await self.members[turn.member].look(turn)
                run.set_turn(at, report.turn)
                approvals += report.approvals
        status, reason = run.current_status()
        return TeamResult(
            run.id,
            status,
            reason,
            state=Progress(run, self.members).typed_state(),
            turns=run.turns,
            approvals=approvals,
            usage=sum((turn.usage for turn in run.turns), run.usage),
        )

    async def cancel(self, run: TeamRun, by: str | None, context: Context) -> TeamRun:
        """Raises `Refused` if a member's executor does not let `by` cancel."""
        # Members stop first, so that a crash in between leaves no approval open.
        for turn in run.turns:
            if turn.status.unfinished or turn.status in (TeamStatus.MODEL_FAILED, TeamStatus.EXPIRED):
                with suppress(NotFound):
                    await self.members[turn.member].cancel(turn, by, context)
        return await self.halt(run, Stop(TeamStatus.CANCELLED, "The run was cancelled."))

    async def halt(self, run: TeamRun, stop: Stop) -> TeamRun:
        """End a run that has not ended, and cancel its open turns."""
        while not run.stop or run.stop.status is TeamStatus.MODEL_FAILED:
            run.stop = stop
            if not await self.save(run):
                run = await self.load(run.id)
        return await self.drive(run, ActionContext())

    async def require_may_resume(self, run: TeamRun, caller: Caller) -> None:
        for turn in run.open_turns().values() if caller.owner else ():
            with suppress(NotFound):
                await self.members[turn.member].require_may_resume(turn, caller)

    async def retry_model(self, run: TeamRun) -> TeamRun:
        """Open a run that a model's failure stopped. An agent goes on where its session stands."""
        if not run.stop or run.stop.status is not TeamStatus.MODEL_FAILED:
            return run
        run.stop = None
        for at, turn in enumerate(run.turns):
            if turn.status is TeamStatus.MODEL_FAILED and turn.round == run.round:
                run.set_turn(at, replace(turn, status=TeamStatus.RUNNING, error=None))
        return run if await self.save(run) else await self.load(run.id)
