"""A ledger as the `ExecutionResult` that callers get. No view shares a list or a dict with the ledger."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from argi_actions.execution import _wording as wording
from argi_actions.execution._entries import ABSENT, ApprovalEntry
from argi_actions.execution._history import HistoryEntry, history_of
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._results import ExecutionResult, StepResult
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.execution._worker import Tools, Worker
from argi_actions.language._text import join, moment_text
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._steps import labels_of_call
from argi_actions.tools import Approval, Tool
from argi_actions.tools._zones import zone_named

T = TypeVar("T")


def copied(data: T) -> T:
    return json.loads(json.dumps(data)) if isinstance(data, dict | list) else data


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def approval_of(ledger: Ledger, approval_id: str, entry: ApprovalEntry, tools: Tools) -> Approval:
    tool, args = tools.get(entry.action), copied(entry.shown or entry.args)
    return Approval(
        id=approval_id,
        run_id=ledger.run_id,
        step_id=entry.step_id,
        action=entry.action,
        args=args,
        quote=copied(entry.quote),
        role=entry.role,
        owner=ledger.owner,
        requested_at=datetime.fromtimestamp(entry.requested_at, UTC),
        expires_at=_moment(entry.expires_at),
        status=entry.status,
        by=entry.by,
        decided_at=_moment(entry.decided_at),
        reason=entry.reason,
        edited_args=copied(entry.edited_args),
        values=tool.typed_args(copied(entry.args))
        if tool and tool.fingerprint == entry.fingerprint
        else args,
        labels=_labels_of(ledger, entry, tool),
    )


def _labels_of(ledger: Ledger, entry: ApprovalEntry, tool: Tool | None) -> dict[str, str]:
    """The plan's labels, less those that an approver's edit may have made wrong."""
    call = ledger.call_of(entry.step_id)
    if not call.labels:
        return {}
    asked = [each for each in ledger.approvals.values() if each.step_id == entry.step_id]
    first, now = min(asked, key=lambda each: each.number, default=entry).args, entry.edited_args or entry.args
    edited = {name for name in {*first, *now} if first.get(name) != now.get(name)}
    index = entry.step_id.partition("[")[2].rstrip("]")
    found: dict[str, list[str]] = {}
    for path, label in labels_of_call(call, int(index) if index else None).items():
        name = path.partition(".")[0]
        if name in entry.args and name not in call.hidden and not _may_be_renamed(name, edited, tool):
            found.setdefault(name, []).append(label)
    return {name: ", ".join(labels) for name, labels in found.items()}


def _may_be_renamed(name: str, edited: set[str], tool: Tool | None) -> bool:
    """Choices may depend on other arguments. Without the tool, there is no telling on which."""
    if tool is None or name not in tool.params:
        return bool(edited)
    return not edited.isdisjoint([name, *tool.params[name].choices_depend_on])


class RunView:
    """Builds a result. Each long field is built when it is first read, from a copy of the ledger.

    `known` holds the open approvals that earlier views of the same run have built.
    """

    def __init__(
        self, ledger: Ledger, tools: Tools, worker: Worker | None, known: dict[str, Approval]
    ) -> None:
        self._ledger = ledger.copy()
        self._tools = tools
        self._values = worker.values if worker else {}
        self._exceptions = worker.exceptions if worker else {}
        self._known = known

    def result(self, now: float, problem: str | None = None) -> ExecutionResult:
        ledger, status = self._ledger, self._ledger.status(now)
        not_undone = ledger.not_undone()
        return ExecutionResult._lazy(
            self,
            run_id=ledger.run_id,
            status=status,
            error=problem or self._error(status, not_undone),
            owner=ledger.owner,
            tenant=ledger.tenant,
            not_before=_moment(ledger.origin.not_before),
            not_undone=not_undone,
            stopped=ledger.head.stop is not None,
            created_at=_moment(ledger.head.created_at),
            updated_at=_moment(ledger.head.updated_at),
            plan=ledger.plan,
        )

    def _error(self, status: RunStatus, not_undone: list[str]) -> str | None:
        ledger = self._ledger
        problems = (
            [wording.restored(stop.reason, stop.worded)]
            if (stop := ledger.head.stop) and not ledger.complete
            else []
        )
        for step in map(self._step, ledger.having(StepStatus.IN_DOUBT)):
            problems.append(wording.IN_DOUBT(step=step.id, action=step.action, reason=step.error))
        if not_undone:
            problems.append(wording.NOT_UNDONE(steps=", ".join(not_undone)))
        if status in (RunStatus.QUEUED, RunStatus.WAITING):
            problems += (wait.reason for each in ledger.waiting() if (wait := ledger.step(each).current.wait))
        if ledger.head.blocked and status.unfinished:
            problems.append(ledger.head.blocked.reason)
        elif status is RunStatus.WAITING and (start := _moment(ledger.head.not_before)):
            local = start.astimezone(zone_named(ledger.head.timezone)) if ledger.head.timezone else start
            problems.append(wording.STARTS_AT(when=moment_text(local.isoformat(timespec="seconds"))))
        return join(problems) if any(problems) else None

    def history(self) -> list[HistoryEntry]:
        return history_of(self._ledger)

    def outdated(self) -> list[str]:
        today = {name: tool.fingerprint for name, tool in self._tools.items()}
        asked = self._ledger.open_approvals if today else {}  # A reader with no actions cannot tell.
        return [key for key, entry in asked.items() if today.get(entry.action) != entry.fingerprint]

    def steps(self) -> list[StepResult]:
        return [self._step(step_id) for step_id in self._ledger.step_ids()]

    def approvals(self) -> list[Approval]:
        ledger, known = self._ledger, self._known
        return [
            known.get(key) or known.setdefault(key, approval_of(ledger, key, entry, self._tools))
            for key, entry in ledger.open_approvals.items()
        ]

    def decisions(self) -> list[Approval]:
        entries = sorted(self._ledger.approvals.items(), key=lambda pair: pair[1].number)
        return [approval_of(self._ledger, key, e, self._tools) for key, e in entries if e.status != "open"]

    def data(self) -> dict[str, object]:
        ledger, data = self._ledger, {}
        for step_id in dict.fromkeys((*ledger.order, *ledger.step_ids())):
            if ledger.status_of(step_id) is StepStatus.SUCCEEDED:
                with suppress(Unresolvable):
                    data[step_id] = copied(ledger.result_of(step_id))
        return data

    def context(self) -> dict[str, object]:
        return {k: copied(e.data) for k, e in self._ledger.context.items() if e.step and e.data is not ABSENT}

    def _step(self, step_id: str) -> StepResult:
        ledger = self._ledger
        entry, call, status = ledger.step(step_id), ledger.call_of(step_id), ledger.status_of(step_id)
        error, tool, undo = (
            entry.error and wording.restored(entry.error, entry.worded),
            self._tools.get(call.action),
            entry.undo,
        )
        value = data = [] if step_id in ledger.loops else None if entry.data is ABSENT else copied(entry.data)
        if step_id in self._values and not entry.resolutions and status is StepStatus.SUCCEEDED:
            value = self._values[step_id]
        elif tool and entry.data is not ABSENT:
            value = tool.load_result(data)
        if status is StepStatus.PENDING and ledger.head.stop:
            status = StepStatus.NOT_RUN
        elif undo and undo.status is StepStatus.SUCCEEDED:
            status = StepStatus.UNDONE
        elif undo and undo.status is StepStatus.IN_DOUBT:
            status, error = undo.status, f"It is not known whether its undo took effect. {undo.error or ''}"
        elif undo and undo.status is StepStatus.FAILED:
            error = f"It was not undone: {undo.error}"
        resolutions = entry.current.resolutions or entry.resolutions
        return StepResult(
            step_id,
            call.action,
            status,
            value,
            error,
            data=data,
            args=copied(entry.args),
            writes=call.writes,
            shown=ledger.traits[call.id].shown,
            started_at=_moment(entry.started_at),
            finished_at=_moment(entry.finished_at),
            resolved_by=resolutions[-1].by if resolutions else None,
            attempt=entry.attempt,
            unstored=entry.unstored,
            inexact=entry.inexact,
            exception=self._exceptions.get(step_id),
        )
