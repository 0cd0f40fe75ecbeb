"""A tenant bounds what its callers reach."""

from typing import Annotated

import pytest

from argi_actions import ActionContext, FromContext, NotFound, PlanExecutor, Planner, action
from argi_actions.conversation import ConversationManager, StoreMemory
from argi_actions.storage import MemoryStore
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import SMALL_TALK, Chat, new, step

ACME, GLOBEX = (ActionContext(owner="ann", tenant=name) for name in ("acme", "globex"))


@pytest.mark.parametrize("other", [GLOBEX, ActionContext(owner="ann"), ActionContext(tenant="acme"), None])
def test_a_session_keeps_its_tenant(other):
    chat = Chat(context=ACME)
    turn = chat.say("pay 5", new(step("pay", amount=5)))
    for call in ("state", "cancel", "delete"):
        with pytest.raises(NotFound):
            getattr(chat.manager, call)("s", context=other)
    with pytest.raises(NotFound):
        chat.manager.execute("s", turn.plan.id, context=other)
    assert chat.state.tenant == chat.run(turn).tenant == "acme"


def test_a_tenants_operator_decides_and_the_conversation_learns_it():
    chat = Chat(context=ACME)
    run = chat.run(chat.say("pay 5", new(step("pay", amount=5))))
    ids = run.run_id, run.approvals[0].id
    with pytest.raises(NotFound):
        chat.manager.approve(*ids, by="eve", context=ActionContext(tenant="globex"))
    chat.manager.approve(*ids, by="boss", context=ActionContext(tenant="acme"))
    assert "succeeded" in chat.state.transcript[-1].text


def test_owners_of_one_name_in_two_tenants_share_no_memory():
    memory = StoreMemory(MemoryStore())
    chat = Chat(context=ACME, memory=memory)
    chat.say("my locker code is zebra", SMALL_TALK, session="first")

    def recalls(context, session):
        chat.context = context
        chat.say("locker?", SMALL_TALK, session=session)
        return "zebra" in chat.prompt

    assert [recalls(GLOBEX, "a"), recalls(ACME, "b")] == [False, True]
    assert memory.forget("ann", tenant="acme") and not recalls(ACME, "c")


@pytest.mark.parametrize("other", [GLOBEX, ACME.replace(owner="bob"), ActionContext(owner="bob")])
def test_two_users_may_give_their_sessions_one_id(other):
    chat = Chat(context=ACME)
    first = chat.say("pay 5", new(step("pay", amount=5)))
    chat.context = other
    second = chat.say("pay 6", new(step("pay", amount=6)))
    assert chat.run(first).status == "REFUSED"
    run = chat.run(second)
    chat.manager.approve(run.run_id, run.approvals[0].id, by="boss")
    assert chat.manager.state("s", context=ACME).plan.id == first.plan.id
    assert chat.manager.delete("s", context=ACME)
    assert (chat.state.session_id, chat.state.transcript[0].text) == ("s", "pay 6")
    assert "succeeded" in chat.state.transcript[-1].text
    assert chat.manager.delete("s", context=other) and not chat.manager.store.list("session")


def test_a_tenants_manager_approves_with_their_own_context():
    paid = []

    @action(approval="manager")
    def pay(wallet: Annotated[str, FromContext()]) -> None:
        paid.append(wallet)

    executor = PlanExecutor(
        [pay], can_approve=lambda approval, by: by == "mia", context_for=lambda owner: {"wallet": owner}
    )
    manager = ConversationManager(Planner(ScriptedClient([new(step("pay"))]), [pay]), executor=executor)
    ann = ACME.replace({"wallet": "ann"})
    run = manager.execute("s", manager.converse("pay", "s", context=ann).plan.id, context=ann)
    ids = run.run_id, run.approvals[0].id
    for by, owner, tenant in (("bob", "bob", "acme"), ("mia", "bob", "acme"), ("mia", "mia", "globex")):
        with pytest.raises(NotFound):
            manager.approve(*ids, by=by, context=ActionContext(owner=owner, tenant=tenant))
    manager.approve(*ids, by="mia", context=ActionContext({"wallet": "mia"}, owner="mia", tenant="acme"))
    assert paid == ["ann"]


@pytest.mark.parametrize("command", ["approve", "approve_all", "reject"])
def test_a_manager_decides_on_the_executor_with_their_own_context(command):
    @action(approval="manager")
    def whose(context: ActionContext) -> str:
        return context.owner

    executor = PlanExecutor([whose], can_approve=lambda approval, by: by == "mia")
    plan = Planner(ScriptedClient([]), [whose]).bind({"steps": [{"action": "whose"}]})
    run = executor.execute(plan, context=ActionContext(owner="ann", tenant="acme"))
    asked = [run.approvals[0].id] if command == "approve_all" else run.approvals[0].id

    def decide(by, owner, tenant):
        context = ActionContext(owner=owner, tenant=tenant)
        return getattr(executor, command)(run.run_id, asked, by=by, context=context)

    for stranger in [("bob", "bob", "acme"), ("mia", "bob", "acme"), ("mia", "mia", "globex")]:
        with pytest.raises(NotFound):
            decide(*stranger)
    done = decide("mia", "mia", "acme")
    assert (done.status, done.steps[0].value) == (
        ("REJECTED", None) if command == "reject" else ("SUCCEEDED", "ann")
    )
