import os
import re
import subprocess
import sys

import pytest

from argi_actions.testing import Reply
from tests.conversation.test_programs import LISTING, WHICH_ANN
from tests.docs import ROOT

NOTE, PAY = ("add_note", {"text": "hi"}), ("pay", {"amount": 40})
STORE = ("--store", "sqlite:///bank.db", "--session", "s")
DEMO = [
    sys.executable,
    "-m",
    "argi_actions.cli",
    "chat",
    "shopping",
    "--script",
    f"{ROOT}/scenarios/shopping/demo.txt",
]


@pytest.fixture
def chat(argi, ledger, provider):
    def chat(*typed, options=()):
        done = argi("chat", "bank.py", *options, typed=typed)
        assert done.code == 0, done.err
        return done.out

    return chat


@pytest.mark.parametrize(
    ("answers", "effects"),
    [
        (["y"], ["noted hi"]),
        (["", "Yes, please!"], ["noted hi"]),
        (["yes, go ahead"], ["noted hi"]),
        (["ok thanks"], ["noted hi"]),
        (["bye", "y"], []),
        (["n"], []),
        ([], []),
        (["/quit", "y"], []),
    ],
)
def test_a_write_runs_only_after_a_yes(chat, propose, ledger, answers, effects):
    propose(NOTE)
    assert 'text = "hi"' in chat("note hi", *answers)
    assert ledger() == effects


def test_a_read_runs_unasked(chat, propose):
    propose(("echo", {"value": "pong"}))
    out = chat("ping")
    assert "s1. echo: succeeded\n    pong" in out and "[y/n]" not in out


def test_a_missing_value_is_asked_for_and_the_approval_shows_its_quote(chat, propose, ledger, provider):
    propose(("pay", {"amount": {"ask": "How much?"}}))
    out = chat("pay", "forty", "y", "y")
    assert "How much?" in out and "Approval needed: s1. pay(amount=40)\n    fee: 0.25" in out
    assert (ledger(), len(provider.requests)) == (["paid 40"], 1)


def test_a_correction_at_the_question_is_not_a_yes(chat, propose, ledger):
    propose(PAY)
    propose(("pay", {"amount": 4}), revises=True)
    chat("pay 40", "yes but make it 4", "y", "y")
    assert ledger() == ["paid 4"]


def test_a_typo_at_the_question_asks_again(chat, propose, ledger):
    propose(NOTE)
    propose(message="Pardon?")
    assert chat("note hi", "yse", "yes").count("Run this plan?") == 2
    assert ledger() == ["noted hi"]


@pytest.mark.parametrize("answers", [["n"], ["later"], []])
def test_the_yes_option_never_approves(chat, propose, ledger, answers):
    propose(NOTE, PAY)
    chat("note hi and pay 40", *answers, options=["--yes"])
    assert ledger() == ["noted hi"]


def test_declining_a_plan_leaves_another_waiting(chat, propose, ledger):
    propose(PAY)
    propose(NOTE, revises=False)
    chat("pay 40", "y", "later", "note hi", "n", "/waiting", "y")
    assert ledger() == ["paid 40"]


def test_cancel_ends_a_run_that_waits(chat, propose, ledger):
    propose(PAY)
    assert "Nothing is waiting." in chat("/cancel", "pay 40", "y", "later", "/cancel", "/waiting")
    assert ledger() == []


def test_undo_asks_first_and_goes_back_run_by_run(chat, propose, ledger):
    propose(NOTE)
    propose(PAY)
    out = chat("note hi", "y", "pay 40", "y", "y", "/undo", "n", "/undo", "y", "/undo", "y", "/undo")
    assert ledger() == ["noted hi", "paid 40", "refunded 40", "unnoted hi"]
    assert "nothing to undo" in out and "already run" not in out


def test_a_bare_undo_that_no_action_fits_is_the_command(chat, propose):
    propose()
    assert "There is nothing to undo." in chat("undo")


def test_each_stage_is_picked_up_after_a_restart(chat, propose, ledger, folder):
    propose(("pay", {"amount": {"ask": "How much?"}}))
    chat("pay", options=STORE)
    assert "How much?" in chat("40", options=STORE)
    assert "argi runs approve" in chat("y", options=STORE)
    (folder / "fee.txt").write_text("9.99")
    changed = chat("y", options=STORE)
    assert "has changed" in changed and "fee: 9.99" in changed and ledger() == []
    chat("y", options=STORE)
    assert "[y/n" not in chat(options=STORE) and ledger() == ["paid 40"]


@pytest.mark.parametrize(("answer", "amount"), [("yes", 40), ("25", 25)])
def test_an_inferred_value_is_asked_about_and_suggested(chat, propose, ledger, answer, amount):
    propose(PAY)
    assert "Say yes to use 40." in chat("pay the bill", answer, "y", "y", options=["--ask-inferred"])
    assert ledger() == [f"paid {amount}"]


