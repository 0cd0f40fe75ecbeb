"""The examples of the released manual run against today's code, and print what it said."""

import pytest
from starlette.testclient import TestClient

from argi_actions import Planner
from argi_actions.agents import Agent
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests import services
from tests.docs import Example, check_examples
from tests.released import fixtures
from tests.released.shop import TAG, Shop, calling, step, steps
from tests.temporal import new_queue, serving

MANUAL = {page: [Example(**each) for each in found] for page, found in fixtures.read("manual").items()}

#: Where an example rightly prints something else today: its page, the released text, today's, and why.
#: "..." stands for any text.
DIFFERENCES = [
    (
        "docs/memory.md",
        'Data from the app, not the user\'s words:\n{"recalled_memory":["I always want a window table"]}',
        "...",
        "It prints one message of the library's own prompt by its position, and the order has changed.",
    ),
]


def as_of_today(page, example):
    output = example.output
    for changed_page, released, today, _reason in DIFFERENCES:
        if output and changed_page == page:
            output = output.replace(released, today)
    return example._replace(output=output)


def needing_a_service(page):
    return [example.code for example in MANUAL[page] if example.tested_in]


@pytest.mark.parametrize("page", [page for page in MANUAL if any(not e.tested_in for e in MANUAL[page])])
def test_examples_print_what_the_released_page_said(page, tmp_path):
    check_examples([as_of_today(page, each) for each in MANUAL[page] if not each.tested_in], tmp_path)


def test_every_listed_difference_is_in_the_manual():
    assert [
        each for each in DIFFERENCES if not any(each[1] in (e.output or "") for e in MANUAL[each[0]])
    ] == []


def test_the_web_service_takes_a_refund_from_words_to_approval(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"model": ScriptedClient([steps(step("refund", order_id=7))])}
    exec(*needing_a_service("docs/conversations.md"), names)
    with names["store"], TestClient(names["app"], headers={"x-user": "ann"}) as client:
        asked = client.post("/sessions/s/messages", json={"text": "refund order 7"}).json()
        ready = client.post(f"/sessions/s/plans/{asked['plan_id']}/answers", json={"amount": 20}).json()
        run = client.post(f"/sessions/s/plans/{ready['plan_id']}/run").json()
        client.headers["x-user"] = "maria"
        (approval,) = client.get("/approvals").json()
        done = client.post(f"/runs/{run['run_id']}/approvals/{approval['id']}").json()
    assert done["steps"][0]["value"] == "Refunded 20.00 on order 7."


def test_the_a2a_examples_serve_and_call_an_app():
    shop, (server, caller) = Shop(), needing_a_service("docs/agents.md")
    manager = ConversationManager(Planner(ScriptedClient([steps(TAG)]), [shop]))
    names = {"manager": manager, "USERS": {"Bearer secret": "ann"}, "TOKEN": "secret"}

    def build(url):
        names["URL"] = url
        exec(server, names)
        return names["app"]

    with services.serving(build):
        exec(caller, names)
        agent = Agent(ScriptedClient([calling("shop", '{"message": "vip"}'), "Done."]), [names["shop_agent"]])
        assert agent.run("mark me vip").output == "Done."
    assert shop.effects == ["tag vip"]


def test_the_temporal_examples_run(temporal_server, capsys):
    setup, use, *_ = needing_a_service("docs/deployment.md")
    names = {}
    exec(setup.replace('"localhost:7233"', f"{temporal_server.address!r}, task_queue={new_queue()!r}"), names)
    with serving(names["executor"]):
        exec(use, names)
    assert capsys.readouterr().out == "AWAITING_APPROVAL SUCCEEDED refunded 7\n"
