"""The service of examples/payouts.py, over HTTP, on PostgreSQL, with two worker processes."""

import base64
import os
import runpy
import subprocess
import sys
from contextlib import ExitStack

import httpx
import psycopg
import pytest
from fastapi import FastAPI, Request
from standardwebhooks import Webhook

from argi_actions.testing import ScriptedClient
from tests.docs import ROOT
from tests.services import eventually, serving

SERVICE, IBAN = ROOT / "examples" / "payouts.py", "DE89370400440532013000"
SECRET = "whsec_" + base64.b64encode(b"n" * 32).decode()


def paying(amount):
    return {"steps": [{"action": "pay_out", "args": {"iban": IBAN, "amount": amount}}]}


@pytest.fixture
def service(postgres_url, monkeypatch):
    notices, receiver = {}, FastAPI()

    @receiver.post("/")
    async def receive(request: Request):
        notice = Webhook(SECRET).verify(await request.body(), dict(request.headers))["data"]
        notices[notice["run_id"]] = notice

    reads = {"steps": [{"action": "total_paid", "args": {}}] * 2}
    model = ScriptedClient([paying(600), paying(700), paying(500), reads])
    with ExitStack() as stack:
        monkeypatch.setenv("NOTICE_URL", stack.enter_context(serving(lambda _: receiver)))
        monkeypatch.setenv("NOTICE_SECRET", SECRET)
        monkeypatch.setenv("ARGI_STORE", postgres_url)
        monkeypatch.setenv("ARGI_KEYS", base64.b64encode(os.urandom(32)).decode())
        command = [
            sys.executable,
            "-m",
            "argi_actions.cli",
            "worker",
            f"{SERVICE}:assistant",
            "--interval",
            "0.1",
        ]
        workers = [
            stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True)) for _ in "ab"
        ]
        for worker in workers:
            stack.callback(worker.terminate)
        api = runpy.run_path(str(SERVICE))["create_api"](model)
        url = stack.enter_context(serving(lambda _: api))
        for worker in workers:
            assert "Sweeping" in worker.stderr.readline()
        http = stack.enter_context(httpx.Client(base_url=url, timeout=60, trust_env=False))
        yield http, notices, model, stack.enter_context(psycopg.connect(postgres_url, autocommit=True))
        assert [worker.poll() for worker in workers] == [None, None]


def test_two_tenants_pay_out_under_a_cap_and_one_user_is_erased(service):
    http, notices, model, db = service

    def send(user, method, path, **options):
        return http.request(method, path, headers={"authorization": f"Bearer {user}"}, **options)

    def ask(user, text):
        turn = send(user, "POST", "/chats/chat-1", json={"text": text}).json()
        return send(user, "POST", f"/chats/chat-1/plans/{turn['plan_id']}").json()

    def payouts():
        return db.execute("SELECT tenant, owner, iban, amount FROM payouts ORDER BY tenant").fetchall()

    acme, zenith = ask("acme-ann", f"pay 600 to {IBAN}"), ask("zenith-ann", f"pay 700 to {IBAN}")
    assert (acme["status"], zenith["status"], payouts()) == ("AWAITING_APPROVAL", "AWAITING_APPROVAL", [])
    eventually(lambda: len(notices) == 2)
    assert IBAN not in str([notices, acme])

    for run, manager, stranger in ((acme, "acme-mia", "zenith-max"), (zenith, "zenith-max", "acme-mia")):
        page = f"/runs/{run['run_id']}"
        link = f"{page}/approvals/{notices[run['run_id']]['approval_id']}"
        assert [send(user, "POST", link).status_code for user in ("nobody", "acme-ann", stranger)] == [
            401,
            403,
            404,
        ]
        assert send(stranger, "GET", page).status_code == 404
        assert send(manager, "GET", page).json()["approvals"][0]["args"]["iban"] == IBAN
        assert send(manager, "POST", link).json()["status"] == "QUEUED"
        eventually(lambda: send(manager, "GET", page).json()["status"] == "SUCCEEDED")  # noqa: B023
    assert payouts() == [("acme", "ann", IBAN, 600), ("zenith", "ann", IBAN, 700)]

    over = ask("acme-ann", f"now pay another 500 to {IBAN}")
    assert over["status"] == "REFUSED" and "1,000" in over["error"].replace("1000", "1,000")
    assert [step["value"] for step in ask("zenith-ann", "what have I had?")["steps"]] == ["700", "700"]
    assert IBAN not in str(model.requests[-1])

    assert send("acme-ann", "DELETE", "/me").json()["removed"]["run"] == 1
    assert payouts() == [("zenith", "ann", IBAN, 700)]
    assert send("acme-mia", "GET", f"/runs/{acme['run_id']}").status_code == 404
    assert send("zenith-max", "GET", f"/runs/{zenith['run_id']}").status_code == 200