def test_a_session_is_kept_from_other_owners(argi, chat, propose, provider, ledger):
    propose(PAY)
    chat("pay 40", options=[*STORE, "--owner", "ann"])
    provider.add("Yes to what?")
    done = argi("chat", "bank.py", *STORE, "--owner", "bob", typed=["y"])
    assert "Yes to what?" in done.out and "40" not in done.out and ledger() == []
    assert "pay 40" not in str(provider.requests[-1].body)
    done = argi("chat", "bank.py", *STORE, typed=["y"])
    assert done.code == 2 and "--owner" in done.err and "40" not in done.out


def test_failures_are_told_briefly_and_the_chat_goes_on(argi, ledger, propose, provider):
    provider.add(Reply("No such key", status=401))
    propose(("crash", {"politely": True}))
    propose(("crash", {}), NOTE)
    done = argi("chat", "bank.py", "--yes", typed=["one", "two", "three"])
    assert "AuthenticationFailed" in done.out and "The till is shut." in done.out
    assert "s2. add_note: not run" in done.out and (done.code, ledger()) == (0, [])
    assert "KeyError: 'till'" in done.err and done.err.count("\n") == 1


@pytest.mark.parametrize(
    ("value", "lines"),
    [
        (
            [{"name": "tea", "n": 5}, {"name": "rice", "n": 120, "gone": None}],
            ["name n", "tea 5", "rice 120"],
        ),
        ({"columns": ["a", "a"], "rows": [[0.1 + 0.2, True]], "sql": "x"}, ["a a", "0.3 yes", "sql: x"]),
        ({"columns": ["a"], "rows": []}, ["a", "(no rows)"]),
        ({"path": "/out/" + "x" * 200 + ".png"}, ["path: /out/" + "x" * 200 + ".png"]),
        (
            {"order": {"id": 7, "tags": ["a", "b"]}, "lines": []},
            ["order:", "id: 7 tags: a, b", "lines: (none)"],
        ),
        (["a", 0, False], ["- a", "- 0", "- no"]),
        ([{"n": n} for n in range(60)], ["n", *map(str, range(50)), "... and 10 more"]),
    ],
)
def test_results_are_shown_as_tables_and_labelled_lines(chat, propose, value, lines):
    propose(("echo", {"value": value}))
    shown = chat("show it").partition("s1. echo: succeeded\n")[2].splitlines()
    assert [" ".join(line.split()) for line in shown if line.strip(" ─")] == lines


@pytest.mark.parametrize("colour", [False, True])
def test_nobodys_text_is_markup_or_a_control_code(chat, propose, monkeypatch, folder, colour):
    odd = "[/red][b]:smile:\x1b[2J\x1b]0;title\x07\x9b\r\u202e"
    if colour:
        monkeypatch.setenv("FORCE_COLOR", "1")
    (folder / "fee.txt").write_text(odd, encoding="utf-8")
    propose(("echo", {"value": {odd: [{odd: odd}], "text": f"{odd}\n{odd}"}}), PAY, message=odd)
    propose(message=odd)
    out = chat(f"show {odd} and pay 40", "y", "n", odd)
    assert out.count("[/red][b]:smile:") >= 12
    assert not re.search(r"\x1b\[2J|\x1b\]|[\x07\x9b\u202e]", out)


def test_the_demo_buys_its_basket_and_leaves_nothing_behind(local, folder):
    plain = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run(DEMO, input="", capture_output=True, text=True, env=plain)
    assert (done.returncode, done.stderr, list(folder.iterdir())) == (0, "", [])
    stages = ["How many?", "s4. view_basket", "Approval needed", "total: 7.83", "status: paid"]
    assert re.search(".*".join(map(re.escape, stages)), done.stdout, re.DOTALL), done.stdout


def test_at_a_terminal_the_demo_leaves_the_prompt_open(local):
    ours, theirs = os.openpty()
    with subprocess.Popen(DEMO, stdin=theirs, stdout=subprocess.PIPE, text=True) as demo:
        os.write(ours, b"show my orders\n/quit\n")
        out = demo.communicate()[0]
    os.close(ours)
    os.close(theirs)
    assert demo.returncode == 0 and "list_orders: succeeded" in out


def test_a_basket_outlives_the_chat_and_another_command_charges_it(argi, local, store_url):
    def talk(*typed):
        return argi(
            "chat", "shopping", "--store", store_url, "--session", "s", "--owner", "ann", typed=typed
        ).out

    talk("add 3 pears", "y")
    if store_url == "memory://":
        assert "Your basket is empty" in talk("check out", "y")
        return
    offered = re.search(r"To go on: argi (runs approve \S+ \S+ --app shopping)", talk("check out", "y"))
    assert "items: 3 pears   total: 1.80" in argi(*offered[1].split(), "--store", store_url).out
    assert re.search(r"3 pears +1\.80 +paid", talk("show my orders"))


TREASURY = '''
from argi_actions import action
from argi_actions.conversation import App
from bank import add_note, note, pay

@action(approval=["manager", "finance"])
def transfer(amount: int):
    """Transfer an amount."""
    note(f"transferred {amount}")

app = App([add_note, pay, transfer], executor_options={"ask_upfront": True})
'''


