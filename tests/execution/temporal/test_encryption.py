"""What Temporal's server holds when the executor has keys."""

import asyncio

import pytest
from temporalio.client import Client

from argi_actions import ActionContext, Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.errors import StoreError
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.execution.support import bind, step
from tests.temporal import serving

OLD, NEW = b"o" * 32, b"n" * 32
ANN = ActionContext(owner="ann-4711")


@action(approval=True)
def note(text: str) -> str:
    return text


async def all_that_is_held(address, queue):
    client, held = await Client.connect(address), b""
    async for found in client.list_workflows(f"TaskQueue = '{queue}'"):
        history = await client.get_workflow_handle(found.id, run_id=found.run_id).fetch_history()
        held += b"".join(each.SerializeToString() for each in (found.raw_info, *history.events))
    return held


def test_the_history_holds_no_words_and_needs_the_key(temporal, temporal_server):
    first = temporal([note], store=open_store("memory://", keys=[OLD]))
    with serving(temporal([note], keys=[NEW, OLD])) as rotated:
        plan = bind([note], step("note", text="zebra"))
        run = rotated.execute(plan, context=ANN)
        done = rotated.approve(run.run_id, run.approvals[0].id, by="boss", args={"text": "okapi"})
        assert done.steps[0].value == "okapi"
        waiting = rotated.execute(plan, run_id="waiting", context=ANN)
        assert [each.run_id for each in temporal([note], keys=[NEW]).runs(text="okapi")] == [run.run_id]
        for lacking in (first, temporal([note])):
            for call in (lacking.runs, lambda lacking=lacking: lacking.get(run.run_id)):
                with pytest.raises(StoreError, match="encrypted with the key"):
                    call()
        report = ConversationManager(Planner(ScriptedClient(), [note]), executor=rotated).erase(ANN.owner)
        assert "Temporal's history of the owner's runs (2)" in report.not_reached[0]
        assert rotated.get(waiting.run_id).status == "CANCELLED"
    held = asyncio.run(all_that_is_held(temporal_server.address, rotated._server.task_queue))
    assert b"argi-encrypted" in held and not any(word in held for word in (b"zebra", b"okapi", b"ann-4711"))
