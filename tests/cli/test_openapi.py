import json

import pytest

from tests.adapters.openapi.mock import NUMBER, mock_api, operation, record, spec_of


@pytest.fixture
def api(write, monkeypatch):
    for name in ("URL", "AUTHORIZATION"):
        monkeypatch.delenv(f"ARGI_OPENAPI_{name}", raising=False)
    write("openapi.json", json.dumps(spec_of({"post /pay": operation("pay", body=record(amount=NUMBER))})))
    with mock_api() as api:
        yield api


def test_chat_calls_the_api_once_the_user_agrees(api, argi, propose, monkeypatch):
    monkeypatch.setenv("ARGI_OPENAPI_AUTHORIZATION", "Bearer anns-token")
    propose(("pay", {"amount": 4}))
    propose(("pay", {"amount": 5}))
    done = argi("chat", "openapi.json", "--base-url", api.url, typed=["pay 4", "no", "pay 5", "yes"])
    assert done.code == 0, done.err
    assert [(seen.body, seen.headers["authorization"]) for seen in api.seen] == [
        ('{"amount":5}', "Bearer anns-token")
    ]


def test_the_url_comes_from_the_option_or_the_environment(api, argi, monkeypatch):
    assert "--base-url" in argi("actions", "openapi.json").err
    assert "goes with an OpenAPI file" in argi("actions", "shopping", "--base-url", api.url).err
    monkeypatch.setenv("ARGI_OPENAPI_URL", api.url)
    assert "pay(amount?: number)  writes" in argi("actions", "openapi.json").out
