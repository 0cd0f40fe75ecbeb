import csv
import json
import shlex

import pytest

from argi_actions import Planner
from argi_actions.cli._loading import load_app
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from argi_actions.tools import ActionContext

URL = "sqlite:///bank.db"
PAY = {"action": "pay", "args": {"amount": 40}}
NOTE = {"action": "add_note", "args": {"text": "hi"}}
GUARDED = """
import bank
from argi_actions.conversation import App
app = App([bank], executor_options={"can_approve": lambda approval, by: by == "boss"})
"""


@pytest.fixture
def executor(ledger):
    with open_store(URL) as store:
        yield load_app("bank.py").executor(store)


@pytest.fixture
def start(executor):
    def start(*steps, owner=None):
        plan = Planner(ScriptedClient(), executor.registry).bind({"steps": list(steps)})
        return executor.execute(plan, context=ActionContext(owner=owner))

    return start


@pytest.fixture
def runs(argi):
    return lambda *words: argi("runs", *words, "--store", URL)


@pytest.fixture
def act(runs):
    return lambda *words: runs(*words, "--app", "bank.py")


def test_listing_filters_and_pages_with_no_app(start, runs):
    assert runs("list").out == "No runs.\n"
    first, second, third = (
        start(PAY, owner="ann").run_id,
        start(NOTE).run_id,
        start(PAY, owner="[b]\x1b").run_id,
    )

    def listed(*options):
        return [run["run_id"] for run in json.loads(runs("list", "--json", *options).out)]

    assert listed() == [third, second, first]
    assert listed("--status", "awaiting-approval") == [third, first]
    assert listed("--owner", "ann") == [first]
    assert listed("--limit", "1", "--after", third) == [second]
    page = runs("list", "--limit", "1").out
    assert f"--after {third}" in page and "[b]\\x1b" in page


def test_show_gives_the_quote_and_a_command_that_works(argi, start, runs, ledger):
    run = start(NOTE, PAY, owner="ann")
    shown = runs("show", run.run_id).out
    assert "for ann" in shown and "pay(amount=40)\n    fee: 0.25" in shown
    words = shlex.split(shown.partition("To go on: argi ")[2].replace("APP", "bank.py"))
    assert argi(*words, "--by", "boss").code == 0
    assert ledger() == ["noted hi", "paid 40"]
    assert "Approved by boss at 2" in runs("show", run.run_id).out


def test_approving_twice_pays_once_and_the_opposite_is_refused(start, act, ledger):
    run = start(PAY).run_id
    assert [json.loads(act("approve", run, "--json").out)["status"] for _ in range(2)] == ["SUCCEEDED"] * 2
    late = act("reject", run)
    assert (late.code, ledger()) == (1, ["paid 40"]) and "already approved" in late.err


def test_a_repeated_command_never_approves_the_next_step(start, act, ledger):
    run = start(PAY, NOTE, {"action": "pay", "args": {"amount": 900}}).run_id
    act("approve", run)
    again = act("approve", run)
    assert again.code == 2 and "pay(amount=900)" in again.err
    assert ledger() == ["paid 40", "noted hi"]


def test_arguments_are_changed_only_to_valid_ones(start, act, ledger):
    run = start(PAY).run_id
    assert "--args is not JSON" in act("approve", run, "--args", "amount=30").err
    assert "REFUSED" in act("approve", run, "--args", '{"amount": "lots"}').err
    assert (act("approve", run, "--args", '{"amount": 30}').code, ledger()) == (0, ["paid 30"])


def test_the_app_says_who_may_decide(start, runs, write, ledger):
    write("guarded.py", GUARDED)
    run = start(PAY).run_id
    refused = runs("approve", run, "--app", "guarded.py", "--by", "intern")
    assert (refused.code, ledger()) == (1, []) and "may not decide" in refused.err
    assert (
        "by boss: too dear"
        in runs("reject", run, "--app", "guarded.py", "--by", "boss", "--reason", "too dear").out
    )


def test_resume_undo_and_cancel(start, executor, act, ledger):
    run = start(NOTE, PAY)
    executor.approve(run.run_id, run.approvals[0].id, by="ann", resume=False)
    assert "SUCCEEDED" in act("resume", run.run_id).out
    assert "UNDONE" in act("undo", run.run_id).out
    assert "CANCELLED" in act("cancel", start(PAY).run_id).out
    assert ledger() == ["noted hi", "paid 40", "refunded 40", "unnoted hi"]


def test_a_step_in_doubt_is_resolved(start, runs, act, ledger):
    run = start({"action": "wire"}, NOTE).run_id
    assert f"runs resolve {run} s1 --outcome" in runs("show", run).out
    assert (act("resume", run).code, ledger()) == (1, [])
    done = json.loads(
        act("resolve", run, "s1", "--outcome", "succeeded", "--value", '{"ref": 7}', "--json").out
    )
    assert (done["steps"][0]["value"], ledger()) == ({"ref": 7}, ["noted hi"])


