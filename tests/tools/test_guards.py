"""A call is made as it was checked, and not once its run is cancelled."""

import asyncio
import math

import pytest
from pydantic import SecretStr

from argi_actions import ActionContext, PlanExecutor, Planner, action
from argi_actions.testing import ScriptedClient


def plan_of(tool, **args):
    return Planner(ScriptedClient([]), [tool]).bind({"steps": [{"action": tool.__name__, "args": args}]})


def test_a_cancel_stops_the_retries_of_a_write():
    tries = []

    @action(idempotent=True, retries=3)
    async def send(context: ActionContext):
        tries.append(await executor.acancel(plan.id))
        async with asyncio.timeout(10):
            while not context.cancelled:
                await asyncio.sleep(0.01)
        raise OSError

    executor, plan = PlanExecutor([send], lease=0.3), plan_of(send)
    assert executor.execute(plan).status == "CANCELLED"
    assert len(tries) == 1


@pytest.mark.parametrize("quote", [{"iban": SecretStr("DE1")}, math.inf, [math.nan]])
def test_a_quote_that_could_change_unnoticed_fails_its_step(quote, caplog):
    paid = []

    @action(approval=True, quote=lambda: quote)
    def pay():
        paid.append(quote)

    run = PlanExecutor([pay], approver=lambda approval: True).execute(plan_of(pay))
    assert (run.status, paid) == ("FAILED", [])
    assert "would go unnoticed" in caplog.text


@pytest.mark.parametrize("changer", ["policy", "approval", "quote"])
def test_a_callback_cannot_change_what_the_action_gets(changer):
    def meddle(who, amounts):
        if who == changer:
            amounts.append(999)
        return True

    @action(
        approval=lambda amounts: meddle("approval", amounts), quote=lambda amounts: meddle("quote", amounts)
    )
    def pay(amounts: list[int]) -> list[int]:
        return amounts

    executor = PlanExecutor(
        [pay], policy=lambda tool, args, context: meddle("policy", args["amounts"]), approver=lambda _: True
    )
    assert executor.execute(plan_of(pay, amounts=[1])).steps[0].value == [1]
