"""Notices on their way from a store to `notify`, and from there to a webhook."""

import asyncio
import base64
import json
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks

from argi_actions import PlanExecutor, UsageError
from argi_actions.execution import Webhook
from argi_actions.storage import open_store
from argi_actions.tools import ActionContext
from tests.execution.support import Bank, approve, bind, step
from tests.services import eventually
from tests.storage.own_store import OwnStore

NEW, OLD = (f"whsec_{base64.b64encode(letter * 32).decode()}" for letter in (b"n", b"o"))
forking = multiprocessing.get_context("fork")


def payment(amount=40):
    return bind(Bank(), step("pay", amount=amount))


def test_a_notice_says_who_must_approve_what_and_comes_once(store_url):
    told = []
    with open_store(store_url) as store:
        runner = PlanExecutor(Bank(), store=store, notify=told.append)
        run = runner.execute(payment(), context=ActionContext(owner="ann", tenant="acme"))
        runner.sweep()
        runner.sweep()
    (notice,) = told
    assert (notice.kind, notice.run_id, notice.approval_id) == (
        "approval_requested",
        run.run_id,
        run.approvals[0].id,
    )
    assert (notice.owner, notice.tenant, notice.role, notice.action) == ("ann", "acme", "manager", "pay")
    assert (notice.args["amount"], notice.quote) == (40, {"fee": 1})


@pytest.mark.parametrize("store", [lambda: open_store("memory://"), OwnStore], ids=["memory", "own"])
def test_a_refused_notice_backs_off_and_outlasts_its_run(store, caplog):
    store, tries, down = store(), [], True

    def notify(notice):
        tries.append(notice.id)
        if down:
            raise ConnectionError("password=hunter2")

    runner = PlanExecutor(Bank(), store=store, notify=notify)
    assert approve(runner, runner.execute(payment())).status == "SUCCEEDED"
    for _ in range(8):
        runner.sweep()
        PlanExecutor(Bank(), store=store).sweep()
    assert 2 <= len(tries) <= 4
    assert (store.prune("run", older_than=0), "hunter2" in caplog.text) == (0, False)
    down = False
    eventually(lambda: runner.sweep() or store.prune("run", older_than=0))
    assert len(set(tries)) == 1


@pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
def test_a_notice_comes_again_after_a_crash_in_the_callback(store_url, tmp_path):
    def die(notice):
        (tmp_path / "id").write_text(notice.id)
        os._exit(1)

    told = []
    with open_store(store_url) as store:
        # The child returns at once, so this also shows that a process which ends waits for its notice.
        doomed = PlanExecutor(Bank(), store=store, notify=die, lease=0.3)
        (child := forking.Process(target=doomed.execute, args=[payment()])).start()
        child.join()
        survivor = PlanExecutor(Bank(), store=store, notify=told.append)
        eventually(lambda: survivor.sweep() or told)
    assert [notice.id for notice in told] == [(tmp_path / "id").read_text()]


def test_a_notice_that_is_always_refused_holds_back_no_other():
    told = []

    def notify(notice):
        assert notice.args["amount"] != 1
        told.append(notice.args["amount"])

    runner = PlanExecutor(Bank(), notify=notify, ask_upfront=True)
    runner.execute(bind(Bank(), *(step("pay", amount=amount) for amount in (1, 2, 3))))
    runner.sweep()
    assert sorted(told) == [2, 3]


def test_racing_sweeps_share_the_notices(store_url):
    told = []
    with open_store(store_url) as store:
        for amount in range(1, 11):
            PlanExecutor(Bank(), store=store).execute(payment(amount))
        with ThreadPoolExecutor(4) as threads:
            list(
                threads.map(lambda _: PlanExecutor(Bank(), store=store, notify=told.append).sweep(), range(4))
            )
    assert sorted(notice.args["amount"] for notice in told) == list(range(1, 11))


def test_a_slow_listener_holds_up_no_run_and_keeps_its_claim():
    release, told = threading.Event(), []
    runner = PlanExecutor(Bank(), notify=lambda notice: told.append(notice) or release.wait(), lease=2)
    paused = runner.execute(payment())
    eventually(lambda: told)
    assert approve(runner, paused).status == "SUCCEEDED"
    time.sleep(2.2)
    PlanExecutor(Bank(), store=runner.store, notify=told.append).sweep()
    release.set()
    runner.sweep()
    assert len(told) == 1


def test_a_listener_that_hangs_is_given_up_and_tried_again(monkeypatch):
    monkeypatch.setattr("argi_actions.execution._notices._TIMEOUT", 0.3)
    told = []

    async def notify(notice):
        told.append(notice.id)
        await asyncio.sleep(60 if len(told) == 1 else 0)

    runner = PlanExecutor(Bank(), notify=notify)
    runner.execute(payment())
    eventually(lambda: runner.sweep() or len(told) == 2)
    assert told[0] == told[1]


async def test_an_async_listener_runs_on_the_callers_loop():
    loops = []

    async def notify(notice):
        loops.append(asyncio.get_running_loop())

    runner = PlanExecutor(Bank(), notify=notify)
    await runner.aexecute(payment())
    await runner.asweep()
    assert loops == [asyncio.get_running_loop()]


def test_an_async_listener_is_told_although_the_callers_loop_has_ended():
    told = []

    async def notify(notice):
        await asyncio.sleep(0.05)
        told.append(notice.kind)

    runner = PlanExecutor(Bank(), notify=notify)
    asyncio.run(runner.aexecute(payment()))
    runner.sweep()
    assert told == ["approval_requested"]


@pytest.fixture
def receiver():
    """A loopback server that keeps each request, and gives its `answers` in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.got.append(
                (self.path, dict(self.headers), self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response(server.answers.pop(0))
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.url = [], f"http://127.0.0.1:{server.server_port}/hook/private-path?a=1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("refusal", [500, 307])
def test_a_webhook_is_signed_with_each_key_and_sent_until_it_is_taken(receiver, refusal, caplog):
    receiver.answers = [refusal, 204]
    runner = PlanExecutor(Bank(), notify=Webhook(receiver.url, [NEW, OLD]))
    runner.execute(payment(), context=ActionContext(owner="Zoë\r\nx: y"))
    eventually(lambda: runner.sweep() or not receiver.answers)
    runner.sweep()
    (path, first, _), (again, headers, body) = receiver.got
    assert path == again == "/hook/private-path?a=1"
    for secret in (NEW, OLD):
        assert standardwebhooks.Webhook(secret).verify(body, headers) == json.loads(body)
    sent = json.loads(body)
    assert (sent["type"], sent["data"]["owner"]) == ("approval_requested", "Zoë\r\nx: y")
    assert first["webhook-id"] == headers["webhook-id"] == sent["data"]["id"]
    assert (f"status {refusal}" in caplog.text, "private-path" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("http://shop.test/hunter2", NEW),
        ("https://ann:hunter2@shop.test/", NEW),
        ("https://shop.test/hunter2\r\nx: y", NEW),
        ("https://shop.test:hunter2/", NEW),
        (None, NEW),
        ("https://shop.test/", "hunter2"),
        ("https://shop.test/", []),
        ("https://shop.test/", None),
    ],
)
def test_a_bad_webhook_is_refused_at_once_without_repeating_a_secret(url, secret):
    with pytest.raises(UsageError, match="A webhook's") as refusal:
        Webhook(url, secret)
    assert "hunter2" not in str(refusal.value)
