"""One task, done as a program or as a tool loop, and compared with its reference."""

import itertools
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from argi_actions import PlanExecutor, Planner, PlanStatus, Tier
from argi_actions.agents import Agent
from benchmarks.tau.recording import Client, Exchange, NoReply
from benchmarks.tau.shop import Data, Record, Shop, Write

# The data set has a second model play the customer. Here the customer's brief is the one request.
SETTING = """\
## In this channel

The customer is not in a live chat. You get one brief, which addresses the customer as "you", and tells all that \
they want and how they would answer your questions. Carry out what they would settle on in the end, as far as the \
policy allows. They have confirmed that already, so do not ask for confirmation. The rule of one tool call at a \
time does not apply: make independent calls together."""


@dataclass(frozen=True)
class Outcome:
    """`sent` are all the writes that a side chose, and `done` those that changed the shop."""

    ending: str
    sent: list[str]
    done: list[str]
    detail: str = ""


def instructions(data: Data) -> str:
    return f"{data.policy.strip()}\n\n{SETTING}"


def planner_for(data: Data, shop: Shop, exchange: Exchange, style: Any = "program") -> Planner:
    return Planner(
        Tier(Client(exchange, "turn"), max_attempts=2, style=style),
        shop.tools(),
        persona=instructions(data),
        lookups=True,
        picker=Client(exchange, "pick"),
        deadline=math.inf,
    )


async def as_program(data: Data, task: Record, exchange: Exchange, style: Any = "program") -> Outcome:
    # The shop hides its refusals, so that the whole plan is seen. A real run would stop at the first.
    shop = Shop(data, raises=False)
    planner = planner_for(data, shop, exchange, style)
    with suppress(NoReply):
        plan = await planner.aplan(task["instruction"])
    if exchange.unanswered:
        return Outcome("no reply", [], [])
    if shop.writes:
        raise AssertionError(f"Task {task['index']} wrote while planning.")
    ending = "answer" if plan.no_action else plan.status.value
    if plan.status is PlanStatus.READY:
        ending = (await PlanExecutor(planner.registry).aexecute(plan)).status.value
    done = itertools.takewhile(lambda write: write.accepted, shop.writes)
    return Outcome(ending, _calls(shop.writes), _calls(done), plan.explain())


async def as_loop(data: Data, task: Record, exchange: Exchange) -> Outcome:
    shop = Shop(data)
    agent = Agent(Client(exchange, "turn"), shop.tools(), instructions=instructions(data), max_turns=30)
    with suppress(NoReply):
        result = await agent.arun(task["instruction"])
    if exchange.unanswered:
        return Outcome("no reply", [], [])
    return _outcome(result.status.value, shop, result.error or result.output)


def reference(data: Data, task: Record) -> Outcome:
    shop, writes = Shop(data, raises=False), {spec["name"] for spec in data.tools if not spec["read_only"]}
    for call in task["actions"]:
        if call["name"] in writes:
            shop.write(call["name"], call["kwargs"])
    return _outcome("reference", shop)


def _outcome(ending: str, shop: Shop, detail: str = "") -> Outcome:
    return Outcome(ending, _calls(shop.writes), _calls(w for w in shop.writes if w.accepted), detail)


def _calls(writes: Iterable[Write]) -> list[str]:
    return sorted(write.call for write in writes)
