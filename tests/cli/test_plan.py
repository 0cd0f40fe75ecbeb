import json
import sys
from pathlib import Path

from argi_actions import Plan
from argi_actions.testing import Reply

OWN_PLANNER = """
from argi_actions import Planner, action
from argi_actions.testing import ScriptedClient

@action
def ring(times: int): ...

planner = Planner(
    ScriptedClient([{"steps": [{"action": "ring", "args": {"times": 1}}]}]),
    [ring],
    persona="You are the bell ringer.",
    validators=[lambda plan: "Too loud." if plan.calls[0].args["times"] > 5 else None],
)
"""


def test_json_is_the_plan_and_nothing_runs(argi, ledger, propose, provider):
    propose(("pay", {"amount": 40}))
    done = argi("plan", "bank.py", "pay 40", "--json")
    plan = Plan.from_json(done.out)
    assert (done.code, plan.status, plan.steps[0].args, ledger()) == (0, "READY", {"amount": 40}, [])
    assert provider.requests[0].headers["authorization"] == "Bearer key-for-the-test"


def test_the_request_may_be_unquoted_or_piped(argi, ledger, propose, provider):
    propose(("pay", {}))
    propose(("pay", {}))
    assert "PENDING" in argi("plan", "bank.py", "pay", "the", "plumber").out
    assert "PENDING" in argi("plan", "bank.py", "-", typed=["pay the plumber"]).out
    assert all("pay the plumber" in json.dumps(request.body) for request in provider.requests)


def test_nothing_to_do_is_an_answer_and_a_bad_plan_is_a_failure(argi, ledger, propose):
    propose(message="Good morning.")
    greeted = argi("plan", "bank.py", "hello")
    assert greeted.code == 0 and greeted.out.count("Good morning.") == 1
    propose(("rob", {}))
    refused = argi("plan", "bank.py", "rob it", "--json")
    assert (refused.code, json.loads(refused.out)["status"]) == (1, "ERROR")


def test_a_planner_keeps_its_model_and_its_settings_go_to_another(
    argi, write, propose, provider, monkeypatch
):
    write("mine.py", OWN_PLANNER)
    propose(("ring", {"times": 9}))
    assert "Too loud." in argi("plan", "mine.py", "ring 9 times").err
    assert "bell ringer" in json.dumps(provider.requests[0].body)
    monkeypatch.delenv("ARGI_MODEL")
    assert "times = 1" in argi("plan", "mine.py", "ring once").out


def test_a_missing_key_or_extra_or_provider_is_one_line(argi, ledger, monkeypatch):
    def told(model):
        done = argi("plan", "bank.py", "pay 40", "--model", model)
        assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
        return done.err

    assert "Set OPENAI_API_KEY, or ARGI_API_KEY" in told("openai:gpt-5")
    assert "provider:name" in told("gpt-5")
    monkeypatch.delitem(sys.modules, "argi_actions.adapters.anthropic", raising=False)
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "pip install 'argi-actions[anthropic]'" in told("anthropic:any")


def test_a_refused_key_is_one_line_without_the_key(argi, ledger, provider):
    provider.add(Reply("Wrong key: key-for-the-test", status=401))
    done = argi("plan", "bank.py", "pay 40")
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert "AuthenticationFailed" in done.err and "key-for-the-test" not in done.err


def test_actions_say_what_they_take_and_risk(argi, ledger):
    lines = argi("actions", "bank.py").out.splitlines()
    assert "pay(amount: integer)  writes, needs approval, can be undone" in lines
    assert "crash(politely?: boolean)  writes" in lines
    assert "echo(value: any)  reads" in lines


def test_owner_gets_the_context_that_the_app_builds_for_them(argi, write, propose):
    source = """
        from argi_actions.conversation import App
        def wave(): ...
        app = App([wave], context_for=lambda owner: open(f"{owner}.txt", "w").close())
    """
    write("owned.py", source)
    propose(("wave", {}))
    assert argi("plan", "owned.py", "wave", "--owner", "ann").code == 0
    assert Path("ann.txt").exists()


def test_a_file_goes_to_the_model(argi, ledger, propose, provider):
    propose(("pay", {"amount": 40}))
    Path("bill.pdf").write_bytes(b"%PDF-1")
    done = argi("plan", "bank.py", "pay this", "--file", "bill.pdf")
    assert "read from a file" in done.out and "JVBERi0x" in json.dumps(provider.requests[0].body)
    refused = argi("plan", "bank.py", "pay this", "--file", "bank.py")
    assert refused.code and "'bank.py' is not a PNG" in refused.err
