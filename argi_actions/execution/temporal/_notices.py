"""Notices on Temporal. A run hands them to a workflow of their own, which tries each until it is taken."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError

from argi_actions._sync import call_app
from argi_actions.execution._entries import decode
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._notices import Notice, Notify, notice_of
from argi_actions.execution.temporal import _wire as wire
from argi_actions.tools import ActionContext
from argi_actions.tools._runtime import report_crash

NOTICES, _NOTIFY = "argi.notices", "argi.notify"

_IN_ONE_WORKFLOW = 100
_TIMEOUT = timedelta(seconds=30)
_BACKOFF = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_interval=timedelta(hours=1))


async def hand_over(ledger: Ledger) -> None:
    """In the run's workflow: move its notices to child workflows, which outlive it."""
    while batch := list(ledger.notices.items())[:_IN_ONE_WORKFLOW]:
        try:
            await workflow.start_child_workflow(
                NOTICES,
                wire.pack([notice_of(ledger, key, entry, {}).to_dict() for key, entry in batch]),
                id=f"notices:{batch[0][0]}",  # No run's workflow has this id, since it has no slash.
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
        except WorkflowAlreadyStartedError:
            # A terminated execution handed over the first one. The others may be new.
            del batch[1:]
        for key, _ in batch:
            ledger.set_notice(key, None)


@workflow.defn(name=NOTICES, sandboxed=False)
class NoticesWorkflow:
    @workflow.run
    async def run(self, notices: RawValue) -> None:
        await asyncio.gather(
            *(
                workflow.execute_activity(
                    _NOTIFY, wire.pack(each), start_to_close_timeout=_TIMEOUT, retry_policy=_BACKOFF
                )
                for each in wire.unpack(notices)
            )
        )


class NotifyActivity:
    def __init__(self, notify: Notify | None) -> None:
        self._notify = notify

    @activity.defn(name=_NOTIFY)
    async def run(self, payload: RawValue) -> None:
        if self._notify is None:
            raise ApplicationError("This worker cannot deliver a notice. Give its executor notify=.")
        notice = decode(Notice, wire.unpack(payload))
        try:
            await asyncio.wait_for(call_app(self._notify, notice), _TIMEOUT.total_seconds())
        except Exception as error:
            # Temporal would put the exception's own text in the history.
            report_crash(f"The notice {notice.id} will be tried again, since notify", error, ActionContext())
            raise ApplicationError("The notice was not taken. The worker's log has the cause.") from None
