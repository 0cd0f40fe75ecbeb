"""When a charge is given back. A run's ledger is the truth, and its accounts follow it."""

import itertools
import time
from collections.abc import Awaitable, Callable

from argi_actions.errors import FormatError
from argi_actions.execution import _progress as progress
from argi_actions.execution._caps_accounts import Account, Charge, RunCharges
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._status import StepStatus
from argi_actions.plans._steps import parent_id
from argi_actions.tools._periods import back_off

Load = Callable[[str], Awaitable[Ledger | None]]

# An account is written just before its run. After this many seconds, the writer is taken to have died.
# A wrong guess cannot pass a cap, because each call is judged again before it is made.
GRACE = 5.0


def _holds(ledger: Ledger | None, call_id: str, charge: Charge) -> bool:
    """Whether the call has had its effect, may have had it, or may still have it."""
    if ledger is None or charge.run_created_at not in (None, ledger.head.created_at):
        # The charge's own run was never stored, or has been deleted.
        return charge.run_created_at is not None
    step_id, entry = parent_id(call_id), ledger.step(call_id)
    if step_id not in ledger.calls or ledger.undo_status(call_id) is StepStatus.SUCCEEDED:
        return False
    # How a repeat ends says nothing about the try that was in doubt.
    if entry.again or (entry.resolutions and entry.resolutions[-1].outcome == "retry"):
        return True
    if entry.status in (StepStatus.PENDING, StepStatus.AWAITING_APPROVAL):
        return not ledger.head.stop and not ledger.done(step_id)
    return entry.status not in (StepStatus.FAILED, StepStatus.REJECTED, StepStatus.SKIPPED)


def _is_open(ledger: Ledger | None) -> bool:
    return ledger is not None and ledger.status(time.time()).unfinished


def _due_back(run: RunCharges, ledger: Ledger | None) -> list[str]:
    return [call_id for call_id, charge in run.charges.items() if not _holds(ledger, call_id, charge)]


async def follow(account: Account, run_id: str, ledger: Ledger | None, revision: int | None = None) -> None:
    """Release what the ledger no longer holds. With a `revision`, only if the charges are still that one."""
    for races_lost in itertools.count():
        statement = await account.read(run_id)
        run, is_open = statement.run, _is_open(ledger)
        due_back = _due_back(run, ledger)
        if not run.revision or revision not in (None, run.revision) or (run.open == is_open and not due_back):
            return
        for call_id in due_back:
            statement.release(call_id)
        run.open = is_open
        if await account.write(statement):
            return
        await back_off(races_lost)


async def review(account: Account, run: RunCharges, load: Load) -> None:
    """Catch up with a run that nobody settled: its process died, or an approval expired unseen.

    `run` was read before the ledger is. So a call that was checked in between changes the revision.
    """
    try:
        ledger = await load(run.run_id)
    except FormatError:
        return
    if ledger:
        progress.expire(ledger, time.time())
    if time.time() - run.written_at < GRACE:
        worth_a_write = ledger is not None and bool(_due_back(run, ledger))
    else:
        worth_a_write = not _is_open(ledger) or bool(_due_back(run, ledger))
    if worth_a_write:
        await follow(account, run.run_id, ledger, run.revision)


async def reopen(account: Account, run_id: str) -> None:
    """Have the run reviewed again, in case the process that undoes it dies before it settles."""
    for races_lost in itertools.count():
        statement = await account.read(run_id)
        statement.run.open = True
        if not statement.run.charges or await account.write(statement):
            return
        await back_off(races_lost)
