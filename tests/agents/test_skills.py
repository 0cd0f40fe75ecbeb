import json

import pytest

from argi_actions import Planner, UsageError
from argi_actions.agents import Agent, Skills
from tests.agents.support import Shop, call, model, offered, told

SKILL = """---
name: refunds
description: When money goes back.
allowed-tools: refund note
---
Ask for the receipt.
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "skills" / "refunds").mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    (folder / "limits.txt").write_text("x" * 8_000 + "the end")
    return folder


def test_a_skill_is_summarised_read_on_demand_and_enables_its_tools(folder):
    shop = Shop()
    client = model(
        call("note", text="early"), call("read_skill", name="refunds"), call("note", text="a"), "Done.", "Hi."
    )
    agent = Agent(client, shop, skills=folder.parent)
    result = agent.run("Go")
    agent.run("Another session")
    prompt = client.requests[0].messages[0].content
    assert "When money goes back." in prompt and "receipt" not in prompt
    assert ["note" in offered(request) for request in client.requests] == [False, False, True, True, False]
    assert (
        json.loads(told(result)[1]).items()
        >= {"text": "Ask for the receipt.", "files": ["limits.txt"]}.items()
    )
    assert shop.done == ["note a"]


def test_edits_count_from_the_next_turn_and_a_broken_one_keeps_the_last_good_form(folder, caplog):
    client = model("Hi.", "Hi.")
    agent = Agent(client, Shop(), skills=Skills(folder))
    for text in (SKILL.replace("goes back", "returns"), "half saved"):
        (folder / "SKILL.md").write_text(text)
        agent.run("Hi")
        assert "When money returns." in client.requests[-1].messages[0].content
        assert "refund" not in offered(client.requests[-1])
    assert "SKILL.md must start with" in caplog.text


def test_a_read_never_leaves_the_skill_s_folder(folder, tmp_path):
    (secret := tmp_path / "outside.txt").write_text("private")
    (folder / ".env").write_text("private")
    (folder / "link.txt").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    (folder / "logo.png").write_bytes(b"\x89PNG\0private")
    paths = [
        "../../outside.txt",
        str(secret),
        "link.txt",
        "up/outside.txt",
        ".env",
        "logo.png",
        ".",
        "a\0b",
        "x" * 5000,
    ]
    reads = [call("read_skill", name="refunds", path=path) for path in paths]
    more = call("read_skill", name="refunds", path="limits.txt", offset=8_000)
    result = Agent(model(*reads, call("read_skill", name=".."), more, "Done."), skills=folder).run("Go")
    *refused, allowed = (message for message in result.messages if message.role == "tool")
    assert all(message.is_error and "private" not in message.content for message in refused)
    assert allowed.content == '{"text":"the end"}'


@pytest.mark.parametrize(
    "data",
    [
        SKILL.replace("\n", "\r\n").encode("utf-8-sig"),
        SKILL.encode("utf-16"),
        SKILL.replace(": ", ":\xa0").encode(),
        ("\n" + SKILL.replace("refund note", "[refund, note]")).encode(),
        SKILL.replace(" refund note", "\n  - refund\n  - note").encode(),
        SKILL.replace("refund note", "refund, Bash(git add:*), note").encode(),
        SKILL.replace(": When money", ": >\n  When money\n ").replace("name: refunds\n", "").encode(),
        SKILL.replace("When", "Use: When").replace(" refund note", "\n- refund\n- note").encode(),
    ],
    ids=range(8),
)
def test_headers_as_people_write_them(folder, data):
    (folder / "SKILL.md").write_bytes(data)
    client = model(call("read_skill", name="refunds"), "Done.")
    assert (
        json.loads(told(Agent(client, Shop(), skills=folder).run("Go"))[0])["text"] == "Ask for the receipt."
    )
    assert "When money goes back." in client.requests[0].messages[0].content
    assert offered(client.requests[0]) == ["read_skill", "find_orders", "ship"]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "--- lines"),
        ("---\nname: a\n---\n", "description"),
        ('---\nname: "a\n---\n', "YAML"),
        (SKILL, "Rename one"),
    ],
)
def test_a_bad_skill_is_named_at_the_start(folder, text, why):
    (other := folder.parent / "second").mkdir()
    (other / "SKILL.md").write_text(text)
    with pytest.raises(UsageError, match=f"second/SKILL.md .*{why}"):
        Skills(folder.parent)


def test_skills_work_for_the_planner(folder):
    shop = Shop()
    client = model(
        call("read_skill", name="refunds"), {"steps": [{"action": "refund", "args": {"amount": 4}}]}
    )
    plan = Planner(client, shop, **Skills(folder).for_planner(shop)).plan("Give 4 back")
    before, after = (str([request.messages, request.tools]) for request in client.requests)
    assert "When money goes back." in before and "find_orders" in before and "Refund money." not in before
    assert "Ask for the receipt." in after and "Refund money." in after and plan.status == "READY"
