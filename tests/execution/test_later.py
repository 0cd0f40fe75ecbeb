"""Runs that outlast the moment, or the deployment, in which they were made."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from argi_actions import ActionContext, InDoubt, PlanExecutor, UsageError, action
from argi_actions.execution import Cap
from tests.execution.support import Bank, approve, bind, booking, step
from tests.services import eventually


def soon(seconds=2):
    return datetime.now(UTC) + timedelta(seconds=seconds)


def swept_until(runner, run, condition):
    eventually(lambda: (runner.sweep(), condition(runner.get(run.run_id)))[1])
    return runner.get(run.run_id)


def finished(runner, run):
    return swept_until(runner, run, lambda now: not now.status.unfinished)


def test_a_run_waits_for_its_time(executor):
    runner, at = executor(bank := Bank()), soon()
    run = runner.execute(bind(bank, step("reserve", seat="A1")), not_before=at)
    assert (run.status, run.not_before) == ("WAITING", at)
    assert run.explain().startswith("The run waits for its time.")
    assert finished(runner, run).steps[0].started_at >= at
    assert bank.effects == ["reserve A1"]


def test_nothing_starts_a_run_early_and_a_cancel_ends_it(executor):
    runner = executor(bank := Bank(), ask_upfront=True)
    run = runner.execute(booking(bank), not_before=soon(3_600))
    assert approve(runner, run).status == "WAITING"
    runner.sweep()
    calls = [runner.resume(run.run_id), runner.execute(run.plan), runner.reapprove(run.run_id)]
    assert [each.status for each in calls] == ["WAITING"] * 3
    assert (runner.cancel(run.run_id).status, bank.effects) == ("CANCELLED", [])


def test_a_run_that_is_no_longer_allowed_when_its_time_comes_runs_no_part(executor):
    at = soon(3)
    runner = executor(bank := Bank(), policy=lambda tool, *_: tool.name != "email" or datetime.now(UTC) < at)
    run = finished(runner, runner.execute(booking(bank), not_before=at))
    assert (run.status, "denied by policy" in run.error, bank.effects) == ("FAILED", True, [])


def test_a_scheduled_run_is_held_to_the_caps_as_they_stand_when_its_time_comes(executor):
    runner = executor(bank := Bank(), caps=[Cap("reserve", 2, per=3_600, by="all")])
    assert runner.execute(bind(bank, step("reserve", seat="A"))).status == "SUCCEEDED"
    later = runner.execute(bind(bank, *(step("reserve", seat=s) for s in "BC")), not_before=soon())
    assert (later.status, finished(runner, later).status, bank.effects) == (
        "WAITING",
        "FAILED",
        ["reserve A"],
    )


def test_a_time_needs_a_zone_and_a_past_time_is_now():
    runner = PlanExecutor(bank := Bank())
    for wrong in (datetime(2100, 1, 1), "2100-01-01", 5, datetime.max.replace(tzinfo=UTC)):
        with pytest.raises(UsageError, match="not_before"):
            runner.execute(booking(bank), not_before=wrong)
    tokyo = ActionContext(timezone="Asia/Tokyo")
    run = runner.execute(booking(bank), not_before=datetime(2100, 1, 1, 9), context=tokyo)
    assert run.not_before == datetime(2100, 1, 1, tzinfo=UTC)
    assert runner.execute(booking(bank), not_before=soon(-1)).status == "AWAITING_APPROVAL"


def releases(paid, approval):
    @action(name="refund", approval=approval)
    def old(amount: int) -> None:
        paid.append(amount)

    @action(name="refund", approval=approval)
    def new(amount: int, reason: str) -> None:
        paid.append((amount, reason))

    return [old], [new]


def test_a_new_required_argument_can_be_supplied(executor):
    old, new = releases(paid := [], "manager")
    run = executor(old).execute(bind(old, step("refund", amount=9)))
    runner = executor(new, validators=[lambda plan: "Be polite." if "oaf" in plan.to_json() else None])
    assert (run.outdated, runner.get(run.run_id).outdated) == ([], [run.approvals[0].id])

    def reapprove(**args):
        return runner.reapprove(run.run_id, by="ann", args={"s1": args})

    assert "args={'s1': {'reason': ...}}" in runner.reapprove(run.run_id).error
    assert "already has 'amount'" in reapprove(reason="late", amount=900).error
    assert reapprove(reason="oaf").error == "Be polite."
    assert reapprove(reason=["late", {}]).status == "REFUSED"
    asked, again = reapprove(reason="late"), reapprove(reason="late")
    assert (asked.approvals, asked.outdated) == (again.approvals, [])
    assert reapprove(reason="other").status == "REFUSED"
    done = approve(runner, asked)
    assert paid == [(9, "late")]
    (entry,) = (each for each in done.history if each.kind == "reapproved")
    assert (entry.by, entry.details) == ("ann", {"args": {"s1": {"reason": "late"}}})


def test_a_scheduled_run_whose_action_has_changed_waits_and_says_so(executor):
    (old, new), told = releases(paid := [], False), []
    options = {"notify": told.append}
    runner, deployed = executor(old, **options), executor(new, **options)
    deployed.execute(bind(new, step("refund", amount=1, reason="test")))
    runner._submit = deployed._submit  # On Temporal this keeps the new release's worker.
    run = runner.execute(bind(old, step("refund", amount=9)), not_before=soon())
    stuck = swept_until(deployed, run, lambda _: told)
    assert ([each.kind for each in told], "reapprove" in told[0].reason) == (["run_stalled"], True)
    assert stuck.status == "WAITING"
    deployed.reapprove(run.run_id, args={"s1": {"reason": "late"}})
    assert (finished(deployed, run).status, paid[1:]) == ("SUCCEEDED", [(9, "late")])


def test_notices_are_repeated_until_they_are_taken(executor):
    tries, taken = [], {}

    @action
    def wire(amount: int) -> None:
        raise InDoubt("No answer.")

    def notify(notice):
        tries.append(notice.id)
        if tries.count(notice.id) == 1:
            raise ConnectionError
        taken[notice.id] = (notice.kind, notice.owner, notice.role, notice.args["amount"])

    runner, bob = (
        executor([bank := Bank(), wire], notify=notify, approval_ttl=0.5),
        ActionContext(owner="bob"),
    )
    runner.execute(booking(bank), context=bob)
    run = runner.execute(bind([wire], step("wire", amount=9)), context=bob)
    swept_until(runner, run, lambda _: len(taken) == 3)
    assert sorted(taken.values()) == [
        ("approval_expired", "bob", "manager", 40),
        ("approval_requested", "bob", "manager", 40),
        ("step_in_doubt", "bob", None, 9),
    ]
    assert {each.status for each in runner.runs()} == {"EXPIRED", "IN_DOUBT"}


def test_a_step_is_not_retried_after_a_cancel(executor):
    calls = []

    @action(idempotent=True, retries=3)
    def put() -> None:
        calls.append(time.time())
        runner.cancel("once")
        raise ConnectionError

    runner = executor([put])
    runner.execute(bind([put], step("put")), run_id="once")
    assert len(calls) == 1
