import csv
from collections import Counter
from pathlib import Path

import pytest

from argi_actions import ActionFailed, PlanStatus, RunStatus, UsageError
from argi_actions.conversation import ConversationManager
from argi_actions.scenarios import data_warehouse
from argi_actions.scenarios.data_warehouse.database import Database
from argi_actions.sql import Query
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.scenarios.dialogues import each_case, mistakes
from tests.services import missing


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return data_warehouse.create_app(tmp_path_factory.mktemp("exports"))


@pytest.fixture(scope="module")
def local(app):
    try:
        return app.planner("local")
    except UsageError as error:
        missing(str(error))


@pytest.fixture(scope="module")
def database():
    return Database(seconds=60)


@pytest.fixture(scope="module")
def sales(database):
    """Each sale's customer, region, day and amount, joined in Python."""

    def rows(sql):
        return database.fetch(database.catalog.check(sql))[1]

    customers = {key: rest for key, *rest in rows("SELECT customer_id, customer, region FROM customers")}
    return [(*customers[key], *rest) for key, *rest in rows("SELECT customer_id, day, amount FROM sales")]


def totals(pairs):
    found = Counter()
    for key, amount in pairs:
        found[key] += amount
    return found


class Chat:
    def __init__(self, app, planner, store=None):
        self.manager = ConversationManager(planner, store, working=app.working)

    def run(self, text, session="s"):
        turn = self.manager.converse(text, session)
        assert turn.plan.status is PlanStatus.READY, turn.reply
        return self.manager.execute(session, turn.plan.id)

    def say(self, text):
        result = self.run(text)
        assert result.status is RunStatus.SUCCEEDED, result.explain()
        return result.steps[-1].value


def calls(action, **args):
    return {"steps": [{"action": action, "args": args}]}


def read(export):
    with open(export.path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@each_case("data_warehouse")
def test_cases_on_the_embedded_model(local, case):
    assert mistakes(local, None, case) == ""


def test_a_query_is_refined_over_turns(app, local, sales):
    chat = Chat(app, local)
    report = chat.say("total sales by customer")
    assert report.columns == ["customer", "units", "total"]
    assert len(sales) == 10_000
    assert [(row[0], row[2]) for row in report.rows] == totals((s[0], s[3]) for s in sales).most_common()

    chat.say("only 2024")
    chat.say("just the west")
    kept = [sale for sale in sales if sale[1] == "west" and sale[2].year == 2024]
    best = totals((sale[0], sale[3]) for sale in kept).most_common(2)
    assert [(row[0], row[2]) for row in chat.say("keep the top 2").rows] == best

    monthly = totals(((name, f"{day:%Y-%m}"), amount) for name, _, day, amount in kept if name in dict(best))
    report = chat.say("break it down by month")
    assert [((row[0], row[1]), row[3]) for row in report.rows] == sorted(monthly.items())
    assert chat.say("run it") == report
    shown = chat.say("show the query")
    assert "region = $region" in shown
    assert "-- $region = 'west'" in shown

    chat.say("clear the filters")
    by_region = totals((sale[1], sale[3]) for sale in sales)
    assert {row[0]: row[2] for row in chat.say("group it by region").rows} == by_region


def test_totals_for_a_customer_and_a_period(app, local, sales):
    chat = Chat(app, local)
    own = [sale for sale in sales if sale[0] == "O'Neill" and sale[2].year == 2025]
    report = chat.say("total sales for O'Neill in Q2 in 2025")
    assert report.rows[0][1] == sum(sale[3] for sale in own if sale[2].month in (4, 5, 6))
    assert chat.say("only January").rows[0][1] == sum(sale[3] for sale in own if sale[2].month == 1)


def test_the_current_query_outlasts_a_restart_and_stays_in_its_session(app, local, tmp_path):
    url = f"sqlite:///{tmp_path}/sessions.db"
    Chat(app, local, open_store(url)).say("sales by region in 2024")
    later = Chat(app, local, open_store(url))
    query = later.say("keep the top 1").query
    assert (query.by, query.filters, query.top) == (["region"], {"year": 2024}, 1)
    assert "no query yet" in later.run("run it", "another").steps[0].error


def test_an_export_has_every_row_and_replaces_nothing(app, local):
    chat = Chat(app, local)
    report = chat.say("total sales by customer and month")
    assert (len(report.rows), report.row_count) == (40, 12 * 36)
    first, second = chat.say("export it to CSV"), chat.say("export it to CSV")
    assert first.path != second.path
    header, *rows = read(first)
    assert (header, len(rows)) == (report.columns, report.row_count)
    assert {"'+Plus Trading", "'@Casa", "Fjällräv", "O'Neill"} <= {row[0] for row in rows}


def test_text_that_looks_like_a_formula_stays_text(app):
    sql = """SELECT '=1+1' AS "=A1", ' -2+3' AS b, -2 AS c, 'a;=1' AS d, NULL AS e, chr(9) || '@x' AS f"""
    chat = Chat(app, app.planner(ScriptedClient([calls("run_sql", sql=sql), calls("export_csv")])))
    chat.say("some odd text")
    export = chat.say("export it")
    assert read(export) == [["'=A1", "b", "c", "d", "e", "f"], ["'=1+1", "' -2+3", "-2", "a;=1", "", "'\t@x"]]
    assert ',-2,"a;=1",' in Path(export.path).read_text("utf-8")


@pytest.mark.parametrize("name", ["../up", "/root", "a/b", "a\\b", ".hidden", ""])
def test_an_export_stays_in_its_folder(local, name):
    assert local.bind(calls("export_csv", name=name)).status is not PlanStatus.READY


def test_a_chat_model_writes_corrects_and_refines_free_sql(app, sales):
    written = "SELECT max(revenue) AS most FROM sales"
    replies = ["SELECT max(amont) FROM sales", written, f"{written} WHERE year(day) = 2023"]
    client = ScriptedClient([*(calls("run_sql", sql=sql) for sql in replies), calls("keep_top", count=1)])
    chat = Chat(app, app.planner(client, max_attempts=2))
    assert chat.say("the largest sale?").rows == [[max(sale[3] for sale in sales)]]
    assert "references customers.customer_id" in str(client.requests[0].messages)
    assert "Did you mean amount?" in client.requests[1].messages[-1].content
    assert chat.say("and in 2023?").rows == [[max(sale[3] for sale in sales if sale[2].year == 2023)]]
    assert written in str(client.requests[2].messages).partition("working_context")[2]
    assert "chat model" in chat.run("top 1").steps[0].error


def test_the_embedded_model_says_that_free_sql_needs_a_chat_model_and_runs_what_is_typed(app, local):
    chat = Chat(app, local)
    assert "needs a chat model" in chat.manager.converse("run some sql", "s").reply
    assert chat.say('"SELECT count(*) FROM products"').rows == [[8]]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT customer, sum(customer_id) FROM customers", "GROUP BY"),
        ("SELECT a.sale_id FROM sales a, sales b", "more than 100,000 rows"),
    ],
)
def test_a_query_that_fails_says_why_and_leaves_the_current_one(app, sql, reason):
    client = ScriptedClient(
        [calls("total_sales", by=["year"]), calls("run_sql", sql=sql), calls("run_query")]
    )
    chat = Chat(app, app.planner(client))
    before = chat.say("sales by year")
    assert reason in chat.run("something harder").steps[0].error
    assert chat.say("run it") == before


