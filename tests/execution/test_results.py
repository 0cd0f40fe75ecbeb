"""What a result shows, and to whom."""

import copy
import dataclasses
import pickle

from argi_actions import PlanExecutor, action
from tests.execution.support import Bank, approve, bind, booking, ref, step
from tests.programs.desk import Desk


def test_an_end_user_sees_no_hidden_result_and_no_argument_made_from_one():
    @action(read_only=True, show_result=False)
    def pins() -> list[str]:
        return ["pin-7391"]

    runner = PlanExecutor(actions := [pins, Bank()])
    each = step("pay", for_each=ref("s1"), amount=5, memo={"from_item": ""})
    run = runner.execute(bind(actions, step("pins"), step("email", text=ref("s1", "0")), each))
    assert run.approvals[0].args["memo"] == "pin-7391"
    assert run.to_dict(public=True)["approvals"][0]["args"] == {"amount": 5}
    for result in (run, approve(runner, run)):
        assert "pin-7391" in result.to_json()
        assert "pin-7391" not in result.to_json(public=True) + result.explain()


def test_an_end_user_sees_no_value_that_a_program_took_from_a_hidden_look_up():
    desk = Desk()
    run = PlanExecutor(desk.planner().registry).execute(desk.bind("refund(get_risk().note, 1)"))
    assert "TOPSECRET" in run.to_json()
    assert "TOPSECRET" not in run.to_json(public=True) + run.explain()


def test_a_result_keeps_the_codes_by_which_it_is_translated():
    runner = PlanExecutor(bank := Bank())
    run = runner.execute(booking(bank))
    stored = runner.get(runner.reject(run.run_id, run.approvals[0].id, by="ann").run_id)
    assert stored.steps[1].error.code == "run.rejected_by"
    assert "s2. pay: rejected: It was rejected by ann." in stored.explain("en")


def test_a_result_that_was_not_stored_is_told(caplog):
    connect = action(lambda: object(), name="connect")
    run = PlanExecutor([connect]).execute(bind([connect], step("connect")))
    assert (run.status, run.steps[0].unstored) == ("SUCCEEDED", "a object has no JSON form.")
    assert "was not stored" in run.explain()
    assert "The result of connect was not stored" in caplog.text


def test_a_result_is_a_plain_value_that_later_calls_do_not_change():
    runner = PlanExecutor(bank := Bank())
    paused = runner.execute(booking(bank))
    as_stored = runner.get(paused.run_id)
    approve(runner, as_stored)
    assert pickle.loads(pickle.dumps(paused)) == copy.copy(paused) == dataclasses.replace(paused) == as_stored
    assert paused.steps[1].status == "AWAITING_APPROVAL"


def test_changing_a_result_does_not_change_what_runs():
    runner = PlanExecutor(bank := Bank())
    run = runner.execute(
        bind(
            bank,
            step("late_orders", count=1),
            step("pay", amount=5),
            step("pay", amount=ref("s1", "0.total")),
        )
    )
    run.steps[0].data[0]["total"] = run.data["s1"][0]["total"] = run.approvals[0].args["amount"] = 999
    approve(runner, approve(runner, run))
    assert bank.effects == ["pay 5", "pay 10"]
