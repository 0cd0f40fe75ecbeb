"""Many workers, long sessions, expiry and the stored format."""

import asyncio
import dataclasses
import json
from pathlib import Path

import pytest

from argi_actions import Conflict, NotFound, Planner, PlanStatus
from argi_actions.conversation import ConversationManager
from argi_actions.errors import FormatError, StoreError
from argi_actions.execution import RunStatus
from argi_actions.storage import MemoryStore, Record, open_store
from benchmarks.conversation_load import load
from tests.conversation.apps import ANN, SMALL_TALK, Chat, Desk, Drafting, args_of, asked, new, revise, step

PEARS = new(step("add_item", product="pears"))


def manager_with(draft, store=None, desk=None):
    return ConversationManager(Planner(Drafting(draft), [desk or Desk()]), store)


class HookedStore(MemoryStore):
    """Calls each of `hooks` in turn, before a session is written."""

    def __init__(self):
        super().__init__()
        self.hooks = []

    def put(self, record):
        if record.kind == "session" and self.hooks and (hook := self.hooks.pop(0)):
            hook()
        return super().put(record)


def outage():
    raise StoreError("down")


def lost_race():
    raise Conflict("changed")


async def test_two_turns_at_once_both_land(store_url):
    both_planning = asyncio.Barrier(2)
    documents = {"book": new(step("book", day="2031-05-04")), "in Lyon": revise(step("book", city="Lyon"))}
    documents["for 4"] = revise(step("book", guests=4))
    waits = {"in Lyon", "for 4"}

    async def draft(request):
        if request.text in waits:
            waits.remove(request.text)
            await both_planning.wait()
        return documents[request.text]

    with open_store(store_url) as store:
        one, other = manager_with(draft, store), manager_with(draft, store)
        await one.aconverse("book", "s")
        await asyncio.gather(one.aconverse("in Lyon", "s"), other.aconverse("for 4", "s"))
        state = await one.astate("s")
    assert (state.plan.status, state.turns, len(state.transcript)) == (PlanStatus.READY, 3, 6)


async def test_a_turn_in_flight_holds_up_nobody_and_leaves_no_trace_if_cancelled():
    planning = asyncio.Event()

    async def draft(request):
        if request.text == "slow":
            planning.set()
            await asyncio.Event().wait()
        return PEARS

    manager = manager_with(draft)
    await manager.aconverse("add pears", "s")
    slow = asyncio.create_task(manager.aconverse("slow", "s"))
    await planning.wait()
    assert asked(await manager.aconverse("add pears", "other")) == ["quantity"]
    slow.cancel()
    await asyncio.gather(slow, return_exceptions=True)
    assert (await manager.aconverse("6", "s")).plan.status is PlanStatus.READY
    assert "slow" not in repr(await manager.astate("s"))


@pytest.mark.parametrize(("fault", "error"), [(lost_race, Conflict), (outage, StoreError)])
def test_a_turn_that_cannot_be_saved_has_no_effect(fault, error):
    store = HookedStore()
    manager = manager_with(
        lambda request: {"revises": True, "steps": [step("pay", amount=request.text)]}, store
    )
    run = manager.execute("s", manager.converse("40", "s").plan.id)
    before = manager.state("s")
    store.hooks = [fault] * 10
    with pytest.raises(error):
        manager.converse("400", "s")
    assert manager.state("s") == before
    assert manager.executor.get(run.run_id).status is RunStatus.AWAITING_APPROVAL


def test_a_turn_that_dies_after_cancelling_the_run_can_be_sent_again():
    store = HookedStore()
    chat = Chat(store)
    run = chat.run(
        chat.say("2 pears, pay", new(step("add_item", product="pears", quantity=2), step("pay", amount=40)))
    )
    store.hooks = [None, outage]
    with pytest.raises(StoreError):
        chat.say("make it 400", revise(step("pay", amount=400)))
    assert chat.executor.get(run.run_id).status is RunStatus.CANCELLED
    turn = chat.say("make it 400", revise(step("pay", amount=400)))
    assert (turn.superseded, args_of(turn)) == (run.run_id, [{"amount": 400, "line": None}])


def test_a_result_is_not_lost_if_the_session_cannot_note_it():
    store = HookedStore()
    chat = Chat(store)
    turn = chat.say("balance?", new(step("balance")))
    store.hooks = [None, outage]
    assert chat.run(turn).steps[0].value == 120
    assert (chat.state.run_ids, chat.state.plan) == ([turn.plan.id], None)


async def test_many_clicks_at_once_run_a_plan_once(store_url):
    desk = Desk()
    with open_store(store_url) as store:
        manager = manager_with(lambda _: new(step("add_item", product="pears", quantity=2)), store, desk)
        turn = await manager.aconverse("2 pears", "s")
        runs = await asyncio.gather(*(manager.aexecute("s", turn.plan.id) for _ in range(6)))
        state = await manager.astate("s")
    assert {run.status for run in runs} <= {RunStatus.SUCCEEDED, RunStatus.RUNNING}
    assert (len(desk.done), state.run_ids, state.plan) == (1, [turn.plan.id], None)


