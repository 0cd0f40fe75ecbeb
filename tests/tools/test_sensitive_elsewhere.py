"""A sensitive value that leaves its own call: for a later step, a cap, a validator or a team."""

from typing import Annotated

import pytest

from argi_actions import ActionContext, ActionFailed, FromContext, PlanExecutor, Planner, action
from argi_actions.agents import Team
from argi_actions.execution import Cap
from argi_actions.testing import ScriptedClient
from tests.agents.teams.crew import calls
from tests.tools.test_sensitive import IBAN, MASK, OTHER, bank, leaks, paying


def mailer(error, **options):
    @action(**options)
    def mail(receipt: str, context: ActionContext) -> None:
        context.progress(receipt)
        raise error(f"Not sent: {receipt}")

    return mail


@pytest.mark.parametrize("error", [ActionFailed, ValueError])
def test_a_later_step_that_repeats_the_value(error, caplog):
    actions, events, notices = [bank()[0], mailer(error, approval=True)], [], []
    steps = [
        *paying(iban=IBAN, amount=5)["steps"],
        {"action": "mail", "args": {"receipt": {"from_step": "s1"}}},
    ]
    executor = PlanExecutor(actions, on_event=events.append, notify=notices.append)
    run = executor.execute(Planner(ScriptedClient([]), actions).bind({"steps": steps}))
    executor.sweep()
    assert IBAN in run.approvals[0].args["receipt"]
    assert notices[0].args == {"receipt": f"Paid 5 to {MASK}"}
    run = executor.approve(run.run_id, run.approvals[0].id, by="mia")
    assert f"Not sent: Paid 5 to {MASK}" in run.error + caplog.text
    assert not leaks(run.error, events, notices, caplog.text)
    assert not executor.runs(text=IBAN)


@pytest.mark.parametrize("error", [ActionFailed, ValueError])
def test_a_caps_function_that_names_the_value(error, caplog):
    def amount(tool, args, context):
        raise error(f"No rate for {args['iban']}")

    pay = bank()[0]
    plan = Planner(ScriptedClient([]), [pay]).bind(paying(iban=IBAN, amount=5))
    run = PlanExecutor([pay], caps=[Cap(amount, 10, per="day", name="euros")]).execute(plan)
    assert f"No rate for {MASK}" in run.error + caplog.text
    assert not leaks(run.error, caplog.text)


def test_a_validator_that_refuses_an_edit():
    pay = bank(approval=True)[0]
    executor = PlanExecutor([pay], validators=[lambda plan: f"{plan.steps[0].args['iban']} is blocked"])
    run = executor.execute(Planner(ScriptedClient([]), [pay]).bind(paying(iban=IBAN, amount=5)))
    refused = executor.approve(run.run_id, run.approvals[0].id, by="mia", args={"iban": OTHER})
    assert refused.error == f"{MASK} is blocked"


def test_a_supervisor_and_later_members():
    (pay, paid), events = bank(context_key="receipt"), []
    model = ScriptedClient([calls("choose", next=name) for name in ("pay", "mail", "give_up")])
    team = Team.supervisor([pay, mailer(ActionFailed)], model=model, task="Pay.", on_event=events.append)
    result = team.run({"iban": IBAN, "amount": 5})
    assert paid == [(IBAN, 5)]
    assert f"Not sent: Paid 5 to {MASK}" in result.explain()
    assert not leaks(model.requests, events, result.explain())


def test_a_team_does_not_repeat_a_value_that_it_refuses():
    result = Team.sequential([bank()[0]]).run({"iban": IBAN + "!", "amount": 5})
    assert result.status == "FAILED"
    assert not leaks(result.explain())


def test_a_later_step_that_finds_the_value_in_the_context():
    def mail(receipt: Annotated[str, FromContext("receipt")]):
        raise ActionFailed(receipt)

    actions = [bank(context_key="receipt")[0], mail]
    steps = [*paying(iban=IBAN, amount=5)["steps"], {"action": "mail"}]
    run = PlanExecutor(actions).execute(Planner(ScriptedClient([]), actions).bind({"steps": steps}))
    assert run.steps[1].error == f"Paid 5 to {MASK}"


def test_the_reason_for_a_rejection():
    pay, events = bank(approval=True)[0], []
    executor = PlanExecutor([pay], on_event=events.append)
    run = executor.execute(Planner(ScriptedClient([]), [pay]).bind(paying(iban=IBAN, amount=5)))
    run = executor.reject(run.run_id, run.approvals[0].id, by="mia", reason=f"{IBAN} is blocked")
    assert f"{MASK} is blocked" in run.error
    assert not leaks(events)
