import json
import re
from pathlib import Path

import pytest

from argi_actions import Planner, Tier, UsageError, action
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import ChatRequest, Message, RateLimited, RequestRejected, ToolCall, Usage
from argi_actions.conversation import ConversationManager
from argi_actions.errors import FormatError
from argi_actions.testing import ProviderServer, RecordedClient, ScriptedClient, assert_plan


@action
def note(text: str, copies: int) -> None:
    """Write a note."""


@action(read_only=True)
def drafts() -> list[str]:
    """List the drafts."""
    return ["call Ann"]


def noting(text, **more):
    return {"steps": [{"action": "note", "args": {"text": text, "copies": 1, **more}}]}


def asking(text):
    return ChatRequest([Message("user", text)])


@pytest.fixture
def path(tmp_path, monkeypatch):
    for name in ("ARGI_RECORD", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "recordings" / "notes.jsonl"


def recording(path, *replies, **options):
    return RecordedClient(path, ScriptedClient(replies), record=True, **options)


def test_a_real_sdk_is_recorded_once_and_replayed_with_no_key(path, monkeypatch):
    def plan():
        return Planner(RecordedClient(path, "openai:test"), [note]).plan("note hi")

    with ProviderServer([noting("hi")]) as server, monkeypatch.context() as settings:
        settings.setenv("ARGI_RECORD", "1")
        settings.setenv("OPENAI_BASE_URL", server.base_url)
        settings.setenv("OPENAI_API_KEY", "key-for-the-test")
        live, again = plan(), plan()
    assert len(server.requests) == 1
    assert live.steps == again.steps == plan().steps
    assert plan().metrics.usage == Usage(10, 5)
    with pytest.raises(AssertionError, match="holds the replies of openai:test, not openai:other"):
        RecordedClient(path, "openai:other")


def test_a_dialogue_with_look_ups_and_results_replays(path):
    def talk(model):
        manager = ConversationManager(Planner(model, [note], lookups=[drafts]))
        manager.converse("note my draft", "s")
        run = manager.execute("s", manager.converse("a pair of them please", "s").plan.id)
        return manager.respond("s", run.run_id), manager.converse("now note bye", "s").plan.steps

    look_up = Message("assistant", tool_calls=(ToolCall("1", "drafts", "{}"),))
    replies = look_up, noting("call Ann", copies=None), noting("call Ann", copies=2), "Done.", noting("bye")
    assert talk(recording(path, *replies)) == talk(RecordedClient(path))


def test_a_changed_prompt_is_reported_and_never_handed_to_a_fallback(path):
    Planner(recording(path, noting("hi")), [note], persona="Be brief.").plan("note hi")
    fallback = ScriptedClient([noting("hi")])
    with pytest.raises(AssertionError, match=r"\n-Be brief\.\n\+Be kind\.\n.*ARGI_RECORD=1"):
        Planner(RecordedClient(path), [note], persona="Be kind.", fallbacks=[fallback]).plan("note hi")
    assert fallback.requests == []


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"actions": [note, drafts]}, "+drafts()"),
        ({"contributors": [lambda: "It is late."]}, "+It is late."),
        ({"validators": [lambda plan: "Too long."]}, "+- Too long."),
        ({"style": "document"}, '+"style": "document"'),
    ],
)
def test_each_change_that_the_app_made_fails_with_a_diff(path, change, shown):
    def plan(model, style=None, actions=(note,), validators=(lambda plan: "Too short.",), **options):
        return Planner(Tier(model, 2, style=style), actions, validators=validators, **options).plan("note hi")

    plan(recording(path, noting("hi"), noting("hi")))
    assert plan(RecordedClient(path)).metrics.total_attempts == 2
    with pytest.raises(AssertionError, match=re.escape(shown)):
        plan(RecordedClient(path), **change)


def test_neither_the_date_nor_the_planners_wording_is_recorded(path):
    def dated(day):
        return ChatRequest([Message("system", f"Today is Monday, {day}."), Message("user", "hi")])

    live = recording(path, noting("hi"), "Hello.")
    prompt = Planner(live, [note]).preview_prompt("note hi")
    Planner(live, [note]).plan("note hi")
    live.complete(dated("2026-01-05"))
    assert [m.content for m in prompt.messages[:-1] if m.content[:30] in path.read_text()] == []
    assert RecordedClient(path).complete(dated("2027-02-01")).text == "Hello."