@pytest.fixture
def treasury(argi, ledger, provider, write):
    write("treasury.py", TREASURY)
    return lambda *typed, options=(): argi("chat", "treasury.py:app", *options, typed=typed).out


@pytest.mark.parametrize(
    ("answers", "effects"),
    [(["y"], ["paid 40", "paid 2"]), (["n"], []), (["each", "y", "y"], ["paid 40", "paid 2"])],
)
def test_a_batch_is_shown_whole_with_its_total(treasury, propose, ledger, answers, effects):
    propose(PAY, ("pay", {"amount": 2}))
    shown, asked, _ = treasury("pay 40 and 2", "y", *answers).partition("Approve all 2?")
    assert asked and all(part in shown for part in ("pay(amount=40)", "pay(amount=2)", "amount comes to 42"))
    assert ledger() == effects


def test_a_second_role_needs_a_second_person(treasury, propose, ledger):
    propose(("transfer", {"amount": 9}))
    out = treasury("transfer 9", "y", "y", "/as bob", "y", options=("--owner", "ann"))
    assert "ann has approved, and another person must" in out and ledger() == ["transferred 9"]


def test_a_plan_can_be_run_later_and_cancelled_until_then(treasury, propose, ledger, argi):
    propose(NOTE)
    options = (*STORE, "--timezone", "Asia/Tokyo")
    out = treasury("note hi", "/at 2001-01-01 09:00", "/at 2091-01-01 09:00", "y", options=options)
    assert "still to come" in out and "It will run at Monday 2091-01-01 09:00 JST" in out
    assert "09:00 JST" in treasury("/cancel", options=STORE)
    assert "CANCELLED" in argi("runs", "list", *STORE[:2], "--json").out and ledger() == []


def test_a_plan_cannot_wait_in_memory(treasury, propose, ledger):
    propose(NOTE)
    assert "only if the session is kept" in treasury("note hi", "/at 2091-01-01 09:00") and ledger() == []


OFFICE = """
from argi_actions.conversation import App
from tests.conversation.test_programs import Office

app = App([Office()], planner_options={"lookups": True})
"""


def test_which_ann_outlasts_the_process_and_an_answer_is_no_error(argi, provider, write):
    write("office.py", OFFICE)
    provider.add(WHICH_ANN, LISTING)
    assert "\n2. Ann Roy" in argi("chat", "office.py:app", *STORE, typed=["mail Ann hi"]).out
    out = argi("chat", "office.py:app", *STORE, typed=["2", "y"]).out
    assert "\n2. Ann Roy" in out and "Ann Roy" in out.partition("READY")[2] and "mail: succeeded" in out
    assert argi("plan", "office.py:app", "which Anns?") == (0, "Ann Lee, Ann Roy\n", "")


def test_a_german_chat_has_no_english_from_the_library(chat, propose, ledger):
    propose(("pay", {"amount": {"ask": "Wie viel?"}}))
    out = chat("zahlen", "vierzig", options=(*STORE, "--locale", "de")) + chat(
        "ja", "ja", "/help", options=STORE
    )
    assert ledger() == ["paid 40"]
    assert not re.search(
        r"\b(the|this|you|needs?|from|succeeded|approv\w+|expires|writes)\b", out, re.IGNORECASE
    ), out


def test_attach_sends_a_file_and_a_bad_one_does_not_end_the_chat(chat, propose, ledger, provider):
    propose(NOTE)
    with open("my note.pdf", "wb") as file:
        file.write(b"%PDF-1")
    out = chat("/attach none.pdf", "/attach bank.py", '/attach "my note.pdf" note what\'s here', "y")
    assert "No such file" in out and "is not a PNG" in out and ledger() == ["noted hi"]
    file, words = provider.requests[0].body["messages"][-1]["content"]
    assert (file["file"]["filename"], words["text"]) == ("my note.pdf", "note what's here")


@pytest.mark.parametrize(
    ("cap", "options", "missing"),
    [
        ('per="day"', [], "--owner"),
        ('per="day"', ["--owner", "ann"], None),
        ('per=60, by="tenant"', ["--owner", "ann"], "--tenant"),
        ('per="day", by="all"', [], None),
        ('per="run"', [], None),
    ],
)
def test_it_names_the_option_that_a_cap_needs(argi, write, ledger, propose, cap, options, missing):
    imports = (
        "import bank\nfrom argi_actions.conversation import App\nfrom argi_actions.execution import Cap\n"
    )
    write(
        "capped.py", imports + f'app = App([bank], executor_options={{"caps": [Cap("add_note", 5, {cap})]}})'
    )
    propose(("add_note", {"text": "hi"}))
    done = argi("chat", "capped.py", *options, typed=["note hi", "y"])
    assert (f"without {missing} NAME" in done.err, ledger()) == (
        (True, []) if missing else (False, ["noted hi"])
    )
    assert missing or not done.err
