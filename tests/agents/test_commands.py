"""Each command twice, late, after a cancel, and as someone who may not give it."""

import dataclasses

import pytest
from pydantic import SecretStr

from argi_actions import ActionContext, InDoubt, NotFound, PlanExecutor, Planner, UsageError, action
from argi_actions.agents import Agent, Member, Team
from argi_actions.chat import RateLimited
from argi_actions.errors import FormatError
from argi_actions.storage import MemoryStore
from tests.agents.support import Shop, call, calls, model
from tests.services import eventually

ANN, BOB = ActionContext(owner="ann"), ActionContext(owner="bob")
REFUND = call("refund", amount=40)
NOTES = calls(("note", {"text": "a"}), ("note", {"text": "b"}))


@pytest.fixture
def shop():
    return Shop()


def desk_and_clerk(clerk_replies, actions, **executor_options):
    clerk = Agent(model(*clerk_replies), actions, name="clerk", description="Handles money.")
    executor = PlanExecutor([clerk.as_tool()], **executor_options)
    return Agent(model(call("clerk", task="Refund 40"), "Done."), executor=executor), clerk


def team_of(agent):
    return Team.sequential([Member(agent, writes="answer")])


def test_the_first_owner_to_speak_claims_a_session():
    agent = Agent(model("Hello.", "Noted."))
    agent.run("Hi", "s", turn_id="1")
    with pytest.raises(NotFound):
        agent.get("s", context=ANN)
    replayed = agent.run("Hi", "s", turn_id="1", context=BOB)
    assert (replayed.status, replayed.messages) == ("REFUSED", ())
    agent.run("I live in Lyon", "s", context=ANN)
    assert agent.get("s", context=ANN).output == agent.get("s").output == "Noted."
    for other in (BOB, None):
        with pytest.raises(NotFound):
            agent.run("Where do I live?", "s", context=other)


def test_a_user_cannot_reach_the_app_s_own_session_or_team_run(shop):
    agent = Agent(model(REFUND, REFUND), shop)
    team = team_of(agent)
    for target, paused in ((agent, agent.run("Go", "s")), (team, team.run(run_id="s"))):
        for command in (target.get, target.resume, target.cancel):
            with pytest.raises(NotFound):
                command("s", context=BOB)
        for decide in (target.approve, target.reject):
            with pytest.raises(NotFound):
                decide("s", paused.approvals[0].id, by="bob", context=BOB)
    refused = agent.run("Show me", "s", context=BOB)
    assert (refused.status, refused.approvals, agent.unfinished(context=BOB)) == ("REFUSED", (), [])
    assert (agent.get("s").status, shop.done) == ("AWAITING_APPROVAL", [])


def test_a_first_message_that_is_sent_twice_makes_one_session_for_each_owner(shop):
    agent = Agent(model(*[call("note", text="a"), "Done."] * 2), shop)
    first, again, other = (agent.run("Go", turn_id="1", context=who) for who in (ANN, ANN, BOB))
    assert first.session_id == again.session_id != other.session_id
    assert shop.done == ["note a"] * 2


def test_a_turn_id_takes_no_other_text_and_is_remembered_for_long():
    agent = Agent(model(*["Hello."] * 30))
    for number in range(30):
        agent.run("Hi", "s", turn_id=str(number))
    assert agent.run("Bye", "s", turn_id="29").status == agent.run("Hi", "s", turn_id="0").status == "REFUSED"


def test_a_cancel_ends_a_request_whose_model_failed(shop):
    agent = Agent(model(RateLimited, RateLimited, NOTES), shop)
    team = team_of(agent)
    agent.run("Go", "s")
    member = team.run(run_id="t").turns[0].id
    assert agent.cancel("s").status == team.cancel("t").status == "CANCELLED"
    assert {agent.resume("s").status, team.resume("t").status, agent.resume(member).status} == {"CANCELLED"}
    assert shop.done == []


def test_a_cancel_drops_the_plan_that_waits_for_an_answer(shop):
    client = model({"steps": [{"action": "note", "args": {}}]}, {"message": "Hello."})
    agent = Agent(Planner(client, shop))
    assert agent.run("Write a note", "s").status == "NEEDS_INPUT"
    assert agent.cancel("s").status == "CANCELLED"
    assert agent.store.get("agent:agent", "s").data["open_plan"] is None


async def test_a_cancel_just_before_a_batch_starts_stops_it(shop):
    class CancelledFirst(PlanExecutor):
        async def aexecute(self, plan, **options):
            assert (await agent.acancel("s")).status == "CANCELLED"
            return await super().aexecute(plan, **options)

    agent = Agent(model(NOTES), executor=CancelledFirst(shop))
    assert ((await agent.arun("Go", "s")).status, shop.done) == ("CANCELLED", [])


