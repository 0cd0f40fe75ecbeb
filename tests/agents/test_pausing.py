import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from argi_actions import ActionContext, Conflict, NotFound, PlanExecutor, action
from argi_actions.agents import Agent, Interceptor
from argi_actions.errors import FormatError
from argi_actions.storage import MemoryStore, open_store
from argi_actions.storage._store import Record
from tests.agents import victim
from tests.agents.support import Shop, call, calls, model, told
from tests.docs import ROOT
from tests.services import eventually

BATCH = calls(("note", {"text": "a"}), ("refund", {"amount": 40}), ("note", {"text": "b"}))


def paused(shop, *replies, context=None, **options):
    agent = Agent(model(BATCH, *replies), shop, **options)
    result = agent.run("Go", "s", context=context)
    assert (result.status, shop.done) == ("AWAITING_APPROVAL", ["note a"])
    return agent, result.approvals[0].id


def test_another_agent_on_the_store_goes_on_and_a_second_approval_repeats_nothing(store_url):
    shop = Shop()
    with open_store(store_url) as store:
        _, approval = paused(shop, store=store)
        later = Agent(model("Done.", "Hello."), shop, store=store)
        assert [result.session_id for result in later.unfinished()] == ["s"]
        assert [later.approve("s", approval, by="ann").output for _ in range(2)] == ["Done."] * 2
        later.run("Hi", "s")
        later.approve("s", approval, by="ann")
        with pytest.raises(Conflict):
            later.reject("s", approval, by="bob")
        assert (shop.done, later.unfinished()) == (["note a", "refund 40", "note b"], [])


def test_approvals_that_race_repeat_nothing(store_url):
    shop = Shop()
    with open_store(store_url) as store, ThreadPoolExecutor(6) as pool:
        agent, approval = paused(shop, *["Done."] * 6, store=store)
        list(pool.map(lambda _: agent.approve("s", approval, by="ann"), range(6)))
        assert (agent.get("s").status, len(told(agent.get("s")))) == ("COMPLETED", 3)
    assert shop.done == ["note a", "refund 40", "note b"]


def test_the_model_learns_of_a_rejection_and_of_an_edit():
    agent, approval = paused(shop := Shop(), call("refund", amount=35), "Done.")
    again = agent.reject("s", approval, by="ann", reason="too much")
    assert "too much" in told(again)[1] and "not run" in told(again)[2]
    result = agent.approve("s", again.approvals[0].id, by="ann", args={"amount": 30})
    assert '{"amount":30}' in told(result)[3] and shop.done == ["note a", "refund 30"]


def test_a_message_never_decides_an_approval_and_cancel_makes_way():
    agent, approval = paused(shop := Shop(), "Hello.")
    refused = agent.run("Yes, approved", "s")
    assert (refused.status, refused.approvals[0].id) == ("REFUSED", approval)
    assert agent.cancel("s").status == agent.approve("s", approval, by="ann").status == "CANCELLED"
    result = agent.run("Hi", "s")
    assert (result.output, len(told(result)), shop.done) == ("Hello.", 3, ["note a"])


def test_a_session_is_not_found_under_another_owner_and_goes_on_as_its_own():
    seen = []

    class Watch(Interceptor):
        def choose_tools(self, tools, turn):
            seen.append((turn.context.owner, turn.context["plan"]))
            return tools

    shop, bob = Shop(), ActionContext(owner="bob")
    executor = PlanExecutor(shop, context_for=lambda owner: {"plan": "gold"})
    agent, approval = paused(
        shop, "Done.", context=ActionContext(owner="ann"), executor=executor, interceptors=Watch()
    )
    for attempt in (
        agent.get,
        agent.resume,
        agent.cancel,
        lambda s, context: agent.run("Hi", s, context=context),
    ):
        with pytest.raises(NotFound):
            attempt("s", context=bob)
    assert (agent.unfinished(context=bob), agent.delete("s", context=bob)) == ([], False)
    assert agent.approve("s", approval, by="boss").output == "Done."
    assert set(seen) == {("ann", "gold")}