def test_the_suggested_retry_can_be_repeated_and_calls_once(start, runs, act, executor):
    run = start({"action": "wire"}).run_id
    suggested = runs("show", run).out.partition("argi runs ")[2].partition(" --app")[0]
    for _ in range(2):
        act(*suggested.replace("OUTCOME", "retry").split())
    assert executor.get(run).steps[0].attempt == 2


def test_a_changed_action_is_asked_about_again(start, runs, write, folder, ledger):
    run = start(PAY).run_id
    write("newer.py", (folder / "bank.py").read_text().replace("Pay an amount", "Pay at once"))
    assert "REFUSED" in runs("approve", run, "--app", "newer.py").err
    asked = json.loads(runs("reapprove", run, "--app", "newer.py", "--json").out)
    runs("approve", run, asked["approvals"][0]["id"], "--app", "newer.py")
    assert ledger() == ["paid 40"]


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("list", "--store sqlite:///"),
        ("list --store sqlite:///typo.db", "There is no file"),
        ("list --store mysql://ann:hunter2@db/x", "not a store's URL"),
        (f"list --store {URL} --status paused", "AWAITING_APPROVAL"),
        (f"show nope --store {URL}", "no run 'nope'"),
        (f"approve nope --store {URL}", "Add --app"),
    ],
)
def test_a_mistake_is_one_line_and_makes_no_file(argi, executor, folder, words, told):
    done = argi("runs", *words.split())
    assert (done.code > 0, done.out, done.err.count("\n")) == (True, "", 1)
    assert told in done.err and "hunter2" not in done.err and not (folder / "typo.db").exists()


def test_the_store_and_the_app_may_come_from_the_environment(start, argi, ledger, monkeypatch):
    monkeypatch.setenv("ARGI_STORE", URL)
    monkeypatch.setenv("ARGI_APP", "bank.py")
    assert argi("runs", "approve", start(PAY).run_id).code == 0
    assert ledger() == ["paid 40"]


def test_runs_are_found_by_words_action_tenant_and_time(executor, runs, act):
    for run_id, step, tenant in (("a", PAY, "acme"), ("b", NOTE, "bolt")):
        plan = Planner(ScriptedClient(), executor.registry).bind({"steps": [step]})
        executor.execute(plan, run_id=run_id, request=f"for {tenant}", context=ActionContext(tenant=tenant))

    def listed(*options):
        return "".join(run["run_id"] for run in json.loads(runs("list", "--json", *options).out))

    filters = ["--text BOLT", "--action pay", "--tenant acme", "--since 1h", "--until 2020-01-01T09:00+02:00"]
    assert [listed(*each.split()) for each in filters] == ["b", "a", "a", "ba", ""]
    assert "tenant" in runs("list").out
    assert [runs("list", "--since", each).code for each in ("soon", "9" * 30 + "d")] == [2, 2]
    for name in ("show", "history", "approve", "reject", "cancel", "reapprove"):
        assert "There is no run 'a'" in act(name, "a", "--tenant", "bolt").err
    assert "in acme" in act("approve", "a", "--tenant", "acme").out


def test_a_batch_is_shown_with_its_total_and_approved_as_one(executor, runs, act, argi, ledger):
    plan = Planner(ScriptedClient(), executor.registry).bind({"steps": [PAY, {**PAY, "args": {"amount": 2}}]})
    run = load_app("bank.py").executor(executor.store, ask_upfront=True).execute(plan, request="pay both")
    shown, ids = act("show", run.run_id).out, [approval.id for approval in run.approvals]
    assert "pay.amount comes to 42" in shown
    assert act("approve", run.run_id, *ids, "--args", "{}").code == 2
    assert (act("approve", run.run_id, ids[0], "unknown").code, ledger()) == (1, [])
    assert argi(*shlex.split(shown.partition("To go on: argi ")[2]), "--by", "boss").code == 0
    assert ledger() == ["paid 40", "paid 2"]
    told = runs("history", run.run_id).out
    assert ('request: "pay both"' in told, told.count("Approved by boss")) == (True, 2)


def test_an_approval_whose_action_changed_is_marked_and_asked_again(start, runs, write, ledger):
    run = start(PAY).run_id
    write(
        "later.py",
        "from argi_actions import action\n@action(approval=True)\ndef pay(amount: int, why: str): ...",
    )
    assert "has changed" not in runs("show", run).out
    assert "has changed" not in runs("show", run, "--app", "absent.py").out
    shown = runs("show", run, "--app", "later.py").out
    assert ("has changed" in shown, "argi runs reapprove" in shown) == (True, True)
    asked = runs("reapprove", run, "--app", "later.py", "--args", '{"s1": {"why": "late"}}')
    assert (asked.code, 'Approval needed: s1. pay(amount=40, why="late")' in asked.out) == (0, True)