def test_the_database_is_a_barrier_of_its_own(database, tmp_path):
    (file := tmp_path / "private.csv").write_text("a\n1\n")
    for sql, reason in (("DELETE FROM sales", "read-only"), (f"FROM read_csv('{file}')", "disabled")):
        with pytest.raises(ActionFailed, match=reason):
            database.fetch(Query(sql, sql))


def test_a_long_query_is_stopped():
    hasty = Database(seconds=0.2)
    with pytest.raises(ActionFailed, match="took more than"):
        hasty.fetch(
            hasty.catalog.check("SELECT max(a.amount * b.amount + c.amount) FROM sales a, sales b, sales c")
        )


@pytest.mark.parametrize("between", [[], ["total sales by region"]], ids=["open", "parked"])
def test_a_filter_is_not_taken_for_the_name_of_an_export_that_has_not_run(app, local, between):
    manager = ConversationManager(local, working=app.working)
    manager.execute("s", manager.converse("total sales by customer", "s").plan.id)
    manager.converse("export it to CSV", "s")
    for text in between:
        manager.execute("s", manager.converse(text, "s").plan.id)
    (step,) = manager.converse("only 2024", "s").plan.steps
    assert (step.action, step.args["year"]) == ("filter_query", 2024)


@pytest.mark.parametrize(
    "follow_ups", [["only 2024"], ["export it to CSV"], ["export it to CSV", "only 2024", "export it to CSV"]]
)
def test_a_follow_up_joins_the_plan_that_has_not_run(app, local, follow_ups):
    manager = ConversationManager(local, working=app.working)
    manager.execute("s", manager.converse("total sales by customer", "s").plan.id)
    for text in ["total sales by region", *follow_ups]:
        plan = manager.converse(text, "s").plan
    added = ["filter_query" if "only" in text else "export_csv" for text in follow_ups]
    assert [step.action for step in plan.steps] == ["total_sales", *added]
    assert manager.execute("s", plan.id).steps[-1].value.row_count == 4


def test_a_program_that_needs_the_open_plan_is_told_to_run_it_first(app):
    model = ScriptedClient([{"program": "total_sales(by=['region'])"}, {"program": "export_csv()"}])
    manager = app.manager(model)
    first = manager.converse("total sales by region", "s").plan
    assert "Run that first" in manager.converse("export it", "s").plan.errors[0].message
    assert manager.state("s").plan.id == first.id


@pytest.mark.parametrize(
    ("between", "actions", "rows"),
    [
        (["list the tables"], ["total_sales", "export_csv"], 4),
        (["list the tables", "RUN"], ["total_sales", "export_csv"], 4),
        (["top 5 products", "RUN"], ["export_csv"], 5),
    ],
)
def test_a_follow_up_is_about_the_latest_query_even_if_one_was_set_aside(app, local, between, actions, rows):
    manager = ConversationManager(local, working=app.working)
    plan = None
    for text in ["total sales by customer", "RUN", "total sales by region", *between, "export it to CSV"]:
        if text == "RUN":
            manager.execute("s", plan.id)
        else:
            plan = manager.converse(text, "s").plan
    assert [step.action for step in plan.steps] == actions
    assert manager.execute("s", plan.id).steps[-1].value.row_count == rows


def test_a_look_up_does_not_answer_from_an_older_query(app):
    first, second = (
        {"steps": [{"action": "total_sales", "args": {"by": [by]}}]} for by in ("year", "region")
    )
    model = ScriptedClient([first, second, *[{"program": "say(show_query())"}] * 2])
    manager = ConversationManager(app.planner(model, lookups=True), working=app.working)
    manager.execute("s", manager.converse("total sales by year", "s").plan.id)
    manager.converse("total sales by region", "s")
    assert "Run that first" in manager.converse("show the query", "s").plan.errors[0].message
