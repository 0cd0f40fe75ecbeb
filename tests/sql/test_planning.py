"""A catalog in a planner: the prompt, look-ups, corrections, and where SQL may come from."""

import re
from typing import Annotated

import pytest
from pydantic import BaseModel

from argi_actions import Plan, Planner, PlanStatus, UsageError, action
from argi_actions.planning import Dialogue
from argi_actions.sql import Catalog, Column, Query, Table
from argi_actions.testing import ScriptedClient
from tests.sql.cases import catalog

SHOP = {
    "customers": Table(
        {"id": Column("int", primary_key=True), "surname": Column("text", "Family name", synonyms=["name"])},
        "People who buy",
        synonyms=["clients", "buyers"],
    ),
    "orders": {"buyer_ref": Column("int", references="customers.id"), "total": Column("int", "In cents")},
}
LARGE = SHOP | {f"archive_{n}": {f"field_{c}": "text" for c in range(8)} for n in range(250)}


def runner(catalog, name="run"):
    @action(name=name, read_only=True)
    def run(query: Annotated[Query, catalog]) -> str:
        """Run a query."""
        return query.sql

    return run


def running(sql):
    return {"steps": [{"action": "run", "args": {"query": sql}}]}


def looking(name, **args):
    return {"look_up": [{"action": name, "args": args}]}


def sent(client):
    """All that the app told the model."""
    return "\n".join(
        m.content for request in client.requests for m in request.messages if m.role != "assistant"
    )


def test_a_wrong_column_costs_one_correction():
    client = ScriptedClient([running("SELECT totl FROM orders"), running("SELECT total FROM orders")])
    plan = Planner(client, [runner(catalog())], max_attempts=2).plan("order totals")
    assert plan.status is PlanStatus.READY
    assert [attempt.outcome.name for attempt in plan.metrics.attempts] == ["VALIDATION_FAILED", "SUCCESS"]
    assert "Unknown column totl. Did you mean total?" in client.requests[1].messages[-1].content
    assert Plan.from_json(plan.to_json()).steps[0].args == {"query": "SELECT total FROM orders"}


@pytest.mark.parametrize("sql", ["DELETE FROM orders", "SELECT totl FROM orders"])
def test_bad_sql_is_an_error_even_in_the_users_words(sql):
    plan = Planner(ScriptedClient([]), [runner(catalog())]).bind(running(sql), f"run {sql}")
    assert plan.status is PlanStatus.ERROR
    assert plan.steps[0].code == "bad_sql"


def test_missing_sql_is_asked_for_and_the_answer_is_checked():
    planner = Planner(ScriptedClient([]), [runner(catalog())])
    plan = planner.bind({"steps": [{"action": "run", "args": {}}]})
    again = planner.revise(plan, {"query": "SELECT totl FROM orders"})
    assert "Did you mean total" in again.pending_params[0].reason
    assert planner.revise(again, {"query": "SELECT total FROM orders"}).status is PlanStatus.READY


CHECKED = catalog()


class Report(BaseModel):
    title: str
    query: Annotated[Query, CHECKED]


@action(read_only=True)
def source():
    """Anything."""


@action(read_only=True)
def take(
    one: Annotated[Query, CHECKED] | None = None,
    many: list[Annotated[Query, CHECKED]] | None = None,
    report: Report | None = None,
):
    """Queries in every position."""


SHOWN = {"sql": "SELECT 1", "list": ["SELECT 1"], "report": {"title": "a", "query": "SELECT 1"}, "n": "1"}


def bind_with_results(args, **step):
    steps = [{"action": "source", "args": {}}, {"action": "take", "args": args, **step}]
    planner = Planner(ScriptedClient([]), [source, take])
    return planner.bind({"steps": steps}, dialogue=Dialogue(results={"r1.s1": SHOWN}))


@pytest.mark.parametrize("origin", [{"from_step": "s1"}, {"from_result": "r1.s1"}])
def test_sql_never_comes_from_a_result(origin):
    def at(path):
        return {**origin, "path": path}

    for args, step in [
        ({"one": at("sql")}, {}),
        ({"one": {"join": ["SELECT ", at("n")]}}, {}),
        ({"one": {"from_item": ""}}, {"for_each": at("list")}),
        ({"many": at("list")}, {}),
        ({"many": ["SELECT 2", at("sql")]}, {}),
        ({"report": at("report")}, {}),
        ({"report": {"title": "a", "query": {"join": ["SELECT ", at("n")]}}}, {}),
    ]:
        plan = bind_with_results(args, **step)
        assert plan.status is PlanStatus.ERROR, args
        assert "written out in full" in plan.steps[1].message, args
    beside = bind_with_results({"report": {"title": at("sql"), "query": "SELECT 1"}})
    assert beside.status is PlanStatus.READY