@pytest.mark.parametrize("meanwhile", ["converse", "cancel", "delete"])
async def test_a_call_that_arrives_while_a_run_is_starting(meanwhile):
    manager = manager_with(lambda request: {"revises": True, "steps": [step("pay", amount=request.text)]})
    turn = await manager.aconverse("40", "s")
    execute, answers = manager.executor.aexecute, []

    async def start_late(*args, **options):
        answers.append(
            await getattr(manager, f"a{meanwhile}")(*(["400"] if meanwhile == "converse" else []), "s")
        )
        return await execute(*args, **options)

    manager.executor.aexecute = start_late
    run = await manager.aexecute("s", turn.plan.id)
    if meanwhile == "converse":
        assert (answers[0].plan.errors[0].code, run.status) == ("too_late", RunStatus.AWAITING_APPROVAL)
    else:
        assert run.status is RunStatus.CANCELLED


def test_four_processes_lose_no_turn_and_leak_no_value(postgres_url):
    tally = load(postgres_url, sessions=25)
    assert (tally["lost"], tally["leaks"]) == (0, 0) and tally["drafts"] >= 100


def test_a_repeated_turn_id_gives_the_recorded_turn(store_url):
    with open_store(store_url) as store:
        chat = Chat(store)
        first = chat.say("add pears", PEARS, turn_id="t1")
        chatter = chat.say("hi", SMALL_TALK, turn_id="t2")
        form = chat.manager.answer("s", {"quantity": 2}, turn_id="t3")
        again = Chat(store)
        assert [again.say("add pears", turn_id="t1"), again.say("hi", turn_id="t2")] == [first, chatter]
        assert again.manager.answer("s", {"quantity": 2}, turn_id="t3") == form
        assert (chat.state.turns, chat.state.plan) == (3, form.plan)


def test_a_turn_id_too_old_to_give_again_is_not_taken_twice():
    chat = Chat()
    for number in range(30):
        chat.say("hi", SMALL_TALK, turn_id=str(number))
    with pytest.raises(Conflict, match="taken already"):
        chat.say("hi", turn_id="0")


def test_a_long_session_stays_the_same_size_and_keeps_its_values():
    chat, sizes = Chat(), []
    chat.say("add pears", PEARS)
    for number in range(100, 250):
        turn = chat.say(f"hello {number}", SMALL_TALK, turn_id=str(number))
        record = chat.manager.store.get("session", "s")
        sizes.append((len(chat.prompt), len(record.data["transcript"]), len(record.parts)))
    assert sizes[60] == sizes[-1] and asked(turn) == ["quantity"]
    assert args_of(chat.say("6")) == [{"product": "pears", "quantity": 6}]


def test_huge_messages_and_many_runs_do_not_grow_a_session_without_bound():
    chat = Chat()
    for _ in range(30):
        chat.run(chat.say("word " * 4_000, new(step("orders", count=100))))
    assert len(json.dumps(chat.manager.store.get("session", "s").data)) < 160_000
    assert len(chat.prompt) < 50_000 and len(chat.state.run_ids) == 20


def test_answering_an_expired_plan_says_so(move_clock):
    chat = Chat(ttl=60)
    for session in ("text", "form"):
        chat.say("add pears", PEARS, session=session)
    ready = chat.say("balance?", new(step("balance")))
    move_clock(3_600)
    assert "expired" in chat.say("6", SMALL_TALK, session="text").reply
    assert "pears" not in chat.prompt
    assert "expired" in chat.manager.answer("form", {"quantity": 6}).reply
    assert "expired" in chat.run(ready).error
    assert chat.say("hi", SMALL_TALK, session="text").reply == "Hello!"


def test_prune_removes_only_expired_sessions(move_clock):
    chat = Chat(ttl=60)
    chat.say("hi", SMALL_TALK, session="old")
    move_clock(3_600)
    chat.say("hi", SMALL_TALK)
    assert (chat.manager.prune(), chat.state.turns) == (1, 1)
    with pytest.raises(NotFound):
        chat.manager.state("old")


def test_a_session_becomes_its_first_owners():
    chat = Chat()
    chat.say("add pears", PEARS)
    assert chat.manager.converse("6", "s", context=ANN).plan.status is PlanStatus.READY
    with pytest.raises(NotFound):
        chat.manager.state("s")


def test_the_callers_context_is_not_stored():
    chat = Chat(context={"token": "s3cret-value"})
    chat.run(chat.say("balance?", new(step("balance"))))
    assert "s3cret" not in repr(chat.manager.store.get("session", "s"))


def test_format_1_is_read():
    chat = Chat(ttl=None, working=["search"])
    chat.manager.store.put(Record(**json.loads((Path(__file__).parent / "session_v1.json").read_text())))
    assert chat.say("add pears", turn_id="t1").reply.endswith("How many?")
    assert chat.state.working["search"].city == "Lyon"
    assert args_of(chat.say("6")) == [{"product": "pears", "quantity": 6}]


@pytest.mark.parametrize(
    "change", [{"format": 99}, {"format": None}, {"parked": 3}, {"transcript": None}, {"turns": "2"}]
)
def test_a_newer_or_damaged_session_is_left_alone_but_can_be_deleted(change):
    chat = Chat()
    chat.say("add pears", PEARS)
    store = chat.manager.store
    record = store.get("session", "s")
    version = store.put(dataclasses.replace(record, data=record.data | change))
    with pytest.raises(FormatError, match="session 's'"):
        chat.say("6")
    assert store.get("session", "s").version == version
    assert chat.manager.delete("s")