def test_an_export_has_every_page_and_no_formula(start, runs):
    owners = ["=1+1", " +1", "-1", "@a", "\t=1", "a;=1", "\uff1d1", 'Zoë "Z"\n=1']
    started = [start({**NOTE, "args": {"text": owner}}, owner=owner).run_id for owner in owners * 13]
    lines = [json.loads(line) for line in runs("export").out.splitlines()]
    assert [line["run_id"] for line in lines if line["kind"] == "requested"] == started[::-1]
    assert {line["details"]["args"]["text"] for line in lines if line["kind"] == "step_started"} == set(
        owners
    )
    rows = list(csv.DictReader(runs("export", "--format", "csv").out.splitlines()))
    assert [row["kind"] for row in rows] == [line["kind"] for line in lines]
    safe = {"'=1+1", "' +1", "'-1", "'@a", "\\t=1", "a;'=1", "'\uff1d1", 'Zoë "Z"\\n=1'}
    assert {row["owner"] for row in rows} == safe
    assert all(isinstance(json.loads(row["details"]), dict) for row in rows)
    assert {json.loads(line)["owner"] for line in runs("export", "--owner", "@a").out.splitlines()} == {"@a"}


def test_each_role_is_named_and_can_stand_for_its_approval(runs, write):
    write(
        "two.py",
        "from argi_actions import action\n@action(approval=['manager', 'finance'])\ndef pay(amount: int): ...",
    )
    app = load_app("two.py")
    with open_store(URL) as store:
        run = app.executor(store).execute(app.planner(ScriptedClient()).bind({"steps": [PAY]}))

    def approve(*words):
        return runs("approve", run.run_id, *words, "--app", "two.py")

    shown, unclear = runs("show", run.run_id).out, approve().err
    for each in run.approvals:
        assert f"[{each.role}]\nTo go on: argi runs approve {run.run_id} {each.id} " in shown
        assert f"{each.id} for pay(amount=40) by {each.role}" in unclear
    assert (approve("--role", "clerk").code, approve("an-id", "--role", "manager").code) == (1, 2)
    assert "AWAITING_APPROVAL" in approve("--role", "finance", "--by", "fay").out
    assert "SUCCEEDED" in approve("--role", "manager", "--by", "mia").out


def test_a_short_id_names_a_run_to_read_and_not_one_to_change(start, runs, act, ledger):
    run = start(PAY).run_id
    start({"action": "add_note", "args": {"text": run[:8]}})
    assert f"Run {run}" in runs("show", run[:8]).out
    assert "Approval requested" in runs("history", run[:8].upper()).out
    assert "There is no run" in runs("show", run[:8], "--tenant", "other").err
    for command in ("approve", "reject", "cancel"):
        done = act(command, run[:8])
        assert (done.code, f"give its whole id: {run}." in done.err) == (2, True)
    assert "waits for no approval" in act("approve", start(NOTE).run_id).err
    assert "paid 40" not in ledger()


def test_a_short_id_of_several_runs_lists_them(executor, runs):
    ids = ["abcd1234" + digit * 16 for digit in "01"]
    for run_id in ids:
        executor.execute(Planner(actions=executor.registry).bind({"steps": [PAY]}), run_id=run_id)
    done = runs("show", "abcd1234")
    assert done.code == 2 and all(run_id in done.err for run_id in ids)


CLINIC = '''
from typing import Annotated
from argi_actions import Param, action

@action(approval=["doctor", "clerk"])
def waive(patient: Annotated[int, Param(choices={1: "Ann Lee", 3: "Tom Fox"})], amount: int) -> None:
    """Waive a fee."""
'''


def test_an_approver_sees_the_name_for_an_id_until_the_id_is_changed(argi, write, propose, runs):
    write("clinic.py", CLINIC)
    propose(("waive", {"patient": 3, "amount": 50}))
    chat = argi("chat", "clinic.py", "--store", URL, typed=["waive 50 for Tom", "y", "later"])
    assert 'waive(patient=3 ("Tom Fox"), amount=50)' in chat.out
    (run,) = json.loads(runs("list", "--json").out)
    assert 'patient=3 ("Tom Fox")' in runs("show", run["run_id"]).out
    edit = ("--role", "doctor", "--args", '{"patient": 1}', "--app", "clinic.py")
    edited = runs("approve", run["run_id"], *edit).out
    assert "from clerk: s1. waive(patient=1, amount=50)" in edited
