"""Reading while planning, and the events and spans that planning leaves."""

import sqlite3
from typing import Annotated

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from argi_actions.adapters.anthropic import AnthropicClient
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import Capabilities, RequestRejected, ToolCall
from argi_actions.errors import ActionFailed, UsageError
from argi_actions.planning import Planner
from argi_actions.plans import Limits, PlanStatus
from argi_actions.testing import ProviderServer, Reply
from argi_actions.tools import FromContext, action
from tests.planning.shop import (
    GOOD,
    INVALID,
    SHOP,
    add_item,
    calling,
    calls,
    outcomes,
    price_of,
    said,
    scripted,
    step,
)

PEARS = '{"product": "pears"}'


@action(read_only=True)
def stock(product: str, shop: Annotated[str, FromContext("shop")]) -> str:
    """Say how much there is."""
    if product == "gone":
        raise ActionFailed("We stopped selling that.")
    if product == "crash":
        raise OSError("password hunter2")
    return f"4 {product} in {shop}" * (10_000 if product == "all" else 1)


@pytest.mark.parametrize("tool", [add_item, action(read_only=True, approval=True, name="secret")(lambda: 1)])
def test_a_look_up_that_writes_or_needs_approval_raises(tool):
    with pytest.raises(UsageError, match="read_only=True"):
        scripted(lookups=[tool])


@pytest.mark.parametrize(
    ("name", "arguments", "told", "failed"),
    [
        ("stock", PEARS, "4 pears in Lyon", False),
        ("stock", '{"product": "all"}', "[cut: ", False),
        ("stock", '{"product": "gone"}', "We stopped selling that.", True),
        ("stock", '{"product": "crash"}', "unexpected error", True),
        ("stock", '{"product": "pears", "shop": "Nice"}', "not a parameter", True),
        ("stock", '{"product": "pe', "JSON object", True),
    ],
)
def test_the_model_gets_a_result_or_a_safe_error_and_goes_on(name, arguments, told, failed):
    planner, client = scripted(calling(name, arguments), GOOD, lookups=[stock])
    assert outcomes(planner.plan("3 pears", context={"shop": "Lyon"})) == ["SUCCESS"]
    answer = client.requests[1].messages[-1]
    assert (answer.role, answer.tool_call_id, answer.is_error) == ("tool", "c0", failed)
    assert told in answer.content
    assert "hunter2" not in answer.content
    assert len(answer.content) < 21_000


def test_a_model_without_tool_calls_writes_its_look_ups():
    look = {"look_up": [step("price_of", product="pears"), "nonsense"]}
    planner, client = scripted(look, GOOD, lookups=[price_of], capabilities=Capabilities(tools=False))
    assert planner.plan("3 pears").status is PlanStatus.READY
    assert not client.requests[0].tools
    assert '[{"result":"1.25"},{"error":' in client.requests[1].messages[-1].content


def test_look_ups_are_bounded_and_may_share_the_callers_connection():
    database, counts = sqlite3.connect(":memory:"), []

    @action(read_only=True)
    def count() -> None:
        counts.append(database.execute("SELECT 1").fetchone())

    planner, client = scripted(
        *[calling("count", "", times=2)] * 3, lookups=[count], limits=Limits(lookups=3)
    )
    assert outcomes(planner.plan("go")) == ["PARSE_FAILED"]
    database.close()
    assert len(counts) == 3
    assert len(client.requests) == 3


def test_an_action_that_the_model_calls_as_a_tool_does_not_run():
    ran = []
    wipe = action(name="wipe")(lambda: ran.append(1))
    assert scripted(calling("wipe", "{}"), actions=[wipe])[0].plan("go").status is PlanStatus.READY
    assert ran == []


def test_an_action_beside_a_look_up_is_put_off_until_after_it():
    both = calls(step("stock", product="pears"), step("add_item", product="pears", quantity=9))
    planner, client = scripted(both, GOOD, lookups=[stock])
    assert planner.plan("3 pears", context={"shop": "Lyon"}).steps[0].args["quantity"] == 3
    assert "Actions go in the plan" in client.requests[1].messages[-1].content


def test_a_read_that_is_also_an_action_is_a_step_beside_a_write():
    both = calls(step("add_item", product="pears", quantity=3), step("price_of", product="pears"))
    plan = scripted(both, lookups=[price_of])[0].plan("add 3 pears and tell me their price")
    assert [each.action for each in plan.steps] == ["add_item", "price_of"]


def test_a_retry_keeps_what_was_looked_up():
    planner, client = scripted(calling("price_of", PEARS), INVALID, GOOD, lookups=[price_of], max_attempts=2)
    planner.plan("3 pears")
    assert [m.role for m in client.requests[2].messages[3:]] == ["assistant", "tool", "assistant", "user"]


def test_policy_hides_a_look_up_and_checks_the_arguments_of_the_others():
    def policy(tool, args, context):
        return tool.name != "stock" and (tool.name != "price_of" or args["product"] != "pears")

    planner, client = scripted(calling("price_of", PEARS), GOOD, lookups=[stock, price_of], policy=policy)
    planner.plan("3 pears", context={"shop": "Lyon"})
    assert "stock" not in str(client.requests[0])
    assert "denied by policy" in said(client.requests[1])


@pytest.mark.parametrize("adapter", [OpenAIClient, AnthropicClient])
def test_a_look_up_passes_through_the_real_sdks_and_its_usage_counts(adapter):
    with ProviderServer([Reply(tool_calls=[ToolCall("c1", "price_of", PEARS)]), GOOD]) as server:
        model = adapter("m", base_url=server.base_url if adapter is OpenAIClient else server.url, api_key="k")
        plan = Planner(model, SHOP, lookups=[price_of]).plan("3 pears")
    assert (outcomes(plan), plan.metrics.usage.total_tokens) == (["SUCCESS"], 30)
    assert "1.25" in str(server.requests[1].body["messages"][-1])


def test_events_tell_the_course_of_planning():
    events = []
    replies = RequestRejected("schema"), INVALID, calling("price_of", PEARS), GOOD
    plan = scripted(*replies, lookups=[price_of], max_attempts=2, on_event=events.append)[0].plan("3 pears")
    assert [event.kind for event in events] == [
        *("planning_started", "attempt_started", "format_refused", "attempt_finished"),
        *("attempt_started", "tool_called", "attempt_finished", "planning_finished"),
    ]
    assert events[3].data["outcome"] == "VALIDATION_FAILED"
    assert events[-1].data == {"plan_id": plan.id, "status": "READY"}


def test_spans_nest_under_the_plan_and_hold_no_text(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", provider.get_tracer)
    scripted(calling("price_of", PEARS), INVALID, lookups=[price_of])[0].plan("3 pears")
    *inner, root = spans = exporter.get_finished_spans()
    assert [span.name for span in spans] == [
        "chat scripted",
        "execute_tool price_of",
        "chat scripted",
        "plan",
    ]
    assert {span.parent.span_id for span in inner} == {root.context.span_id}
    assert (root.attributes["argi.plan.status"], root.attributes["error.type"]) == (
        "ERROR",
        "invalid_argument",
    )
    assert "pears" not in str([dict(span.attributes) for span in spans])
