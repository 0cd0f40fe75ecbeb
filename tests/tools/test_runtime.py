"""The one road to a tool: policy, callbacks, timeouts, retries, errors and events."""

import asyncio
import functools
import threading
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel

from argi_actions import ActionContext, ActionFailed, FromContext, PlanExecutor, UsageError, Verdict, action
from argi_actions.errors import MissingExtra, needs_extra, scrub
from argi_actions.tools import listen
from tests.plans.support import bind, call, planner_for, run, step


def test_a_policy_of_the_wrong_shape_is_refused_at_once():
    def policy(tool, context): ...

    for build in (lambda: planner_for(policy=policy), lambda: PlanExecutor([], policy=policy)):
        with pytest.raises(UsageError, match="tool, args, context"):
            build()


def test_only_action_failed_is_shown(caplog):
    def decline():
        raise ActionFailed("The card was declined.")

    def crash(key: Annotated[str, FromContext()]):
        raise RuntimeError(f"table accounts, with {key}")

    assert run([decline], step("decline")).steps[0].error == "The card was declined."
    result = run([crash], step("crash"), context={"key": "hunter2hunter2"})
    assert result.status == "FAILED" and "accounts" not in result.explain()
    assert isinstance(result.steps[0].exception, RuntimeError)
    assert "table accounts" in caplog.text and "hunter2" not in caplog.text


def test_an_action_that_awaits_a_cancelled_task_has_failed():
    async def wait():
        task = asyncio.ensure_future(asyncio.Event().wait())
        task.cancel()
        await task

    assert run([wait], step("wait")).status == "FAILED"


def test_each_retry_gets_the_arguments_as_they_were():
    seen = []

    @action(idempotent=True, retries=2)
    def send(queue: list[int], ctx: ActionContext):
        seen.append((list(queue), ctx.idempotency_key))
        queue.clear()
        if len(seen) < 2:
            raise ConnectionError

    call(send, {"queue": [1]})
    assert seen == [([1], seen[0][1])] * 2 and seen[0][1]


def test_action_failed_is_not_retried():
    tries = []

    @action(read_only=True, retries=3)
    def look():
        tries.append(1)
        raise ActionFailed("No such order.")

    assert (run([look], step("look")).status, tries) == ("FAILED", [1])


@pytest.mark.parametrize(("read_only", "status"), [(True, "FAILED"), (False, "IN_DOUBT")])
def test_a_timeout_returns_while_a_plain_function_still_hangs(read_only, status):
    release = threading.Event()
    hang = action(lambda: release.wait(), name="hang", timeout=0.05, read_only=read_only)
    try:
        assert run([hang], step("hang")).status == status
    finally:
        release.set()


def test_callbacks_take_what_they_name():
    def over(amount, limit):
        return "finance" if amount > limit else False

    class Bank:
        fee = 2

        async def total(self, amount, user):
            return {"total": amount + self.fee, "for": user}

        @action(approval=functools.partial(over, limit=100), quote=total)
        def pay(self, amount: int, user: Annotated[str, FromContext("user_id")], limit: int = 10**6): ...

    context = {"user_id": "ann"}
    assert run([Bank()], step("pay", amount=100), context=context).status == "SUCCEEDED"
    (approval,) = run([Bank()], step("pay", amount=101), context=context).approvals
    assert (approval.role, approval.quote) == ("finance", {"total": 103, "for": "ann"})


@pytest.mark.parametrize("rule", [lambda: None, lambda: 1 / 0])
def test_an_approval_rule_that_gives_no_answer_runs_nothing(rule):
    ran = []
    pay = action(lambda: ran.append(1), name="pay", approval=rule)
    assert (run([pay], step("pay")).status in ("FAILED", "REFUSED"), ran) == (True, [])


def test_a_policy_hides_denies_and_asks():
    def pay(amount: int): ...

    def wipe(): ...

    def policy(tool, args, context):
        if tool.name == "wipe" or args["amount"] > 100:
            return Verdict.deny("too much")
        return Verdict.ask("boss") if args["amount"] > 10 else True

    planner, executor = planner_for(pay, wipe, policy=policy), PlanExecutor([pay, wipe], policy=policy)
    assert planner.bind({"steps": [step("wipe")]}).errors[0].code == "unknown_action"
    statuses = [executor.execute(bind([pay], step("pay", amount=n))).status for n in (1, 50, 500)]
    assert statuses == ["SUCCEEDED", "AWAITING_APPROVAL", "REFUSED"]


def test_listeners_hear_progress_and_cannot_break_a_step():
    def work(ctx: ActionContext):
        ctx.progress("half", done=1, total=2)
        return "done"

    events = []
    with listen(lambda _: 1 / 0), listen(events.append):
        assert call(work, {}) == "done"
    assert [(e.step_id, e.data["message"]) for e in events if e.kind == "progress"] == [("s1", "half")]


def test_a_context_never_prints_its_values():
    assert "hunter2" not in repr(ActionContext({"password": "hunter2"}))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ann:hunter2@db/x",
        "Bearer hunter2",
        "sk-hunter2hunter2",
        "?api_key=hunter2&a",
        "PWD=hunter2",
    ],
)
def test_secrets_are_scrubbed(text):
    assert "hunter2" not in scrub(text) and "***" in scrub(text)


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(MissingExtra, match=r"pip install 'argi-actions\[sql\]'"), needs_extra("sql"):
        import no_such_package  # noqa: F401


def test_a_retry_waits_for_a_write_that_timed_out():
    release, running, overlaps = threading.Event(), [], []

    @action(idempotent=True, timeout=0.05, retries=2)
    def grant():
        overlaps.append(len(running))
        running.append(1)
        release.wait()

    try:
        assert (run([grant], step("grant")).status, overlaps) == ("IN_DOUBT", [0])
    finally:
        release.set()


def test_a_retry_is_not_made_at_another_quote():
    price, charged = [40], []

    @action(approval=True, quote=lambda: price[0], idempotent=True, retries=1)
    def charge():
        charged.append(price[0])
        price[0] = 4000
        raise ConnectionError

    PlanExecutor([charge], approver=lambda _: True).execute(bind([charge], step("charge")))
    assert charged == [40]


def test_a_set_in_a_quote_has_one_order():
    clear = action(lambda: None, name="clear", approval=True, quote=lambda: {"items": set("fedcba")})
    assert run([clear], step("clear")).approvals[0].quote == {"items": list("abcdef")}


def test_an_approval_shows_nested_defaults_and_typed_values_and_sets_no_field():
    class Refund(BaseModel):
        order: str
        amount: int = 500

    @action(approval=True)
    def refund(refunds: list[Refund], fee: Decimal):
        return refunds[0].model_fields_set

    executor = PlanExecutor([refund])
    paused = executor.execute(bind([refund], step("refund", refunds=[{"order": "A1"}], fee=1.5)))
    (approval,) = paused.approvals
    assert approval.args["refunds"] == [{"order": "A1", "amount": 500}]
    assert isinstance(approval.values["fee"], Decimal) and approval.values["refunds"][0].amount == 500
    assert executor.approve(paused.run_id, approval.id, by="ann", args={"fee": 2}).steps[0].value == {"order"}
