"""A run remembers its caps, so a second process that lacks them is no way around one."""

from datetime import UTC, datetime, timedelta

from argi_actions import ActionContext, PlanExecutor
from argi_actions.execution import Cap
from tests.execution.support import approve, bind, step
from tests.execution.test_caps import DAILY, Till, has_room, refunds


def test_an_executor_without_the_cap_neither_pays_nor_undoes(executor):
    till = Till()
    capped, bare = executor(till, caps=[DAILY]), executor(till)
    waiting = refunds(capped, till, 100, ask=True)
    for args in ({"amount": 9000}, None):
        refused = approve(bare, waiting, args=args)
        assert (refused.status, till.paid) == ("REFUSED", [])
        assert "the cap on refund.amount, which this executor lacks" in refused.error
    assert bare.cancel(waiting.run_id).status == "CANCELLED"


def test_an_undo_needs_the_cap_that_gets_the_room_back():
    capped = PlanExecutor(till := Till(), caps=[DAILY])
    paid = refunds(capped, till, 400)
    assert PlanExecutor(till, store=capped.store).undo(paid.run_id).status == "REFUSED"
    assert capped.undo(paid.run_id).status == "UNDONE"
    assert has_room(capped, till, 500)


def test_a_sweep_without_the_cap_leaves_a_scheduled_run_waiting(move_clock):
    capped = PlanExecutor(till := Till(), caps=[DAILY])
    plan, later = bind(till, step("refund", amount=400)), datetime.now(UTC) + timedelta(hours=1)
    capped.execute(plan, context=ActionContext(owner="ann"), not_before=later)
    move_clock(3_601)
    (left,) = PlanExecutor(till, store=capped.store).sweep()
    assert (left.status, till.paid) == ("WAITING", [])
    assert "which this executor lacks" in left.error
    assert capped.resume(plan.id).status == "SUCCEEDED"


def test_reapprove_frees_a_run_of_a_removed_cap_and_the_history_says_so(executor):
    capped = executor(till := Till(), caps=[Cap("refund.amount", 500), Cap("refund", 5)])
    waiting = refunds(capped, till, 100, ask=True)
    deployed = executor(till, caps=[Cap("refund", 5)])
    done = approve(deployed, deployed.reapprove(waiting.run_id, by="bob"))
    assert (done.status, till.paid) == ("SUCCEEDED", [100])
    (entry,) = (each for each in done.history if each.kind == "reapproved")
    assert (entry.by, entry.details) == ("bob", {"dropped_caps": ["refund.amount"]})
