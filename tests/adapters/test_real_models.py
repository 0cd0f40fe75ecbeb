"""Requests to a real model: Granite 4.0 350M on Ollama, or a live provider's."""

import datetime
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from typing import Literal

import pytest

from argi_actions import ActionContext, Planner, PlanStatus, Tier, action
from argi_actions.chat import (
    ChatRequest,
    Delta,
    File,
    FinishReason,
    Message,
    RequestRejected,
    ToolSpec,
    open_model,
)
from argi_actions.cli import main
from argi_actions.plans import AttemptOutcome
from tests.adapters import clients
from tests.services import eventually, free_port, missing


@action
def set_lamp(state: Literal["on", "off"]) -> None:
    """Switch the lamp on or off."""


@action
def set_timer(minutes: int) -> None:
    """Start a kitchen timer."""


def plan_with(model, request="switch the lamp off"):
    plan = Planner(model, [set_lamp, set_timer]).plan(request)
    (attempt,) = plan.metrics.attempts
    assert attempt.outcome is AttemptOutcome.SUCCESS, attempt
    assert attempt.usage.input_tokens > 0 and attempt.usage.output_tokens > 0
    return plan


@pytest.fixture(autouse=True)
def small_trust_store():
    """A live provider needs the real one."""


@pytest.fixture(scope="module")
def ollama_url(tmp_path_factory):
    """A server of our own, whose only model is "granite"."""
    program = shutil.which("ollama")
    if not program:
        missing("ollama. Install it, and put it on PATH")
    from tests.adapters.tiny_model import modelfile

    try:
        recipe = modelfile()
    except OSError as error:
        missing(f"Granite 4.0 350M from Hugging Face: {error}")
    home, url = tmp_path_factory.mktemp("ollama"), f"http://127.0.0.1:{free_port()}"
    env = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
    env |= {"HOME": str(home), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "4096"}
    # Flash attention is slower on a CPU.
    env["OLLAMA_FLASH_ATTENTION"] = "0"
    with (home / "log").open("wb") as log:
        server = subprocess.Popen([program, "serve"], env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        eventually(lambda: server.poll() is not None or is_ready(url))
        assert server.poll() is None, (home / "log").read_text()
        created = subprocess.run(
            [program, "create", "granite", "--file", recipe], env=env, capture_output=True
        )
        assert created.returncode == 0, created.stderr.decode()
        yield url
    finally:
        # The model runs in a child of the server.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        shutil.rmtree(home)


@pytest.fixture(autouse=True)
def same_day(monkeypatch):
    """The prompt holds the date, and another date could tip a small model into another reply."""
    monkeypatch.setattr(ActionContext, "now", datetime.datetime(2026, 12, 25, 12, tzinfo=datetime.UTC))


@pytest.fixture
def granite(ollama_url):
    return open_model("ollama:granite", base_url=ollama_url)


def is_ready(url):
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
        return True
    return False


@pytest.mark.parametrize(
    ("request_", "calls"),
    [
        ("switch the lamp off", [("set_lamp", {"state": "off"})]),
        ("set a timer for 12 minutes", [("set_timer", {"minutes": 12})]),
        (
            "switch the lamp on and set a timer for 5 minutes",
            [("set_lamp", {"state": "on"}), ("set_timer", {"minutes": 5})],
        ),
    ],
)
def test_a_small_model_plans_with_no_worked_example(request_, calls, granite):
    plan = plan_with(Tier(granite, max_tokens=120), request_)
    assert (plan.status, [(step.action, step.args) for step in plan.steps]) == (PlanStatus.READY, calls)


def test_a_model_with_no_vision_says_so(granite):
    plan = Planner(granite, [set_lamp]).plan("do this", files=[File(b"\x89PNG\r\n", "image/png")])
    assert plan.errors[0].code == "file_unread" and "has no vision" in plan.errors[0].message


@pytest.mark.timeout(600)
def test_the_shop_takes_an_addition_a_question_a_correction_and_a_checkout(ollama_url, monkeypatch, capsys):
    typed = ["add 3 apples", "y", "add some milk", "2", "no, add 4 milk instead", "y", "checkout", "y", "y"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
    monkeypatch.setenv("OLLAMA_HOST", ollama_url)
    monkeypatch.delenv("ARGI_BASE_URL", raising=False)
    with pytest.raises(SystemExit) as stop:
        main(["chat", "shopping", "--model", "ollama:granite", "--store", "memory://"])
    out, errors = capsys.readouterr()
    stages = [
        "How many?",
        "quantity = 2",
        "quantity = 4",
        "Approval needed",
        "items: 3 apples, 4 milk",
        "paid",
    ]
    assert stop.value.code == 0, errors
    assert re.search(".*".join(map(re.escape, stages)), out, re.DOTALL), out


@pytest.mark.parametrize("build", clients.CHAT_COMPLETIONS)
def test_a_real_tool_call_comes_through_each_client(build, ollama_url):
    tool = ToolSpec("set_timer", "Start a timer.", {"properties": {"minutes": {"type": "integer"}}})
    request = ChatRequest([Message("user", "A timer for 3 minutes")], [tool], temperature=0, max_tokens=60)
    (call,) = build(f"{ollama_url}/v1", "granite", "no-key").complete(request).message.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("set_timer", {"minutes": 3})


@pytest.mark.parametrize("build", clients.CHAT_COMPLETIONS)
def test_a_real_stream_that_is_cut_off_says_so(build, ollama_url):
    # These clients would send max_completion_tokens, and Ollama documents only the older name.
    request = ChatRequest(
        [Message("user", "Tell me a long story.")], temperature=0, options={"max_tokens": 4}
    )
    *deltas, reply = build(f"{ollama_url}/v1", "granite", "no-key").stream(request)
    assert all(isinstance(delta, Delta) for delta in deltas)
    assert "".join(delta.text for delta in deltas) == reply.text != ""
    assert (reply.finish_reason, reply.usage.output_tokens) == (FinishReason.LENGTH, 4)


@pytest.mark.parametrize("old_message", ["Many words. " * 3000, "1 2 3 " * 1000], ids=["long", "dense"])
def test_a_history_that_ollama_would_cut_is_refused(old_message, granite):
    messages = [Message("user", old_message), Message("assistant", "Noted."), Message("user", "Hello")]
    with pytest.raises(RequestRejected, match="OLLAMA_CONTEXT_LENGTH"):
        granite.complete(ChatRequest(messages, max_tokens=1))


# Where the other adapters find the provider of ARGI_MODEL, unless ARGI_BASE_URL says.
LIVE = {
    "openai": ("https://api.openai.com/v1", [*clients.CHAT_COMPLETIONS, clients.openai_responses]),
    "anthropic": ("https://api.anthropic.com", clients.MESSAGES),
    "gemini": (None, [clients.adk_gemini]),
}


def live_clients():
    """Each way to reach the live model, as a function of nothing. None unless the environment names one."""
    model, key, url = (os.environ.get(f"ARGI_{name}") for name in ("MODEL", "API_KEY", "BASE_URL"))
    if not (model and key):
        return [pytest.param(None, marks=pytest.mark.skip("Set ARGI_MODEL and ARGI_API_KEY"))]
    provider, _, name = model.partition(":")
    home, builds = LIVE.get(
        provider.removesuffix("-responses"), (None, clients.CHAT_COMPLETIONS if url else [])
    )
    # Lambdas, since pytest would print a partial's arguments, and the key with them.
    return [
        pytest.param(lambda: open_model(model, base_url=url, api_key=key), id="model_string"),
        *(
            pytest.param(lambda build=build: build(url or home, name, key), id=build.__name__)
            for build in builds
        ),
    ]


@pytest.mark.parametrize("connect", live_clients())
def test_a_live_model_plans_and_streams(connect):
    client = connect()
    plan = plan_with(client)
    assert plan.status is PlanStatus.READY
    assert [(step.action, step.args) for step in plan.steps] == [("set_lamp", {"state": "off"})]
    *deltas, reply = client.stream(ChatRequest([Message("user", "Say hello.")]))
    assert reply.is_complete and "".join(delta.text for delta in deltas) == reply.text != ""
