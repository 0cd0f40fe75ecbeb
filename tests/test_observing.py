"""The events and spans that the manual lists, across planning, conversation and execution."""

import re
import time
from typing import Annotated

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from argi_actions import Event, InDoubt, Param, PlanExecutor, Planner, action
from argi_actions.chat import ChatResponse, Message, Usage
from argi_actions.testing import ScriptedClient
from argi_actions.tools import listen
from tests.conversation import apps
from tests.execution.support import Bank, approve, bind, step

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", provider.get_tracer)
    monkeypatch.delenv(CAPTURE, raising=False)
    return exporter.get_finished_spans


@pytest.fixture
def heard():
    """Gives the events since it was last called, once it has checked that `Event` documents their kinds."""
    listed = set(re.findall(r"`(\w+)`", Event.__doc__))
    events = []

    def since():
        told = [f"{event.kind} {event.step_id or ''}".strip() for event in events]
        assert {event.kind for event in events} <= listed
        events.clear()
        return told

    with listen(events.append):
        yield since


def invite_mallory():
    chat = apps.Chat()
    run = chat.run(chat.say("invite Mallory", apps.new(apps.step("invite", name="Mallory"))))
    chat.model.replies = [ChatResponse(Message("assistant", "Mallory is invited."), usage=Usage(30, 4))]
    chat.manager.respond("s", run.run_id)


def test_spans_nest_from_the_turn_down_and_count_the_answers_tokens(spans):
    invite_mallory()
    names = {span.context.span_id: span.name for span in spans()}
    assert [(span.name, span.parent and names[span.parent.span_id]) for span in spans()] == [
        ("chat scripted", "plan"),
        ("plan", "turn"),
        ("turn", None),
        ("execute_tool invite", "invoke_workflow"),
        ("invoke_workflow", None),
        ("chat scripted", None),
    ]
    assert spans()[-1].attributes["gen_ai.usage.output_tokens"] == 4


@pytest.mark.parametrize(
    ("asked", "with_text"),
    [("false", []), ("true", ["chat scripted", "execute_tool invite", "chat scripted"])],
)
def test_spans_hold_text_only_when_asked(spans, monkeypatch, asked, with_text):
    monkeypatch.setenv(CAPTURE, asked)
    invite_mallory()
    assert [span.name for span in spans() if "Mallory" in span.to_json()] == with_text


def test_the_events_of_a_turn(heard):
    apps.Chat().say("my balance?", apps.new(apps.step("balance")))
    assert heard() == [
        "planning_started",
        "attempt_started",
        "attempt_finished",
        "planning_finished",
        "turn_finished",
    ]


def test_the_events_of_an_approval_a_failure_and_an_undo(heard):
    bank = Bank()
    executor = PlanExecutor(bank)
    never = {"value": False, "is": "true"}
    paused = executor.execute(
        bind(bank, step("email", when=never, text="hi"), step("pay", amount=40), step("decline"))
    )
    assert heard() == ["run_started", "step_skipped s1", "approval_requested s2", "run_paused"]
    approve(executor, paused)
    assert [event for event in heard() if event.startswith(("approval", "step"))] == [
        "approval_decided s2",
        "step_started s2",
        "step_succeeded s2",
        "step_started s3",
        "step_failed s3",
    ]
    executor.undo(paused.run_id)
    assert heard()[-3:] == ["undo_started s2", "undo_succeeded s2", "run_finished"]


def test_a_write_in_doubt_is_announced(heard):
    def wire() -> None:
        raise InDoubt("The bank did not answer.")

    PlanExecutor([wire]).execute(bind([wire], step("wire")))
    assert heard()[-2:] == ["step_in_doubt s1", "run_paused"]


def test_retries_are_announced_and_wait_longer_each_time(heard):
    called = []

    @action(idempotent=True, retries=2)
    async def flaky() -> None:
        called.append(time.monotonic())
        raise ConnectionError

    assert PlanExecutor([flaky]).execute(bind([flaky], step("flaky"))).status == "FAILED"
    assert heard().count("tool_retried s1") == 2
    first, second, third = called
    assert second - first > 0.09 and third - second > 0.19


def test_no_span_holds_a_sensitive_value(spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")

    def unlock(pin: Annotated[str, Param(sensitive=True)], door: str): ...

    planner = Planner(ScriptedClient([{"program": "unlock(pin='x4711', door='front')"}]), [unlock])
    PlanExecutor([unlock]).execute(planner.plan("unlock the front door with x4711"))
    recorded = str([dict(span.attributes) for span in spans()])
    assert '{"pin":"**********","door":"front"}' in recorded and "x4711" not in recorded
