"""First requests, through `Planner`."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from argi_actions import Planner, PlanStatus, Tool, action
from argi_actions.scenarios.shopping.shop import Shop
from argi_actions.testing import ScriptedClient
from benchmarks.local_model.labels import calls_of, score
from tests.local.development import everyday, first, hurried, office

APPS = everyday.APPS | first.APPS | hurried.APPS | office.APPS | {"Shop": Shop}


def labelled_requests():
    rows = {}
    for file in sorted(Path(__file__).with_name("development").glob("*.txt")):
        for line in file.read_text("utf-8").splitlines():
            if line.startswith("["):
                current = rows[line[1:-1]] = []
            elif not line.startswith("#"):
                current.append([cell.strip() for cell in line.rsplit("|", 1)])
    return rows


ROWS = labelled_requests()


@pytest.mark.parametrize("app", APPS)
def test_development_requests(local, app):
    planner = Planner(local, [APPS[app]()])
    wrong = {}
    for request, label in ROWS[app]:
        outcome = score(planner, request.removeprefix("~ "), label)
        if outcome.wrong_yet_ready or not (outcome.exact or request.startswith("~")):
            wrong[request] = calls_of(outcome.plan) or outcome.plan.message
    assert wrong == {}


@pytest.mark.parametrize(
    ("app", "request_"),
    [
        ("Stall", "set the quantity of milk to two"),
        ("Stall", "cancel order 17"),
        ("Todo", "open the garage"),
        ("Todo", "create a playlist called Road Trip"),
        ("Todo", "add coke zero, then check out"),
        ("Notes", "what is 4 plus 5?"),
        ("Office", "send money to Carla"),
        ("Office", "open the window"),
        ("Bank", "email ann@example.com saying I will send it at 5"),
        ("Clinic", "empty my cart"),
        ("Pizzeria", "make it 4 bananas"),
        ("Helpdesk", "can I get a medium pizza with ham"),
        ("Wallet", "add 2 pears and wash the car"),
        ("Wallet", "move forward 3 steps"),
        ("Helpdesk", "add 200 apples"),
        ("Trips", "set an alarm at 7"),
        ("Trips", "rate order 17 five stars"),
    ],
)
def test_a_request_for_another_app_is_not_ready(local, app, request_):
    assert Planner(local, [APPS[app]()]).plan(request_).status is not PlanStatus.READY


def test_an_abstention_names_the_unread_words_and_the_actions(local):
    plan = Planner(local, [everyday.Stall()]).plan("add 2 pears and wash the car")
    assert plan.message == (
        'I could not read "wash the car". I know: add item, remove item, search products, checkout.'
    )
    assert plan.metrics.attempts[0].outcome.value == "ABSTAINED"


@pytest.mark.parametrize("request_", ["help", "What can you do?", "hello"])
def test_a_newcomer_is_told_the_actions(local, request_):
    assert Planner(local, [first.Chores()]).plan(request_).message.endswith("remove todo, show todos.")


def test_only_what_it_cannot_read_reaches_the_next_tier(local):
    hosted = ScriptedClient([{"steps": [{"action": "remove_item", "args": {"product": "pears"}}]}])
    planner = Planner("local", [everyday.Stall()], fallbacks=[hosted])
    assert planner.plan("add 2 pears").metrics.successful_model == "local"
    assert not hosted.requests
    assert calls_of(planner.plan("I've gone off pears")) == [("remove_item", {"product": "pears"})]


def test_an_example_teaches_a_verb(local):
    def evict(key: str):
        """Drop a key from the cache."""

    assert Planner(local, [evict]).plan("zap key B7").no_action
    taught = action(examples={"zap key A1": {"key": "A1"}})(evict)
    assert calls_of(Planner(local, [taught]).plan("zap key B7")) == [("evict", {"key": "B7"})]


def test_a_large_app(local):
    others = [
        Tool.from_schema(f"sync_region_{n}", "Sync a region.", {"type": "object"}, print) for n in range(60)
    ]
    plan = Planner(local, [*others, everyday.Stall()]).plan("add 2 pears")
    assert calls_of(plan) == [("add_item", {"product": "pears", "quantity": 2})]


@pytest.mark.parametrize("request_", ["add pears " * 200, "pears, " * 30, "x" * 5000])
def test_a_long_request_is_refused_with_the_limit(local, request_):
    plan = Planner(local, [everyday.Stall()]).plan(request_)
    assert plan.no_action
    assert "100 words" in plan.message or "20 things" in plan.message


def test_control_characters_are_not_quoted_back(local):
    plan = Planner(local, [everyday.Grocer()]).plan("sing \x1b[2J loudly")
    assert plan.no_action
    assert "\x1b" not in plan.message


def test_one_planner_serves_many_threads(local):
    planner = Planner(local, [everyday.Stall()])
    with ThreadPoolExecutor(8) as pool:
        plans = pool.map(planner.plan, [f"add {n} pears" for n in range(1, 25)])
    assert [plan.steps[0].args["quantity"] for plan in plans] == list(range(1, 25))


WORDS = sorted({word for rows in ROWS.values() for request, _ in rows for word in request.split()})


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.sampled_from(sorted(APPS)),
    st.lists(st.sampled_from(WORDS) | st.text(max_size=4), min_size=1, max_size=7).map(" ".join),
)
def test_no_request_makes_it_fail(local, app, request_):
    plan = Planner(local, [APPS[app]()]).plan(request_)
    assert all(attempt.outcome.value != "MODEL_FAILED" for attempt in plan.metrics.attempts)


@pytest.mark.parametrize("opening", ["don't", "never", "do not", "why did you", "should I"])
def test_no_command_survives_a_negation_or_a_doubt(local, opening):
    for app in ("Stall", "Todo", "Wallet", "Notes"):
        planner = Planner(local, [APPS[app]()])
        commands = [
            request for request, label in ROWS[app] if label and request.startswith(("add", "del", "pay"))
        ]
        assert commands
        assert [c for c in commands if planner.plan(f"{opening} {c}").status is not PlanStatus.ERROR] == []


SIZE = {"enum": ["small", "large"]}


@pytest.mark.parametrize(
    "size",
    [
        {"$ref": "#/definitions/Size"},
        {"anyOf": [{"type": "null"}, {"$ref": "#/definitions/Size"}]},
        {"allOf": [SIZE, {"type": "string"}]},
        {"type": ["null", "string"], **SIZE},
    ],
)
def test_choices_are_found_behind_references_and_unions(local, size):
    schema = {"type": "object", "properties": {"size": size}, "definitions": {"Size": SIZE}}
    tool = Tool.from_schema("order_pizza", "Order a pizza.", schema, print)
    assert calls_of(Planner(local, [tool]).plan("order a large pizza")) == [
        ("order_pizza", {"size": "large"})
    ]


@pytest.mark.parametrize("code", ["4.1.7", "10.2.15", "2025.1.2", "12-10-11"])
def test_a_version_or_a_code_is_not_taken_for_a_date(local, code):
    def install(version: str):
        """Install a version."""

    plan = Planner(local, [install]).plan(f"install version {code}")
    assert calls_of(plan) == [("install", {"version": code})]
