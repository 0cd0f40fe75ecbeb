"""A tenant bounds what its callers reach."""

import pytest

from argi_actions import ActionContext, NotFound
from argi_actions.conversation import StoreMemory
from argi_actions.storage import MemoryStore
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