async def test_a_cancel_just_before_an_agent_s_turn_in_a_team_stops_it(shop):
    class CancelledFirst(Agent):
        async def arun(self, *args, **options):
            await team.acancel("t")
            return await super().arun(*args, **options)

    team = team_of(CancelledFirst(model(NOTES, "Done."), shop))
    assert ((await team.arun(run_id="t")).status, shop.done) == ("CANCELLED", [])


def test_the_executor_says_who_may_cancel(shop):
    executor = PlanExecutor(shop, can_manage=lambda run, command, by: by == "boss")
    agent = Agent(model(REFUND, REFUND), executor=executor)
    team = team_of(agent)
    agent.run("Go", "s", context=ANN)
    team.run(run_id="s", context=ANN)
    assert not agent.delete("s", context=ANN)
    for target in (agent, team):
        assert target.cancel("s", context=ANN).status == target.cancel("s", by="eve").status == "REFUSED"
        assert target.get("s").status == "AWAITING_APPROVAL"
        assert target.cancel("s", by="boss").status == "CANCELLED"


def test_an_owner_who_may_not_resume_does_not_hold_up_an_approval(shop):
    clerk = Agent(model(*[REFUND, "Refunded."] * 2), shop, name="clerk", description="Handles money.")
    executor = PlanExecutor([clerk.as_tool()], can_manage=lambda run, command, by: by == "boss")
    agent = Agent(model(*[call("clerk", task="Refund 40"), "Done."] * 2), executor=executor)
    team = team_of(agent)
    for target, start, end in (
        (agent, lambda: agent.run("Go", "s", turn_id="1", context=ANN), "COMPLETED"),
        (team, lambda: team.run(run_id="s", context=ANN), "SUCCEEDED"),
    ):
        approval = start().approvals[0].id
        assert target.resume("s", context=ANN).status == start().status == "REFUSED"
        assert target.approve("s", approval, by="boss").status == end


def test_an_edit_passes_the_planner_s_validators(shop):
    def small(plan):
        return "At most 50." if plan.steps[0].args["amount"] > 50 else None

    client = model({"steps": [{"action": "refund", "args": {"amount": 40}}]})
    agent = Agent(Planner(client, shop, validators=[small]))
    refused = agent.approve("s", agent.run("Refund 40", "s").approvals[0].id, by="ann", args={"amount": 99})
    assert (refused.status, shop.done) == ("REFUSED", []) and "At most 50." in refused.error


def test_a_cancelled_team_still_shows_its_agent_s_write_in_doubt():
    @action
    def pay() -> None:
        raise InDoubt("The bank did not answer.")

    agent = Agent(model(call("pay")), [pay])
    team = team_of(agent)
    assert team.run(run_id="t").status == team.cancel("t").status == "IN_DOUBT"
    agent.executor.resolve(agent.executor.runs()[0].run_id, "s1", outcome="succeeded", by="ops")
    assert team.resume("t").status == "CANCELLED"


def test_a_sub_agent_s_pause_is_no_doubt_and_ends_with_its_parent_s_run(shop):
    desk, clerk = desk_and_clerk([REFUND], shop)
    paused = desk.run("Go", "s")
    assert [run.status for run in desk.executor.runs()] == ["WAITING"]
    assert desk.executor.cancel(paused.run_ids[0]).status == "CANCELLED"
    assert desk.approve("s", paused.approvals[0].id, by="ann").status == "CANCELLED"
    assert (clerk.unfinished(), [run.status for run in clerk.executor.runs()]) == ([], ["CANCELLED"])
    assert shop.done == []


def test_a_cancel_from_a_process_without_the_sub_agent_still_holds(shop):
    desk, clerk = desk_and_clerk([REFUND], shop)
    paused = desk.run("Go", "s")
    PlanExecutor([], store=desk.store).cancel(paused.run_ids[0])
    assert desk.approve("s", paused.approvals[0].id, by="ann").status == "REFUSED"
    assert (desk.resume("s").status, clerk.unfinished(), shop.done) == ("CANCELLED", [], [])


def test_a_parent_s_limit_holds_for_an_edit_of_its_sub_agent_s_call(shop):
    desk, _ = desk_and_clerk([REFUND, "Done."], shop, can_approve=lambda asked, by: asked.args["amount"] < 50)
    approval = desk.run("Go", "s").approvals[0].id
    assert desk.approve("s", approval, by="ann", args={"amount": 4_000}).status == "REFUSED"
    assert desk.approve("s", approval, by="ann", args={"amount": 45}).status == "COMPLETED"
    assert shop.done == ["refund 45"]


