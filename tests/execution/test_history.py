"""A run tells who did what, and whose it is."""

import json

import pytest

from argi_actions import ActionContext, InDoubt, NotFound, PlanExecutor, Planner, action
from argi_actions.testing import ScriptedClient
from tests.execution.support import Bank, approve, bind, booking, step


def told(run):
    return [(entry.kind, entry.by, entry.step_id) for entry in run.history]


def details(run, kind):
    return [entry.details for entry in run.history if entry.kind == kind]


def test_the_history_goes_from_the_request_to_the_undo(executor):
    runner, bob = executor(bank := Bank()), ActionContext(owner="bob", tenant="acme")
    plan = bind(bank, step("pay", amount=40))
    run = runner.execute(plan, context=bob, request="Pay 40", session_id="chat-1")
    bank.fee = 2
    approve(runner, approve(runner, run), by="cy", args={"amount": 30})
    runner.undo(run.run_id, context=bob)
    run = executor(bank).get(run.run_id)
    assert told(run) == [
        ("requested", "bob", None),
        ("approval_requested", None, "s1"),
        ("approved", "ann", "s1"),
        ("approval_requested", None, "s1"),
        ("approved", "cy", "s1"),
        ("step_started", None, "s1"),
        ("step_succeeded", None, "s1"),
        ("undo_requested", "bob", None),
        ("undo_started", None, "s1"),
        ("undo_succeeded", None, "s1"),
    ]
    assert details(run, "requested") == [
        {"request": "Pay 40", "session_id": "chat-1", "tenant": "acme", "plan_id": plan.id}
    ]
    assert [each["quote"] for each in details(run, "approved")] == [{"fee": 1}, {"fee": 2}]
    assert details(run, "step_started")[0]["args"] == {"amount": 30, "memo": ""}
    assert [each["kind"] for each in json.loads(run.to_json())["history"]] == [e.kind for e in run.history]
    assert "Pay 40" not in run.to_json(public=True)


def test_the_history_keeps_every_attempt_and_who_asked_for_it(executor):
    @action
    def wire(amount: int) -> None:
        raise InDoubt("No answer.")

    runner = executor([wire])
    run_id = runner.execute(bind([wire], step("wire", amount=9), step("wire", amount=1))).run_id
    runner.resolve(run_id, "s1", outcome="retry", by="ann")
    runner.cancel(run_id, by="cy")
    run = runner.resolve(run_id, "s1", outcome="succeeded", by="dee")
    attempt = [("step_started", None, "s1"), ("step_in_doubt", None, "s1")]
    assert told(run)[1:] == [
        *attempt,
        ("retried", "ann", "s1"),
        *attempt,
        ("cancelled", "cy", None),
        ("resolved", "dee", "s1"),
        ("step_succeeded", None, "s1"),
    ]
    assert [each["attempt"] for each in details(run, "step_started")] == [1, 2]


def test_a_planned_run_knows_its_words_and_its_model():
    bank = Bank()
    client = ScriptedClient([{"steps": [{"action": "reserve", "args": {"seat": "A1"}}]}])
    plan = Planner(client, bank).plan("Hold seat A1")
    (asked,) = details(PlanExecutor(bank).execute(plan), "requested")
    assert (asked["request"], asked["model"]) == ("Hold seat A1", plan.metrics.attempts[0].model)


def test_a_tenant_bounds_what_its_callers_reach(executor):
    runner = executor(bank := Bank())
    run = runner.execute(booking(bank), context=ActionContext(owner="bob", tenant="acme"))
    for stranger in ({"tenant": "zenith"}, {"owner": "bob", "tenant": "zenith"}, {"owner": "bob"}):
        context = ActionContext(**stranger)
        with pytest.raises(NotFound):
            approve(runner, run, context=context)
        with pytest.raises(NotFound):
            runner.approve_all(run.run_id, [run.approvals[0].id], by="ann", context=context)
        assert runner.execute(run.plan, context=context).status == "REFUSED"
        assert runner.runs(context=context) == []
    done = approve(runner, run, context=ActionContext(tenant="acme"))
    assert (done.status, done.tenant) == ("SUCCEEDED", "acme")


def test_a_run_goes_on_in_its_owners_tenant_language_and_time_zone(executor):
    @action(approval=True)
    def where(context: ActionContext) -> list[str]:
        return [context.tenant, context.locale, context.timezone, context["card"]]

    runner = executor([where], context_for=lambda owner, tenant: {"card": f"{tenant}/{owner}"})
    bob = ActionContext(owner="bob", tenant="acme", locale="de", timezone="Europe/Berlin")
    run = runner.execute(bind([where], step("where")), context=bob)
    done = approve(runner, run, context=ActionContext(locale="ja", timezone="Asia/Tokyo"))
    assert done.steps[0].value == ["acme", "de", "Europe/Berlin", "acme/bob"]
