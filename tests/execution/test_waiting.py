"""A step whose action has paused."""

import json
from pathlib import Path

import pytest

from argi_actions import ActionContext, ActionFailed, PlanExecutor, Verdict, action
from argi_actions.execution._status import Waiting, has_waited
from argi_actions.storage import Record
from tests.execution.support import Bank, approve, bind, ref, statuses, step


class Desk:
    def __init__(self, can_stop=True):
        self.answer, self.calls, self.can_stop = None, [], can_stop

    def _wait(self, context):
        self.calls.append((has_waited.get(), context.cancelled))
        if context.cancelled and self.can_stop:
            raise ActionFailed("The ticket was closed.")
        if self.answer is None:
            raise Waiting("The clerk has not answered.")
        return self.answer

    @action(approval=True)
    def ask_clerk(self, context: ActionContext) -> str:
        return self._wait(context)

    @action(read_only=True)
    def look_up(self, context: ActionContext) -> str:
        return self._wait(context)


def waiting(executor, desk, name="ask_clerk"):
    runner = executor(actions := [desk, bank := Bank()])
    run = runner.execute(bind(actions, step(name), step("email", text=ref("s1"))))
    run = approve(runner, run) if run.approvals else run
    assert (run.status, statuses(run)) == ("WAITING", {"s1": "WAITING", "s2": "PENDING"})
    assert run.error == "The clerk has not answered."
    return executor(actions), run.run_id, bank


def test_resume_calls_it_again_as_the_same_approved_attempt(executor):
    runner, run_id, bank = waiting(executor, desk := Desk())
    assert [runner.undo(run_id).status, runner.resume(run_id).status] == ["REFUSED", "WAITING"]
    desk.answer = "yes"
    run = runner.resume(run_id)
    assert (run.status, run.steps[0].attempt, len(run.decisions), bank.effects) == (
        "SUCCEEDED",
        1,
        1,
        ["email yes"],
    )
    assert desk.calls == [(False, False), (True, False), (True, False)]


@pytest.mark.parametrize(
    ("name", "can_stop", "status"),
    [("ask_clerk", True, "CANCELLED"), ("ask_clerk", False, "IN_DOUBT"), ("look_up", True, "CANCELLED")],
)
def test_a_cancel_gives_it_one_last_call(executor, name, can_stop, status):
    runner, run_id, bank = waiting(executor, desk := Desk(can_stop), name)
    assert [runner.cancel(run_id).status, runner.cancel(run_id).status] == [status] * 2
    assert (desk.calls, bank.effects) == ([(False, False), (True, True)], [])


def test_a_cancel_stands_where_the_action_cannot_be_reached(executor):
    _, run_id, bank = waiting(executor, desk := Desk())
    run = executor([]).cancel(run_id)
    assert (run.status, run.stopped) == ("WAITING", True)
    assert executor([desk], policy=lambda *_: False).resume(run_id).status == "CANCELLED"
    assert (desk.calls[1:], bank.effects) == ([(True, True)], [])


def test_only_a_run_that_needs_format_2_is_stored_in_it():
    runner = PlanExecutor(
        actions := [Desk(), Bank()], policy=lambda tool, args, _: Verdict.ask(args.get("memo") or None)
    )
    steps = [step("pay", amount=1), step("pay", amount=1, memo="finance"), step("look_up")]
    runs = [approve(runner, runner.execute(bind(actions, each))) for each in steps]
    assert [runner.store.get("run", run.run_id).data["format"] for run in runs] == [1, 2, 2]


def test_a_run_of_format_2_goes_on():
    runner = PlanExecutor([desk := Desk(), bank := Bank()])
    runner.store.put(Record(**json.loads(Path(__file__).with_name("run_v2.json").read_text())))
    desk.answer = "yes"
    run = runner.resume("format-2")
    assert ([each.role for each in run.decisions], bank.effects) == (
        ["manager", "finance", None],
        ["email yes"],
    )
