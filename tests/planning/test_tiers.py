"""Attempts, corrections, fallback, the deadline, and what is recorded of them."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import Annotated

import pytest

from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import (
    AuthenticationFailed,
    ChatClient,
    FinishReason,
    ModelTimeout,
    ModelUnavailable,
    RateLimited,
    Usage,
)
from argi_actions.errors import UsageError
from argi_actions.planning import Draft, Planner, Tier
from argi_actions.plans import PlanStatus
from argi_actions.testing import ProviderServer, Reply, ScriptedClient
from argi_actions.tools import KeywordSearch, Param, action
from tests.planning.shop import GOOD, INVALID, NOTHING, SHOP, doc, outcomes, reply, said, scripted, step


class Hangs(ChatClient):
    cancelled = 0

    async def acomplete(self, request):
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled += 1


class Fixed:
    name = "fixed"

    def __init__(self, *answers):
        self.answers, self.requests = list(answers), []

    def draft(self, request):
        self.requests.append(request)
        return self.answers.pop(0)


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        ("{not JSON}", "PARSE_FAILED"),
        (INVALID, "VALIDATION_FAILED"),
        (reply("No.", finish=FinishReason.REFUSAL), "MODEL_FAILED"),
        *(
            (error, "MODEL_FAILED")
            for error in (RateLimited, ModelTimeout, ModelUnavailable, TimeoutError, OSError)
        ),
    ],
)
def test_every_kind_of_failure_falls_back_to_a_fresh_start(failure, outcome):
    second = ScriptedClient([GOOD], name="second")
    planner, first = scripted(failure, fallbacks=[second])
    plan = planner.plan("3 pears")
    assert (outcomes(plan), plan.metrics.successful_model) == ([outcome, "SUCCESS"], "second")
    assert second.requests[0].messages == first.requests[0].messages


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (doc(step("add_item", product="pears")), PlanStatus.PENDING),
        (doc(step("add_item", product="pears", quantity=200)), PlanStatus.PENDING),
        (doc(step("post_note", body="<text>")), PlanStatus.PENDING),
        (NOTHING, PlanStatus.ERROR),
    ],
)
def test_a_question_or_small_talk_uses_up_nothing(answer, status):
    plan = scripted(answer, max_attempts=3, fallbacks=[ScriptedClient()])[0].plan("200 pears")
    assert (plan.status, outcomes(plan)) == (status, ["SUCCESS"])


@pytest.mark.parametrize(("last", "winner"), [(GOOD, "scripted"), (INVALID, None)])
def test_attempts_and_usage_are_all_recorded_and_the_model_sees_only_its_own_mistakes(last, winner):
    limited = RateLimited("slow down", retry_after=0)
    planner, client = scripted(
        reply(json.dumps(INVALID), 100), limited, reply(json.dumps(last), 120), max_attempts=3
    )
    metrics = planner.plan("3 pears").metrics
    assert (metrics.total_attempts, metrics.usage.total_tokens, metrics.successful_model) == (3, 220, winner)
    assert [(a.tier, a.attempt) for a in metrics.attempts] == [(0, 1), (0, 2), (0, 3)]
    assert "quantity" in metrics.attempts[0].error
    assert client.requests[2].messages == client.requests[1].messages
    assert "slow down" not in said(client.requests[2])


def test_a_retry_is_told_everything_that_was_wrong_and_where():
    bad = doc(step("add_item", product="pears", quantity=True, colour="red"), step("pick_names"))

    async def hint(plan, request, context):
        return [f"{len(plan.errors)} faults in {request!r} at {context['shop']}", "$problems"]

    planner, client = scripted(bad, GOOD, max_attempts=2, corrections=[hint, lambda: None])
    assert planner.plan("3 pears", context={"shop": "Lyon"}).status is PlanStatus.READY
    *start, own, told = client.requests[1].messages
    assert (start, json.loads(own.content)) == (list(client.requests[0].messages), bad)
    for part in (
        "s1 (add_item)",
        "quantity",
        "colour",
        's2: "pick_names"',
        "refund",
        "2 faults in '3 pears' at Lyon",
    ):
        assert part in told.content


def test_a_validator_objects_to_a_whole_plan_however_it_was_made():
    def few(plan):
        return "At most 5 of a product." if plan.steps[0].args["quantity"] > 5 else None

    many = doc(step("add_item", product="pears", quantity=9))
    planner, client = scripted(many, GOOD, max_attempts=2, validators=[few])
    plan = planner.plan("some pears")
    assert outcomes(plan) == ["VALIDATION_FAILED", "SUCCESS"]
    assert "At most 5" in said(client.requests[1])
    pending = planner.bind(doc(step("add_item", product="pears")))
    for broken in (planner.bind(many), planner.revise(pending, {"quantity": 9})):
        assert [error.code for error in broken.errors] == ["rule_broken"]


def test_a_bad_key_is_not_retried_on_its_tier():
    planner, client = scripted(AuthenticationFailed, max_attempts=3, fallbacks=[ScriptedClient([GOOD])])
    assert outcomes(planner.plan("3 pears")) == ["MODEL_FAILED", "SUCCESS"]
    assert len(client.requests) == 1


def test_choices_that_cannot_be_read_are_not_the_models_fault():
    def stock():
        raise OSError("the database is down")

    @action
    def pick(product: Annotated[str, Param(choices=stock)]): ...

    plan = scripted(doc(step("pick", product="figs")), actions=[pick], max_attempts=3)[0].plan("figs")
    assert ([error.code for error in plan.errors], plan.metrics.total_attempts) == (["choices_failed"], 1)


@pytest.mark.parametrize(
    ("failure", "attempts"),
    [
        (Reply("Slow down", status=429, headers={"retry-after": "60"}), 3),
        (Reply("Oops", status=503), 1),
        (Reply(empty=True), 1),
        (Reply(""), 1),
        (Reply(json.dumps(GOOD), broken="dropped"), 1),
    ],
)
def test_a_failing_server_gets_one_request_through_the_sdk(failure, attempts):
    with ProviderServer(lambda _: failure) as server:
        first = Tier(OpenAIClient("m", base_url=server.base_url, api_key="k"), attempts)
        plan = Planner(first, SHOP, fallbacks=[ScriptedClient([GOOD])]).plan("3 pears")
    assert (outcomes(plan), len(server.requests)) == (["MODEL_FAILED", "SUCCESS"], 1)


@pytest.mark.parametrize("status", [408, 429, 500, 529])
@pytest.mark.parametrize(("failures", "last"), [(2, "SUCCESS"), (3, "MODEL_FAILED")])
def test_the_last_tier_retries_a_busy_server_twice_and_records_each_try(status, failures, last):
    with ProviderServer() as server:
        server.add(*[Reply("Busy", status=status, headers={"retry-after": "0"})] * failures, GOOD)
        plan = Planner(OpenAIClient("m", base_url=server.base_url, api_key="k"), SHOP).plan("3 pears")
    assert (outcomes(plan), len(server.requests)) == (["MODEL_FAILED", "MODEL_FAILED", last], 3)


def test_retries_use_up_no_attempt():
    busy = [RateLimited(retry_after=0)] * 2
    plan = scripted(*busy, INVALID, *busy, GOOD, max_attempts=2)[0].plan("3 pears")
    assert (plan.status, plan.metrics.total_attempts) == (PlanStatus.READY, 6)


def test_a_retry_waits_as_long_as_the_server_asks_or_else_twice_as_long_each_time(patch_import):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    patch_import("argi_actions.planning._model_calls", asyncio, sleep=sleep)
    client = ScriptedClient([ModelUnavailable, ModelUnavailable, RateLimited(retry_after=30), GOOD])
    assert Planner(Tier(client, max_retries=3), SHOP).plan("3 pears").status is PlanStatus.READY
    assert waits == [0.25, 0.5, 30]


def test_max_retries_overrides_the_default_of_any_tier():
    busy = RateLimited(retry_after=0)
    first, last = ScriptedClient([busy] * 5), ScriptedClient([busy] * 5)
    Planner(Tier(first, max_retries=1), SHOP, fallbacks=[Tier(last, max_retries=0)]).plan("3 pears")
    assert (len(first.requests), len(last.requests)) == (2, 1)


@pytest.mark.parametrize(
    "script", [[AuthenticationFailed, GOOD], [RateLimited, GOOD], [RateLimited(retry_after=0)]]
)
def test_a_bad_key_a_scripts_bare_error_and_its_last_reply_are_not_retried(script):
    assert outcomes(scripted(*script)[0].plan("3 pears")) == ["MODEL_FAILED"]


def test_a_wait_past_the_deadline_is_not_begun():
    plan = scripted(RateLimited(retry_after=3600), max_attempts=2)[0].plan("3 pears")
    assert outcomes(plan) == ["MODEL_FAILED"]


def test_the_deadline_ends_all_attempts_and_cancels_the_call():
    model = Hangs()
    plan = Planner(model, SHOP, max_attempts=50, deadline=0.3).plan("3 pears")
    assert plan.errors[0].code == "model_failed"
    assert model.cancelled == plan.metrics.total_attempts <= 1


def test_a_tier_that_hangs_leaves_time_for_the_next():
    assert outcomes(
        Planner(Hangs(), SHOP, fallbacks=[ScriptedClient([GOOD])], deadline=4).plan("3 pears")
    ) == [
        "MODEL_FAILED",
        "SUCCESS",
    ]


def test_a_blocking_drafter_is_abandoned_at_its_timeout():
    release = threading.Event()
    stuck = Fixed()
    stuck.draft = lambda request: release.wait()
    plan = Planner(Tier(stuck, timeout=0.05), SHOP, fallbacks=[Fixed(GOOD)]).plan("3 pears")
    release.set()
    assert outcomes(plan) == ["MODEL_FAILED", "SUCCESS"]


async def test_cancelling_is_not_a_failure_to_fall_back_from():
    second = ScriptedClient([GOOD])
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(Planner(Hangs(), SHOP, fallbacks=[second]).aplan("3 pears"), 0.05)
    assert second.requests == []


def test_a_strange_exception_keeps_its_text_out_of_the_plan():
    assert "hunter2" not in scripted(RuntimeError("password hunter2"))[0].plan("3 pears").to_json()


@pytest.mark.parametrize(
    "answer", [GOOD, json.dumps(GOOD), Draft(GOOD), Draft(reply=f"Here: {json.dumps(GOOD)}")]
)
def test_every_form_of_draft_is_bound_alike(answer):
    assert Planner(Fixed(answer), SHOP).plan("3 pears").steps[0].args == GOOD["steps"][0]["args"]


def test_a_drafter_gets_the_tools_and_its_feedback_and_may_abstain():
    wrong = doc(step("book_delivery", day=date(2030, 1, 1), speed="warp"))
    drafter = Fixed(Draft(wrong, usage=Usage(7)), Draft(abstained="I can't read 'pears'."))
    plan = Planner(drafter, SHOP, max_attempts=3).plan("3 pears")
    assert outcomes(plan) == ["VALIDATION_FAILED", "ABSTAINED"]
    assert (plan.no_action, plan.message, plan.metrics.usage) == (True, "I can't read 'pears'.", Usage(7))
    assert (drafter.requests[0].text, len(drafter.requests[0].tools)) == ("3 pears", len(SHOP))
    assert "speed" in drafter.requests[1].feedback[-1].content
    assert outcomes(Planner(Fixed(None), SHOP, fallbacks=Fixed(GOOD)).plan("x")) == ["ABSTAINED", "SUCCESS"]


def test_one_planner_serves_many_threads():
    class Echo:
        async def draft(self, request):
            await asyncio.sleep(0)
            return doc(step("post_note", body=request.text)) if request.feedback else INVALID

    texts = [f"note {n}" for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        plans = list(pool.map(Planner(Echo(), SHOP, max_attempts=2).plan, texts))
    assert [(p.steps[0].args["body"], p.metrics.total_attempts) for p in plans] == [(t, 2) for t in texts]


async def test_the_sync_form_works_inside_a_running_loop():
    assert scripted(GOOD)[0].plan("3 pears").status is PlanStatus.READY


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (lambda: Planner(object(), SHOP), "adapter"),
        (lambda: Planner(Fixed, SHOP), "instance"),
        (lambda: Planner("gpt-5", SHOP), "provider:name"),
        (lambda: Planner(Tier(Fixed(), 2), SHOP, max_attempts=3), "twice"),
        (lambda: Tier(Fixed(), timeout=float("nan")), "seconds"),
        (lambda: Tier(Fixed(), max_tokens=0), "max_tokens"),
        (lambda: Tier(Fixed(), max_retries=-1), "max_retries"),
        (lambda: scripted(max_attempts=0), "max_attempts"),
        (lambda: scripted(deadline=None), "seconds"),
        (lambda: scripted(validators=["strict"]), "function"),
        (lambda: scripted(corrections=[lambda mistakes: None]), "may name: plan, request"),
        (lambda: scripted(contributors=[3]), "text or a function"),
        (lambda: scripted(search=KeywordSearch), "KeywordSearch"),
        (lambda: scripted(GOOD, validators=[lambda: True])[0].plan("3 pears"), "not a bool"),
        (lambda: scripted()[0].plan(None), "text"),
        (lambda: scripted()[0].preview_prompt(None), "text"),
    ],
)
def test_a_programmers_mistake_raises_and_names_the_fix(mistake, told):
    with pytest.raises(UsageError, match=told):
        mistake()


@pytest.mark.parametrize(
    ("replies", "told"), [([], "no reply left"), ([{"steps": object()}], "no JSON form")]
)
def test_a_bad_script_fails_the_test_and_is_not_a_models_fault(replies, told):
    with pytest.raises(AssertionError, match=told):
        scripted(*replies, fallbacks=[ScriptedClient([GOOD])])[0].plan("3 pears")