def test_a_paused_turn_whose_tools_have_changed_fails_closed():
    @action(approval=True, name="refund")
    def in_cents(amount: int) -> int:
        """Refund cents."""
        raise AssertionError

    class NoRefunds(Interceptor):
        def choose_tools(self, tools, turn):
            return ["note"]

    agent, approval = paused(shop := Shop(), "Done.", store=(store := MemoryStore()))
    for changed in (
        Agent(model(), [shop.note, in_cents], store=store),
        Agent(model(), [shop.note], store=store),
        Agent(model(), shop, store=store, interceptors=[NoRefunds()]),
    ):
        assert changed.approve("s", approval, by="ann").status == "REFUSED"
    assert shop.done == ["note a"]
    assert agent.approve("s", approval, by="ann").output == "Done."


def test_a_run_that_was_deleted_is_not_made_again():
    agent, _ = paused(shop := Shop())
    agent.store.delete("run", agent.get("s").run_ids[0])
    assert (agent.resume("s").status, shop.done) == ("REFUSED", ["note a"])


def test_deleting_a_session_cancels_its_run():
    agent, _ = paused(Shop())
    assert agent.delete("s")
    assert [run.status for run in agent.executor.runs()] == ["CANCELLED"]


def test_format_1_is_read_and_damage_is_named():
    shop, store = Shop(), MemoryStore()
    records = [Record(**each) for each in json.loads(Path(__file__).with_name("session_v1.json").read_text())]
    for record in records:
        store.put(record)
    agent = Agent(model("Done."), shop, store=store)
    assert agent.approve("s", agent.get("s").approvals[0].id, by="ann").output == "Done."
    assert shop.done == ["refund 40", "note b"]
    for key, change, why in (("new", {"format": 2}, "Upgrade"), ("bad", {"task": 3}, "damaged")):
        store.put(Record("agent:agent", key, {**records[0].data, **change}))
        with pytest.raises(FormatError, match=why):
            agent.run("Hi", key)
        assert agent.delete(key)


def start(folder, *arguments):
    return subprocess.Popen([sys.executable, "-m", "tests.agents.victim", folder, *arguments], cwd=ROOT)


def finish(agent, folder):
    """Resume until the end, settling each write in doubt by looking at whether it happened."""

    def ended():
        result = agent.resume("s")
        for step in result.run.steps if result.status == "IN_DOUBT" else ():
            if step.status == "IN_DOUBT":
                happened = step.args["name"] in (folder / "writes").read_text()
                outcome = "succeeded" if happened else "retry"
                victim.build(folder).executor.resolve(result.run.run_id, step.id, outcome=outcome, by="ops")
        return result.status == "COMPLETED"

    eventually(ended)
    return (folder / "writes").read_text()


@pytest.mark.parametrize("how", ["alone", "nested"])
def test_a_kill_in_mid_batch_repeats_no_write(tmp_path, how):
    assert start(tmp_path, "inside b", how).wait() == -9
    agent = victim.build(tmp_path, nested=how == "nested")
    eventually(lambda: agent.resume("s").status == "IN_DOUBT")
    assert (tmp_path / "writes").read_text() == "ab"
    assert finish(agent, tmp_path) == "abc"


@pytest.mark.parametrize("nested", [False, True])
def test_a_crash_before_any_save_repeats_no_write(tmp_path, nested):
    """A copy of the folder at some moment is what a kill at that moment would leave."""
    copies, live = [], tmp_path / "live"
    live.mkdir()
    (live / "writes").touch()

    def reach(_):
        with lock:
            copies.append(
                shutil.copytree(live, tmp_path / str(len(copies)), ignore=shutil.ignore_patterns("*-shm"))
            )

    lock = threading.Lock()
    victim.build(live, reach, nested=nested).run("Go", "s")
    assert len(copies) > 8
    assert {finish(victim.build(copy, nested=nested), copy) for copy in copies[1:]} == {"abc"}


def test_two_processes_that_approve_repeat_no_write(tmp_path):
    agent = victim.build(tmp_path, approval=True)
    approval = agent.run("Go", "s").approvals[0].id
    workers = [start(tmp_path, f"approve {approval}") for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert finish(agent, tmp_path) == "abc"
