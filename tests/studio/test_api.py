"""The JSON API, over HTTP."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import pytest

from argi_actions import InDoubt, UsageError, action
from argi_actions.execution.temporal import TemporalExecutor
from argi_actions.storage import MemoryStore, Record, open_store
from argi_actions.studio import Studio
from tests.studio.desk import REFUND, plan, step
from tests.temporal import new_queue, serving
from tests.tools.test_sensitive import IBAN, MASK, bank, paying

JSON = {"content-type": "application/json"}


def decide(client, run, command="approve", **body):
    return client.post(
        f"runs/{run['run_id']}/{command}", json={"approval_id": run["approvals"][0]["id"], **body}
    )


def events(response):
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_a_second_server_goes_on_from_the_store(site, store_url):
    with open_store(store_url) as store:
        first, second = site(plan(step("refund", reason="late")), store=store), site(store=store)
        asked = first.ann.post("sessions/c1/messages", json={"text": "refund it \x00"}).json()
        assert asked["form"]["required"] == ["order_id"]
        answers = {"plan_id": asked["plan"]["id"], "values": {"order_id": "7"}}
        ready = second.ann.post("sessions/c1/answers", json=answers).json()["plan"]
        stale = first.ann.post("sessions/c1/execute", json={"plan_id": asked["plan"]["id"]}).json()
        run = first.ann.post("sessions/c1/execute", json={"plan_id": ready["id"]}).json()
        assert (stale["status"], run["status"]) == ("REFUSED", "AWAITING_APPROVAL")
        assert decide(second.ann, run, session_id="c1").json()["status"] == "SUCCEEDED"
        assert decide(first.ann, run).json()["status"] == "SUCCEEDED"
        assert decide(first.ann, run, "reject").status_code == 409
        assert first.desk.done + second.desk.done == [("refunded", 7, "ann", "ann's")]
        session = second.ann.get("sessions/c1").json()
        assert (session["current"], set(session["plans"])) == (None, {asked["plan"]["id"], ready["id"]})


@pytest.mark.parametrize("other", ["bob", "guest"])
def test_one_user_sees_nothing_of_another(site, other):
    desk = site(plan(REFUND))
    run, stranger = desk.run(), desk.client(other)
    attempts = [
        stranger.get("sessions/c1"),
        stranger.get(f"sessions/c1/prompts/{run['run_id']}"),
        stranger.post("sessions/c1/cancel", json={}),
        stranger.delete("sessions/c1"),
        stranger.get(f"runs/{run['run_id']}"),
        stranger.post(f"runs/{run['run_id']}/undo", json={}),
        decide(stranger, run),
    ]
    assert {response.status_code for response in attempts} == {404}
    assert stranger.get("runs").json()["runs"] == stranger.get("sessions").json()["sessions"] == []
    assert desk.ann.get(f"runs/{run['run_id']}").json()["status"] == "AWAITING_APPROVAL"


def test_two_users_with_one_session_id_keep_their_own_plans(site):
    desk = site(plan(REFUND), plan(REFUND))
    users = desk.ann, desk.client("bob")
    turns = [user.post("sessions/c1/messages", json={"text": "refund 7"}).json() for user in users]
    assert desk.client("guest").post("sessions/c1/messages", json={"text": "hi"}).status_code == 404
    for user, turn in zip(users, turns, strict=True):
        assert list(user.get("sessions/c1").json()["plans"]) == [turn["plan"]["id"]]
        assert [each["id"] for each in user.get("sessions").json()["sessions"]] == ["c1"]
    assert users[1].delete("sessions/c1").json() == {"deleted": True}
    assert users[0].get("sessions/c1").json()["current"] == turns[0]["plan"]["id"]


def test_a_reviewer_decides_and_the_run_goes_on_as_its_owner(site):
    desk = site(
        plan(REFUND),
        context_for=lambda owner: {"badge": f"rebuilt for {owner}"},
        executor_options={"can_approve": lambda approval, by: by != approval.owner},
    )
    run, boss = desk.run(), desk.client("boss")
    assert decide(desk.ann, run).json()["status"] == "REFUSED"
    assert decide(desk.ann, run, by="boss").status_code == 422
    assert [each["owner"] for each in boss.get("runs?status=AWAITING_APPROVAL").json()["runs"]] == ["ann"]
    assert decide(boss, run, session_id="c1").json()["decisions"][0]["by"] == "boss"
    assert desk.desk.done == [("refunded", 7, "ann", "rebuilt for ann")]
    assert boss.get("sessions/c1").status_code == 404


def test_the_prompt_is_the_one_sent_and_only_for_a_developer(site):
    desk = site(*[plan(REFUND)] * 3)
    desk.say("first words")
    kept = desk.ann.get(f"sessions/c1/prompts/{desk.say('more words')['id']}").json()["messages"]
    sent, tools = desk.model.requests[-1], kept.pop(1)
    assert (tools["role"], "refund" in [tool.name for tool in sent.tools]) == ("tools", True)
    assert all(tool.description in tools["content"] for tool in sent.tools)
    assert {"role": "user", "content": "first words"} in kept
    for shown, message in zip(kept, sent.messages, strict=True):
        assert shown["content"].startswith(message.content)
        assert all(call.arguments in shown["content"] for call in message.tool_calls)
    assert desk.ann.delete("sessions/c1").json() == {"deleted": True}
    assert desk.manager.store.list("studio") == []
    bob = desk.client("bob")
    assert bob.get(f"sessions/c1/prompts/{desk.say(client=bob)['id']}").status_code == 404


def test_traces_are_bounded_and_format_1_is_read(site):
    store, stored = MemoryStore(), json.loads(Path(__file__).with_name("traces_v1.json").read_text())
    store.put(Record("studio", "c1", stored["data"], parts=stored["parts"], owner="ann"))
    desk = site(*[plan()] * 30, store=store)
    desk.say()
    assert desk.ann.get("sessions/c1/prompts/p1").json()["messages"][-1]["content"] == "tell them hello"
    for _ in range(29):
        desk.say()
    assert len(store.get("studio", "c1").parts) == 30
    assert desk.ann.get("sessions/c1/prompts/p1").status_code == 404


def test_hidden_results_and_actions_stay_hidden(site):
    desk = site(plan(step("api_key")), policy=lambda tool, args, context: tool.name != "refund")
    assert desk.run()["status"] == "SUCCEEDED"
    assert not any("hunter2" in desk.ann.get(path).text for path in ("sessions/c1", "runs"))
    names = [entry["name"] for entry in desk.ann.get("app").json()["actions"]]
    assert "notify" in names and "refund" not in names


def test_only_a_reviewer_sees_an_argument_that_was_made_from_a_hidden_result(site):
    desk = site(plan(step("api_key"), step("refund", order_id=7, reason={"from_step": "s1"})))
    address = f"runs/{desk.run()['run_id']}"
    assert not any("hunter2" in desk.ann.get(path).text for path in (address, "runs", "sessions/c1"))
    assert desk.client("boss").get(address).json()["approvals"][0]["args"]["reason"] == "hunter2"


def test_a_retry_needs_the_right_to_approve_and_a_second_click_does_nothing(site):
    @action(approval="manager")
    def transfer() -> None:
        calls.append(1)
        raise InDoubt("No answer.")

    calls, options = [], {"can_approve": lambda approval, by: by == "boss"}
    desk = site(plan(step("transfer")), actions=[transfer], executor_options=options)
    boss = desk.client("boss")
    run = decide(boss, desk.run()).json()
    address, retry = (
        f"runs/{run['run_id']}/resolve",
        {"step_id": "s1", "outcome": "retry", "attempt": run["steps"][0]["attempt"]},
    )
    ends = [client.post(address, json=retry).json()["status"] for client in (desk.ann, boss, boss)]
    assert (ends, len(calls)) == (["REFUSED", "IN_DOUBT", "IN_DOUBT"], 2)


def test_every_command_is_given_in_the_users_name(site):
    asked = []
    desk = site(plan(REFUND), executor_options={"can_manage": lambda run, *given: asked.append(given)})
    address, commands = f"runs/{desk.run()['run_id']}", ["resume", "reapprove", "undo", "cancel"]
    for name in commands:
        assert desk.client("boss").post(f"{address}/{name}", json={}).json()["status"] == "REFUSED"
    assert asked == [(name, "boss") for name in commands]


def test_events_follow_a_run_that_another_worker_drives(site):
    desk = site()
    work = desk.manager.planner.bind(plan(step("reindex")))
    with desk.client("guest").stream("GET", "runs/a/b/events") as response, ThreadPoolExecutor() as pool:
        pool.submit(desk.app.executor(desk.manager.store).execute, work, run_id="a/b")
        seen = []
        for name, data in events(response):
            seen.append(data["steps"][0]["status"] if name == "run" else name)
            if "RUNNING" in seen:
                desk.desk.gate.set()
    assert seen[-3:] == ["RUNNING", "SUCCEEDED", "end"]


def test_it_works_on_temporal(site, temporal_server):
    def on_temporal(actions):
        return TemporalExecutor(actions, temporal_server.address, task_queue=new_queue(), timeout=60)

    desk = site(plan(REFUND), make_executor=on_temporal)
    with serving(desk.manager.executor):
        address = f"runs/{desk.run()['run_id']}"
        (waiting,) = desk.ann.get("runs?status=AWAITING_APPROVAL").json()["runs"]
        with desk.ann.stream("GET", f"{address}/events") as response:
            assert next(events(response))[1]["approvals"] == waiting["approvals"]
        assert (
            decide(desk.ann, waiting, args={"order_id": 8}, session_id="c1").json()["status"] == "SUCCEEDED"
        )
        assert desk.ann.post(f"{address}/undo", json={}).json()["status"] == "UNDONE"
    assert desk.desk.done == [("refunded", 8, "ann", None), ("took back", 8)]


def test_a_number_in_a_form_keeps_every_digit(site):
    @action
    def charge(amount: Decimal) -> str:
        return str(amount)

    desk = site(plan(step("charge")), actions=[charge])
    body = f'{{"plan_id": "{desk.say()["id"]}", "values": {{"amount": 1234567890.123456789}}}}'
    ready = desk.ann.post("sessions/c1/answers", content=body, headers=JSON).json()["plan"]
    run = desk.ann.post("sessions/c1/execute", json={"plan_id": ready["id"]}).json()
    assert run["steps"][0]["value"] == "1234567890.123456789"


@pytest.mark.parametrize("bad", ["hi \ud83d", "\0"])
def test_text_that_cannot_be_encoded_is_no_server_error_in_any_field(site, bad):
    desk = site(plan(REFUND), plan(step("wire")), plan(step("notify")), *[plan()] * 3)
    waiting, doubtful, asked = desk.run(), desk.run(), desk.say()
    approval = {"approval_id": waiting["approvals"][0]["id"]}
    for path, body in [
        ("sessions/c1/answers", {"plan_id": asked["id"], "values": {"text": bad}}),
        ("sessions/c1/answers", {"plan_id": asked["id"], "values": {bad: 1}, "turn_id": bad}),
        ("sessions/c1/answers", {"plan_id": bad, "drop": [bad], bad: 1}),
        ("sessions/c1/execute", {"plan_id": bad}),
        ("sessions/c2/messages", {"text": bad, "turn_id": bad}),
        ("sessions/c1/cancel", {"plan_id": bad}),
        (f"runs/{waiting['run_id']}/approve", {"approval_id": bad}),
        (f"runs/{waiting['run_id']}/approve", {**approval, "args": {bad: bad}}),
        (f"runs/{waiting['run_id']}/reject", {**approval, "reason": bad, "session_id": bad}),
        (f"runs/{doubtful['run_id']}/resolve", {"step_id": bad, "outcome": "failed"}),
        (f"runs/{doubtful['run_id']}/resolve", {"step_id": "s1", "outcome": "succeeded", "value": bad}),
    ]:
        assert desk.ann.post(path, content=json.dumps(body), headers=JSON).status_code < 500, (path, body)
    assert {
        desk.ann.get(path).status_code for path in ("sessions", "sessions/c1", "sessions/c2", "runs")
    } == {200}


@pytest.mark.parametrize(
    "change", [{"format": 99}, {"transcript": [["user"]]}, {"transcript": [["user", 5, None, None]]}]
)
def test_an_unreadable_session_does_not_break_the_list(site, change):
    desk = site(plan())
    desk.say("hello")
    store = desk.manager.store
    store.put(Record("session", "other", {**store.get("session", "c1").data, **change}, owner="ann"))
    assert desk.ann.get("sessions").json()["sessions"] == [{"id": "c1", "title": "hello"}]


def test_runs_come_in_pages(site):
    desk = site(*[plan(step("notify", text=str(n))) for n in range(3)])
    made = [desk.run()["run_id"] for _ in range(3)]
    first = desk.ann.get("runs?limit=2").json()
    second = desk.ann.get(f"runs?limit=2&after={first['next']}").json()
    assert [run["run_id"] for run in first["runs"] + second["runs"]] == made[::-1]
    assert second["next"] is None


def test_bad_requests_are_explained_and_change_nothing(site):
    desk, as_json = site(studio={"max_body": 5000}), {"content-type": "application/json"}

    def post(content, **headers):
        return desk.ann.post("sessions/c1/messages", content=content, headers=as_json | headers)

    for response, status, words in [
        (post("{"), 400, "not valid JSON"),
        (post(b"\xff"), 400, "not valid JSON"),
        (post('{"text": NaN}'), 400, "NaN"),
        (post("[]"), 422, "JSON object"),
        (post('{"text": 5}'), 422, "text: Input should be a valid string"),
        (post('{"txt": "hi"}'), 422, "The fields are: text, turn_id"),
        (post(iter([b" " * 3000] * 2)), 413, "5,000 bytes"),
        (post('{"text": "hi"}', **{"content-type": "text/plain"}), 415, "application/json"),
        (post('{"text": "hi"}', origin="http://other.example"), 403, "another site"),
        (post('{"text": "hi"}', **{"sec-fetch-site": "same-site"}), 403, "another site"),
        (desk.client("nobody").get("app"), 401, "not signed in"),
        (desk.ann.get("runs?limit=0"), 422, "from 1 to 200"),
        (desk.ann.get("runs?status=NOPE"), 422, "NOPE"),
        (desk.ann.get("runs/%00"), 422, "run"),
        (desk.ann.post("runs/r1/execute", json={}), 404, "The commands are"),
        (desk.ann.get("nothing"), 404, "Not Found"),
    ]:
        assert (response.status_code, words in response.json()["error"]) == (status, True), response.text
        assert "default-src 'none'" in response.headers["content-security-policy"]
    assert desk.manager.store.list("session") == []


def test_a_crash_tells_only_the_log(site, caplog, monkeypatch):
    desk = site()
    monkeypatch.setattr(desk.manager.store, "list_matching", lambda *_, **__: {}["table_of_secrets"])
    response = desk.ann.get("sessions")
    assert response.status_code == 500 and "table_of_secrets" not in response.text
    assert "table_of_secrets" in caplog.text


def test_only_a_file_that_the_step_wrote_in_the_folder_is_served(site, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (older := folder / "older.png").write_text("someone else's")
    os.utime(older, (0, 0))
    private = tmp_path / "out-private.txt"
    (folder / "link.png").symlink_to(private)

    @action
    def export() -> list:
        """Export."""
        private.write_text("private")
        (folder / "report.html").write_text("<b>mine</b>")
        names = ["report.html", "older.png", "link.png", "../out-private.txt", "", "missing", "a\0b"]
        return [{"path": f"{folder}/{name}"} for name in names] + [{"path": str(private)}, {"path": 5}]

    desk = site(plan(step("export")), actions=[export], studio={"files": [folder]})
    run = desk.run()
    (file,) = run["steps"][0]["files"]
    address = f"runs/{run['run_id']}/files/{file['id']}"
    response = desk.ann.get(address)
    assert (response.text, response.headers["content-type"]) == ("<b>mine</b>", "application/octet-stream")
    assert response.headers["content-disposition"].startswith("attachment")
    assert desk.client("bob").get(address).status_code == 404
    assert desk.ann.get(f"runs/{run['run_id']}/files/older.png").status_code == 404
    assert desk.ann.get(f"{desk.url}/static/..%2Fserver.py").status_code == 404
    (folder / "report.html").unlink()
    (folder / "report.html").symlink_to(private)
    assert desk.ann.get(address).status_code == 404


def test_mistakes_in_making_a_studio_name_the_fix(site):
    desk = site()
    with pytest.raises(UsageError, match=r"app\.manager"):
        Studio(desk.app, authenticate=print)
    with pytest.raises(UsageError, match="gives a User"):
        Studio(desk.manager, authenticate=None)


def test_a_trace_masks_a_sensitive_value_in_its_prompt_and_is_erased(site):
    desk = site(paying(iban=IBAN, amount=5), actions=[bank()[0]])
    prompt = desk.ann.get(f"sessions/c1/prompts/{desk.say(f'pay 5 to {IBAN}')['id']}").text
    assert f"pay 5 to {MASK}" in prompt and IBAN not in prompt
    assert desk.manager.erase("ann").removed == {"session": 1, "studio": 1}