def test_a_sub_agent_whose_session_is_gone_is_not_started_again(shop):
    turn = calls(("note", {"text": "a"}), ("refund", {"amount": 40}))
    desk, clerk = desk_and_clerk([turn, turn], shop)
    desk.run("Go", "s")
    clerk.delete(clerk.unfinished()[0].session_id)
    assert (desk.resume("s").status, shop.done) == ("IN_DOUBT", ["note a"])


def test_a_sub_agent_that_may_not_go_on_refuses_its_parent_s_resume(shop):
    allowed = {"refund"}
    clerk = Agent(model(REFUND), shop, name="clerk", policy=lambda tool, args, context: tool.name in allowed)
    desk = Agent(model(call("clerk", task="Refund 40")), [clerk.as_tool(description="Handles money.")])
    desk.run("Go", "s")
    allowed.clear()
    refused = desk.resume("s")
    assert refused.status == "REFUSED" and "no longer one of its tools" in refused.error


def test_an_agent_as_a_tool_pauses_a_team_and_is_cancelled_with_it(shop):
    clerk = Agent(model(REFUND), shop, name="clerk", description="Handles money.")
    team = Team.sequential([clerk.as_tool()])
    assert team.run({"task": "Refund 40"}, run_id="t").status == "AWAITING_APPROVAL"
    assert (team.cancel("t").status, clerk.unfinished()) == ("CANCELLED", [])


@pytest.mark.parametrize("kind", ["agent", "team"])
def test_a_run_that_finished_unseen_and_was_pruned_is_not_made_again(shop, kind):
    class DiesAfterwards(PlanExecutor):
        async def aexecute(self, plan, **options):
            await super().aexecute(plan, **options)
            raise OSError

    executor = DiesAfterwards([shop.note])
    if kind == "agent":
        target = Agent(model(call("note", text="a")), executor=executor)
        start = {"text": "Go", "session_id": "s"}
    else:
        target = Team.sequential([shop.note], executor=executor)
        start = {"inputs": {"text": "a"}, "run_id": "s"}
    with pytest.raises(OSError):
        target.run(**start)
    eventually(lambda: executor.store.prune("run", older_than=0.001))
    assert (target.resume("s").status, target.cancel("s").status) == ("REFUSED", "CANCELLED")
    assert shop.done == ["note a"]


def test_an_unreadable_session_or_run_leaves_the_listing_working(shop):
    agent = Agent(model(REFUND, REFUND, REFUND), shop, store=(store := MemoryStore()))
    run_ids = [agent.run("Go", key).run_ids[0] for key in "abc"]
    for record in (store.get("agent:agent", "a"), store.get("run", run_ids[1])):
        store.put(dataclasses.replace(record, data={**record.data, "format": 99}))
    listed = {each.session_id: (len(each.approvals), bool(each.error)) for each in agent.unfinished()}
    assert listed == {"b": (0, True), "c": (1, False)}


@pytest.mark.parametrize("damage", [{"said": "Hi"}, {"batches": None}, {"messages": [{"role": "robot"}]}])
def test_a_stored_value_of_the_wrong_type_is_named_as_damage(damage):
    agent = Agent(model("Hello."))
    agent.run("Hi \ud800", "s")
    assert agent.get("s").messages[0].content == "Hi \ud800"
    record = agent.store.get("agent:agent", "s")
    agent.store.put(dataclasses.replace(record, data={**record.data, **damage}))
    with pytest.raises(FormatError, match="damaged"):
        agent.get("s")


def test_an_expired_call_cannot_be_revived_once_its_agent_went_on_or_its_team_was_cancelled(shop):
    executor = PlanExecutor([shop.refund], approval_ttl=1e-9)
    assert Agent(model(REFUND, "It expired."), executor=executor).run("Go").status == "COMPLETED"
    team = Team.sequential([shop.refund], executor=executor)
    assert team.run({"amount": 40}, run_id="t").status == "EXPIRED"
    team.cancel("t")
    revivable = [run.run_id for run in executor.runs()]
    asked = []
    later = PlanExecutor([shop.refund], store=executor.store, on_event=lambda event: asked.append(event.kind))
    for run_id in revivable:
        later.reapprove(run_id)
    assert len(revivable) == 2 and "approval_requested" not in asked


@pytest.mark.parametrize("value", [SecretStr("key"), float("nan")])
def test_a_team_refuses_an_input_that_would_not_arrive_as_it_is(shop, value):
    with pytest.raises(UsageError, match="would not come back"):
        Team.sequential([shop.note]).run({"text": value})


def test_a_member_s_none_does_not_become_the_next_member_s_default():
    paid = []

    @action(read_only=True, context_key="amount")
    def owed() -> int | None:
        return None

    @action
    def pay(amount: int = 500) -> None:
        paid.append(amount)

    assert (Team.sequential([owed, pay]).run().status, paid) == ("FAILED", [])