def test_a_small_schema_stands_whole_in_the_prompt():
    shop = Catalog(SHOP)
    assert shop.describe().splitlines() == [
        "customers -- People who buy (also called clients, buyers)",
        "  id int primary key",
        "  surname text -- Family name (also called name)",
        "orders",
        "  buyer_ref int references customers.id",
        "  total int -- In cents",
    ]
    prompt = Planner(ScriptedClient([]), [runner(shop)]).preview_prompt("hello")
    assert shop.describe() in prompt
    assert "sql_list_tables" not in prompt
    whole = Catalog(LARGE, prompt="whole")
    assert whole.describe() in Planner(ScriptedClient([]), [runner(whole)]).preview_prompt("hello")


def test_look_ups_list_and_describe():
    client = ScriptedClient(
        [
            looking("sql_list_tables"),
            looking("sql_list_tables", page=3),
            looking("sql_list_tables", words="family names"),
            looking("sql_describe_tables", tables=["Clients", "ordrs"]),
            running("SELECT surname FROM customers"),
        ]
    )
    plan = Planner(client, [runner(Catalog(LARGE, prompt="lookups"))]).plan("who buys?")
    assert plan.status is PlanStatus.READY
    _, first, last, found, described = (str(request.messages[-1]) for request in client.requests)
    assert "customers" not in str(client.requests[0].messages)
    assert "152 more" in first
    assert "archive_249" in last and "archive_249" not in first
    assert "People who buy" in found and "archive" not in found
    assert "surname text" in described and "Unknown table ordrs. Did you mean orders?" in described


def test_a_correction_describes_the_closest_table():
    client = ScriptedClient([running("SELECT 1 FROM ordrs"), running("SELECT total FROM orders")])
    Planner(client, [runner(Catalog(LARGE, prompt="lookups"))], max_attempts=2).plan("totals")
    assert "total int -- In cents" in client.requests[1].messages[-1].content


def test_the_most_used_tables_move_into_the_prompt_within_the_budget():
    planner = Planner(ScriptedClient([]), [runner(Catalog(LARGE, token_budget=130))])

    def described():
        prompt = planner.preview_prompt("hello")
        assert [tokens <= 130 for part, tokens in prompt.tokens.items() if "sql" in part] == [True]
        return re.findall(r"^archive_(\d+)$", prompt, re.MULTILINE)

    assert described() == []
    for number in [1, 2, 3, 7, 7, 9, 9]:
        planner.bind(running(f"SELECT 1 FROM archive_{number}"))
    assert described() == ["7", "9"]
    for _ in range(3):
        planner.bind(running("SELECT 1 FROM archive_3"))
    assert described() == ["3", "7"]


@pytest.mark.parametrize("prompt", ["whole", "lookups"])
def test_with_stand_ins_no_real_name_reaches_the_model(prompt):
    mistakes = ["SELECT nam FROM clients", "SELECT 1 FROM t22", "SELECT c9 FROM t2", "SELECT c1 FROM t2, t2"]
    lookups = [looking("sql_list_tables"), looking("sql_describe_tables", tables=["clients", "t2", "order"])]
    client = ScriptedClient(
        [*lookups * (prompt == "lookups"), *map(running, [*mistakes, "SELECT name FROM clients"])]
    )
    hidden = Catalog(SHOP, stand_ins=True, prompt=prompt)
    plan = Planner(client, [runner(hidden)], max_attempts=9).plan("who buys?")
    assert plan.steps[0].args == {"query": "SELECT name FROM clients"}
    assert "In cents" in sent(client)
    assert not re.findall("customers|surname|orders|buyer_ref|total", sent(client))
    assert hidden.check("SELECT name FROM clients").sql == 'SELECT "customers"."surname" FROM "customers"'


def test_a_request_that_may_not_use_the_action_gets_no_schema():
    def policy(tool, args, context):
        return tool.name != "run" or context["analyst"]

    planner = Planner(ScriptedClient([]), [runner(Catalog(SHOP)), source], policy=policy)
    assert "surname" in planner.preview_prompt("hello", context={"analyst": True})
    assert "surname" not in planner.preview_prompt("hello", context={"analyst": False})


def test_actions_share_a_catalog_and_catalogs_share_a_planner():
    shop = Catalog(SHOP, prompt="lookups")
    other = Catalog({"staff": {"id": "int"}}, "postgres", prompt="lookups", name="hr")
    actions = [runner(shop), runner(shop.with_parameters("who"), "mine"), runner(other, "people")]
    prompt = Planner(ScriptedClient([]), actions).preview_prompt("hello")
    assert prompt.count("The sqlite SQL of run, mine reads") == 1
    assert "The postgres SQL of people reads" in prompt
    assert "hr_describe_tables(" in prompt


def test_a_query_needs_its_catalog():
    def bare(query: Query):
        """No catalog."""

    def text(query: Annotated[str, CHECKED]):
        """No query."""

    for function in (bare, text):
        with pytest.raises(UsageError, match=r"Annotated\[Query, catalog\]"):
            Planner(ScriptedClient([]), [function])
