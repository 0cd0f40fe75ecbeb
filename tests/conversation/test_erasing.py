"""`manager.erase`."""

import pytest

from argi_actions import ActionContext, Conflict, InDoubt, NotFound, PlanExecutor, Planner, action
from argi_actions.agents import Agent, Team
from argi_actions.chat import ChatResponse, Message, Usage
from argi_actions.conversation import ConversationManager, StoreMemory
from argi_actions.execution import Cap
from argi_actions.planning import Budget
from argi_actions.storage import MemoryStore, Record, open_store
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import Chat, Desk, new, step
from tests.storage.own_store import OwnStore

ANN = ActionContext(owner="ann-4711", tenant="acme")


def use(chat, context, word):
    """A session with a finished run and one that waits."""
    chat.context = context
    done = chat.run(chat.say(f"please invite {word} today", new(step("invite", name=word))))
    waiting = chat.run(chat.say("pay 5", new(step("pay", amount=5))))
    assert (done.status, waiting.status) == ("SUCCEEDED", "AWAITING_APPROVAL")
    return done, waiting


def test_it_removes_every_kind_within_the_tenant(store_url):
    with open_store(store_url) as store:
        chat = Chat(store, memory=StoreMemory(store))
        done, waiting = use(chat, ANN, "Zebrowski")
        Agent(ScriptedClient(["Hello"]), [], name="helper", store=store).run("hi", "a", context=ANN)
        store.put(Record("basket", "b", {"tenant": "acme"}, owner=ANN.owner, tenant="acme"))
        others = [ANN.replace(tenant="globex"), ANN.replace(owner="bob"), ActionContext(owner=ANN.owner)]
        for other in others:
            use(chat, other, "Kowalski")
        report = chat.manager.erase(ANN.owner, tenant="acme")
        assert report.removed == {"agent:helper": 1, "memory": 1, "run": 2, "run_link": 1, "session": 1}
        assert all(word in " ".join(report.not_reached) for word in ("Backups", "providers", "'basket'"))
        assert chat.manager.erase(ANN.owner, context=ActionContext(tenant="acme")).removed == {}
        assert chat.executor.runs(text="zebrowski") == chat.executor.runs(context=ANN) == []
        assert [len(chat.executor.runs(context=other)) for other in others] == [2, 2, 2]
        assert [chat.manager.state("s", context=other).turns for other in others] == [2, 2, 2]
        writes = len(chat.desk.done)
        assert chat.executor.execute(done.plan, context=ANN).status == "REFUSED"
        with pytest.raises(NotFound):
            chat.approve(waiting)
        assert len(chat.desk.done) == writes


def test_no_bytes_stay_in_a_sqlite_file_or_its_log(tmp_path):
    def on_disk():
        return b"".join(each.read_bytes() for each in tmp_path.iterdir()).lower()

    with open_store(f"sqlite:///{tmp_path}/argi.db") as store:
        desk = Desk()
        executor = PlanExecutor([desk], store=store, caps=[Cap("invite", 5, per="day")])
        chat = Chat(store, desk=desk, executor=executor, memory=StoreMemory(store))
        use(chat, ANN, "Zebrowski")
        use(chat, ANN.replace(owner="bob"), "Kowalski")
        assert b"zebrowski" in on_disk()
        chat.manager.erase(ANN.owner, context=ANN)
        assert [word in on_disk() for word in (b"zebrowski", b"ann-4711", b"kowalski")] == [
            False,
            False,
            True,
        ]


@pytest.mark.parametrize("store", [MemoryStore, OwnStore])
def test_runs_from_before_sign_in_go_too(store):
    chat = Chat(store())
    use(chat, None, "Zebrowski")
    use(chat, ActionContext(owner="ann"), "Zebrowski")
    assert chat.manager.erase("ann").removed == {"run": 4, "run_link": 2, "session": 1}


@pytest.mark.parametrize("by", ["owner", "tenant"])
def test_no_room_comes_back_under_a_cap(by):
    desk, store = Desk(), MemoryStore()
    executor = PlanExecutor([desk], store=store, caps=[Cap("invite", 10, per="day", by=by)])
    chat = Chat(desk=desk, executor=executor, context=ANN)

    def invite():
        return chat.run(chat.say("invite Bo", new(step("invite", name="Bo")))).status

    assert [invite() for _ in range(9)] == ["SUCCEEDED"] * 9
    chat.manager.erase(ANN.owner, tenant="acme")
    assert [invite(), invite()] == ["SUCCEEDED", "REFUSED"]


def test_a_budget_stays_spent_and_loses_its_owner():
    budget = Budget(store := MemoryStore(), tokens=1_000)
    model = ScriptedClient([ChatResponse(Message("assistant", '{"steps": []}'), usage=Usage(300, 100))] * 3)
    manager = ConversationManager(Planner(model, [Desk()], budgets=[budget]))
    manager.converse("hi", "s", context=ANN)
    left = budget.left(ANN)
    assert manager.erase(ANN.owner, context=ANN).removed == {"budget": 1, "session": 1}
    assert budget.left(ANN) == left < (1_000, None) and ANN.owner not in repr(store.list("budget"))


def test_a_write_in_doubt_is_refused_unless_forced():
    @action
    def wire() -> None:
        raise InDoubt("The bank did not answer.")

    manager = ConversationManager(Planner(ScriptedClient([new(step("wire"))]), [wire]))
    run = manager.execute("s", manager.converse("wire it", "s", context=ANN).plan.id, context=ANN)
    with pytest.raises(Conflict, match="force=True"):
        manager.erase(ANN.owner, context=ANN)
    assert manager.executor.get(run.run_id).history == run.history
    assert manager.erase(ANN.owner, context=ANN, force=True).removed["run"] == 1


@pytest.mark.parametrize("caller", [ANN.replace(owner="bob"), ActionContext(tenant="globex")])
def test_nobody_erases_beyond_their_reach(caller):
    with pytest.raises(NotFound):
        Chat().manager.erase(ANN.owner, tenant="acme", context=caller)


def test_a_teams_run_goes_with_its_turns(tmp_path):
    @action(approval=True)
    def greet(name: str) -> None: ...

    with open_store(f"sqlite:///{tmp_path}/argi.db") as store:
        team = Team.sequential([greet], store=store)
        waiting = team.run({"name": "Zebrowski"}, context=ANN)
        assert Chat(store).manager.erase(ANN.owner, context=ANN).removed == {"run": 1, "team": 1}
        assert not any(b"zebrowski" in each.read_bytes().lower() for each in tmp_path.iterdir())
        with pytest.raises(NotFound):
            team.approve(waiting.run_id, waiting.approvals[0].id, by="mia")
