"""What each answer, or the lack of one, makes of a step."""

import asyncio
import logging
import socket
import threading

import pytest

from argi_actions import FromContext, PlanExecutor, RunStatus, StepStatus
from argi_actions.adapters.openapi import import_tools
from tests.adapters.openapi.mock import mock_api, operation, parameter, spec_of
from tests.adapters.steps import plan_of, run_of

ROUTES = {
    "get /x": operation("read", parameter("k", "query")),
    "post /x": operation("write", parameter("k", "query")),
}


def step_of(tools, name):
    return run_of(tools, (name, {}))[1].steps[0]


@pytest.mark.parametrize(
    ("reply", "of_a_write"),
    [
        ((404, {}), StepStatus.FAILED),
        ((429, {}), StepStatus.FAILED),
        ((422, b"{", {"Content-Length": 9}), StepStatus.FAILED),
        ((500, {}), StepStatus.IN_DOUBT),
        ((504, {}), StepStatus.IN_DOUBT),
        ((201, b"{", {"Content-Length": 9}), StepStatus.IN_DOUBT),
        (lambda _: None, StepStatus.IN_DOUBT),
        ((200, b" " * 10_000_001), StepStatus.IN_DOUBT),
    ],
)
def test_only_a_refusal_shows_that_a_write_did_not_happen(api, tools_of, reply, of_a_write):
    api.replies += [reply, reply]
    tools = tools_of(ROUTES)
    assert [step_of(tools, name).status for name in ("write", "read")] == [of_a_write, StepStatus.FAILED]
    assert len(api.seen) == 2


def test_a_late_answer_leaves_a_write_in_doubt(api, tools_of):
    api.replies.append(lambda _: api.closing.wait())
    assert step_of(tools_of(ROUTES, timeout=1), "write").status is StepStatus.IN_DOUBT


async def test_a_write_whose_caller_is_cancelled_is_not_sent_again(api, tools_of):
    api.replies.append(lambda _: api.closing.wait())
    tools = tools_of(ROUTES)
    executor, plan = PlanExecutor(tools), plan_of(tools, ("write", {}))
    task = asyncio.create_task(executor.aexecute(plan, run_id="r1"))
    while not api.seen:
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    await executor.aexecute(plan, run_id="r1")
    assert (await executor.aresume("r1")).status is RunStatus.IN_DOUBT
    assert len(api.seen) == 1


def test_an_api_that_is_down_is_a_clean_failure():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        step = step_of(
            import_tools(spec_of(ROUTES), base_url=f"http://127.0.0.1:{closed.getsockname()[1]}"), "write"
        )
    assert step.status is StepStatus.FAILED and "cannot be reached" in step.error


def test_only_a_read_follows_a_redirect_and_only_on_its_own_host(api, tools_of):
    tools, here = tools_of(ROUTES), (307, {}, {"Location": "/y"})
    with mock_api() as other:
        away = (307, {}, {"Location": f"{other.url}/y"})
        api.replies += [here, (200, 7), away, away, here, *[here] * 6]
        assert step_of(tools, "read").value == 7
        statuses = [step_of(tools, name).status.name for name in ("read", "write", "write", "read")]
        assert statuses == ["FAILED", "IN_DOUBT", "IN_DOUBT", "FAILED"]
        assert (other.seen, len(api.seen)) == ([], 11)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ((204, b""), None),
        ((200, b"[1.10, 12345678901234567890123]"), [1.1, 12345678901234567890123]),
        ((200, b"{broken"), "{broken"),
        ((200, b"\xe9", {"Content-Type": "text/plain; charset=latin-1"}), "é"),
        ((200, b"\xff", {"Content-Type": "image/png"}), {"media_type": "image/png", "base64": "/w=="}),
    ],
)
def test_any_body_of_a_success_is_its_value(api, tools_of, reply, value):
    api.replies.append(reply)
    step = step_of(tools_of(ROUTES), "write")
    assert (step.status, step.value) == (StepStatus.SUCCEEDED, value)


def test_no_error_or_log_shows_a_secret(api, tools_of, caplog):
    caplog.set_level(logging.DEBUG)
    tools = tools_of(
        ROUTES, headers={"Authorization": FromContext("sign_in")}, parameters={"k": "hush/query"}
    )
    api.replies += [
        (403, rb'{"why": "Not for hush\/token, hush%2Fquery"}'),
        (401, "hush..."),
        (500, "hush/token"),
    ]
    errors = [
        PlanExecutor(tools).execute(plan_of(tools, ("write", {})), context={"sign_in": value}).steps[0].error
        for value in [*["Token hush/token"] * 3, "Token hush/token\n"]
    ]
    assert errors[0] == 'The API refused write with 403 Forbidden: {"why": "Not for ***, ***"}'
    assert "was not sent" in errors[3]
    assert "hush" not in "".join(errors) + caplog.text


def test_reads_run_side_by_side(api, tools_of):
    both = threading.Barrier(2, timeout=20)

    def meet(handler):
        both.wait()
        handler.send_response(204)
        handler.end_headers()

    api.replies += [meet, meet]
    tools = tools_of(ROUTES, headers={"Authorization": FromContext("sign_in")}, idempotency_header="Key")
    plan = plan_of(tools, ("read", {"k": "1"}), ("read", {"k": "2"}))
    assert PlanExecutor(tools).execute(plan, context={"sign_in": "x"}).status is RunStatus.SUCCEEDED
