"""ARGI_KEYS, `argi reencrypt` and `argi runs prune`."""

import base64

import pytest

from argi_actions import PlanExecutor, action
from argi_actions.storage import open_store
from tests.execution.support import bind, step

URL, OLD, NEW = "sqlite:///shop.db", b"\xfb" * 32, b"\xff" * 32


@action(approval=lambda amount: amount > 5)
def pay(amount: int) -> None: ...


@pytest.fixture(autouse=True)
def runs(folder, monkeypatch):
    with open_store(URL, keys=[OLD]) as store:
        for run_id, amount in (("finished", 1), ("waiting", 9)):
            PlanExecutor([pay], store=store).execute(bind([pay], step("pay", amount=amount)), run_id=run_id)
    monkeypatch.setenv("ARGI_STORE", URL)
    monkeypatch.setenv("ARGI_KEYS", base64.b64encode(OLD).decode())


def test_keys_are_rotated_from_the_environment(argi, monkeypatch):
    monkeypatch.setenv("ARGI_KEYS", NEW.hex())
    for command in (["runs", "list"], ["reencrypt"], ["runs", "prune", "--older-than", "0s"]):
        done = argi(*command)
        assert done.code == 1 and "ARGI_KEYS" in done.err
    monkeypatch.setenv("ARGI_KEYS", f"{NEW.hex()}, {base64.urlsafe_b64encode(OLD).decode()}")
    assert "first key: 2." in argi("reencrypt").out
    monkeypatch.setenv("ARGI_KEYS", NEW.hex())
    assert "waiting" in argi("runs", "list", "--text", "9").out


@pytest.mark.parametrize("value", ["", "hunter2", "é" * 64])
def test_a_bad_key_is_refused_and_not_shown(argi, monkeypatch, value):
    monkeypatch.setenv("ARGI_KEYS", value)
    done = argi("runs", "list")
    assert done.code == 2 and "Key 1 in ARGI_KEYS" in done.err and "hunter2" not in done.err


def test_prune_removes_only_old_finished_runs(argi):
    assert argi("runs", "prune", "--older-than", "2999-01-01").code == 2
    assert argi("runs", "prune", "--older-than", "1d").out == "Finished runs removed: 0.\n"
    assert argi("runs", "prune", "--older-than", "0s", "--json").out == '{"pruned": 1}\n'
    listed = argi("runs", "list").out
    assert "waiting" in listed and "finished" not in listed