def test_a_change_deep_in_a_long_line_is_shown(path):
    recording(path, "ok").complete(asking(f"{'a ' * 900}old{' b' * 900}"))
    with pytest.raises(AssertionError, match=r"-\.\.\.[a ]+old.*\n\+\.\.\.[a ]+new"):
        RecordedClient(path).complete(asking(f"{'a ' * 900}new{' b' * 900}"))


def test_replies_to_one_request_come_in_order_and_run_out(path):
    with pytest.raises(AssertionError, match="There is no recording at"):
        RecordedClient(path).complete(asking("hi"))
    live = recording(path, "one", "two")
    recorded = [live.complete(asking("hi")).text for _ in range(2)]
    replay = RecordedClient(path)
    assert [replay.complete(asking("hi")).text for _ in range(2)] == recorded == ["one", "two"]
    with pytest.raises(AssertionError, match="one more is needed"):
        replay.complete(asking("hi"))


def test_secrets_stay_out_of_the_file_and_come_back_in_the_plan(path):
    text = 'use\nsk-live-1234567890 or op"en sesame at https://a.example/?token=t0ps3cret'
    Planner(recording(path, noting(text), secrets=['op"en sesame']), [note]).plan(f"note {text}")
    assert [word for word in ("1234567890", "sesame", "t0ps3cret") if word in path.read_text()] == []
    replay = RecordedClient(path, secrets=['op"en sesame'])
    assert_plan(Planner(replay, [note]).plan(f"note {text}"), **noting(text))


def test_the_clients_own_key_and_options_stay_out_of_the_file(path):
    request = ChatRequest([Message("user", "plainwords1")], options={"user": "private-name"})
    with ProviderServer(["Your key is plainwords1"]) as server:
        client = OpenAIClient("test", base_url=server.base_url, api_key="plainwords1")
        RecordedClient(path, client, record=True).complete(request)
    assert [word for word in ("plainwords1", "private-name", server.url) if word in path.read_text()] == []
    assert RecordedClient(path).complete(request).text == "Your key is ***"


def test_a_refused_format_replays_in_any_order(path):
    live = Planner(recording(path, RequestRejected("bad schema"), noting("a"), noting("b")), [note])
    live.plan("note a"), live.plan("note b")
    assert_plan(Planner(RecordedClient(path), [note]).plan("note b"), **noting("b"))
    with pytest.raises(AssertionError, match="not in"):
        Planner(RecordedClient(path), [note]).plan("note c")


def test_a_passing_fault_is_not_kept(path):
    with pytest.raises(RateLimited):
        recording(path, RateLimited("later")).complete(asking("hi"))
    assert not path.exists()


def test_format_1_is_still_read(tmp_path):
    path = tmp_path / "copy.jsonl"
    saved = Path(__file__).with_name("recording_v1.jsonl").read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + saved.strip().replace(b"\n", b"\r\n"))
    recording(path, "Bye.").complete(asking("bye"))
    replay = RecordedClient(path)
    reply = replay.complete(asking("hello"))
    assert (reply.text, reply.message.tool_calls, reply.usage) == (
        "Hi.",
        (ToolCall("1", "f", "{}"),),
        Usage(7, 2),
    )
    assert replay.complete(asking("bye")).text == "Bye."
    with pytest.raises(RequestRejected, match="too long"):
        replay.complete(asking("long"))


@pytest.mark.parametrize(
    ("text", "said"), [(json.dumps({"format": 3}), "Upgrade"), ("{}", "line 1"), ("x", "line 1")]
)
def test_a_file_that_cannot_be_read_is_left_alone(tmp_path, text, said):
    (path := tmp_path / "other.jsonl").write_text(text)
    with pytest.raises(FormatError, match=said):
        recording(path, "hi")
    assert path.read_text() == text


def test_recording_needs_a_chat_model(path):
    with pytest.raises(UsageError, match="needs a chat model"):
        RecordedClient(path, record=True)
