import json
import re
import shlex

import pytest

from argi_actions.testing import ProviderServer
from tests.docs import ROOT

CASES = """
- request: pay 5
  expect: {steps: [{action: pay, args: {amount: 5}}]}
- request: pay 7
  expect: {steps: [{action: pay, args: {amount: 7}}]}
"""
BOTH = ("eval", "bank.py", "cases.yaml", "-m", "openai:small", "-m", "anthropic:large")


@pytest.fixture
def server(ledger, write, monkeypatch):
    """Two providers on loopback. The small model always pays 5."""

    def reply(request):
        amount = 7 if "pay 7" in json.dumps(request.body) and request.body["model"] != "small" else 5
        return {"steps": [{"action": "pay", "args": {"amount": amount}}]}

    write("cases.yaml", CASES)
    with ProviderServer(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, "key-for-the-test")
        yield server


def test_a_scenario_is_scored_on_its_own_cases_with_no_key(argi, local):
    done = argi("eval", "shopping", "--min-exact", "90%", "--max-wrong-ready", "0")
    assert (done.code, done.err) == (0, "")
    assert re.search(r"shopping: \d+ cases, on 1 model.*local.*Exact plans", done.out, re.DOTALL)


def test_models_are_compared_and_nothing_runs(argi, server, ledger, folder):
    prices = "--price", "openai:small=1/2", "--price", "anthropic:large=$10/$20"
    done = argi(*BOTH, *prices, "--repeats", "2", "--json", "--html", "report.html")
    report = json.loads(done.out)
    assert (done.code, report["format"], report["cases"], len(server.requests), ledger()) == (0, 1, 2, 8, [])
    figures = [(m["exact"]["value"], m["wrong_ready"]["value"], m["cost"]["value"]) for m in report["models"]]
    assert figures == [(0.5, 0.5, pytest.approx(20e-6)), (1, 0, pytest.approx(200e-6))]
    assert report["tier_orders"][0]["models"] == ["anthropic:large"]
    assert "amount is 5, and should be 7" in (folder / "report.html").read_text("utf-8")


def test_a_terminal_gets_a_progress_bar_apart_from_the_report(argi, server, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    done = argi(*BOTH, "--json")
    assert re.search(r"openai:small.*2/2.*anthropic:large.*2/2", done.err, re.DOTALL)
    assert json.loads(done.out)["cases"] == 2


@pytest.mark.parametrize(
    ("threshold", "code"), [("--min-exact=0.5", 0), ("--min-exact=51%", 1), ("--max-wrong-ready=0", 1)]
)
def test_a_threshold_sets_the_exit_status(argi, server, threshold, code):
    done = argi(*BOTH, threshold)
    assert (done.code, "openai:small has 50%" in done.err) == (code, bool(code))
    assert "cases.yaml, line 4" in done.out


def test_tiers_attempts_and_a_limit(argi, ledger, write, provider):
    write("cases.yaml", CASES)
    provider.add("no", "no", {"steps": [{"action": "pay", "args": {"amount": 5}}]})
    done = argi(*BOTH[:3], "-m", "openai:a+openai:b", "--attempts", "2", "--limit", "1", "--min-exact", "1")
    assert (done.code, [request.body["model"] for request in provider.requests]) == (0, ["a", "a", "b"])


def test_a_model_that_never_replies_fails_the_command(argi, ledger, write, provider):
    write("cases.yaml", CASES)
    done = argi(*BOTH[:3])
    assert (done.code, done.err) == (1, "argi: openai:test never replied.\n")


def test_a_recording_replays_with_no_key_until_the_prompt_changes(argi, server, write, monkeypatch):
    def verdicts(*options):
        models = json.loads(argi(*BOTH, "--json", *options).out)["models"]
        return [(model["verdicts"], model["tokens"]) for model in models]

    live = verdicts("--record", "kept")
    monkeypatch.delenv("OPENAI_API_KEY"), monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert (verdicts("--replay", "kept"), len(server.requests)) == (live, 4)
    write("cases.yaml", CASES.replace("pay 7", "send 7"))
    done = argi(*BOTH, "--replay", "kept")
    assert done.code == 1 and re.search(r"\n-pay \d\n\+send 7\n", done.err)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--min-exact 90", "0.9 or 90%"),
        ("--price openai:small=1", "not a price"),
        ("--price openai:smal=1/2", "Did you mean openai:small"),
        ("--html nowhere/report.html", "cannot be written"),
        ("--html cases.yaml", "would overwrite"),
        ("--record a --replay a", "not both"),
        ("-m openai:small", "named twice"),
        ("-m nobody:x", "Unknown model"),
    ],
)
def test_a_wrong_option_is_refused_before_any_model_call(argi, server, options, said):
    done = argi(*BOTH, *options.split())
    assert (done.code, server.requests) == (2, []) and said in done.err


def test_one_providers_key_never_goes_to_another(argi, server, monkeypatch):
    monkeypatch.setenv("ARGI_API_KEY", "key-for-one-provider")
    done = argi(*BOTH)
    assert (done.code, server.requests) == (2, []) and "several providers" in done.err


def test_the_manuals_cases_and_commands(argi, server, local, write):
    page = (ROOT / "docs/guides/test-your-app.md").read_text("utf-8")
    write("cases.yaml", re.search(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1])
    commands = re.findall(r"^argi (eval shopping cases\.yaml.*)", page.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) >= 3
    for command in commands:
        # The loopback models know nothing of groceries, so only the embedded one meets a threshold.
        done = argi(*shlex.split(command))
        assert "Exact plans" in done.out and (done.code == 0 or "openai" in command), done
