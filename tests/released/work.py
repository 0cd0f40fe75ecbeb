"""Half-done work. The release ran each `leave`, and today's code runs each `finish` on what that stored."""

import time
from decimal import Decimal

from argi_actions import ActionContext, PlanExecutor, Planner
from argi_actions.agents import Agent, Member, Team
from argi_actions.conversation import ConversationManager, StoreMemory
from argi_actions.testing import ScriptedClient
from tests.released.shop import FIND, REFUND, RESERVE, SHIP, TAG, Shop, bind, calling, step, steps

ANN = ActionContext(owner="ann")
CENTURY = 100 * 365 * 86_400


def approve(executor, run, **options):
    return executor.approve(run.run_id, run.approvals[0].id, by="bob", **options)


class Work:
    """`effects` are the writes that finishing it must make, and no others. Its class's name is its id."""

    fatal, faulty, effects = None, (), []

    def __init__(self, store, *, leaving=False):
        self.id, self.store = type(self).__name__, store
        self.shop = Shop(self.fatal, self.faulty) if leaving else Shop()


class Run(Work):
    """`stop` takes the new run to the status `left`. `go_on` takes it from there to `ends`."""

    plan, options, left, ends = (RESERVE, REFUND, TAG), {}, "AWAITING_APPROVAL", "SUCCEEDED"

    def executor(self, **options):
        return PlanExecutor([self.shop], store=self.store, lease=1, **options)

    def leave(self):
        executor = self.executor(**self.options)
        self.stop(executor, executor.execute(bind(self.shop, *self.plan), run_id=self.id, context=ANN))

    def stop(self, executor, run):
        pass

    def finish(self):
        executor = self.executor()
        run = executor.get(self.id, context=ANN)
        assert run.status == self.left
        assert executor.execute(bind(self.shop, *self.plan), run_id=self.id, context=ANN).status == self.left
        assert self.shop.effects == []
        assert self.go_on(executor, run).status == self.ends

    def go_on(self, executor, run):
        while run.approvals:
            run = approve(executor, run)
        return run


class RunAwaitingApproval(Run):
    effects = ["refund 19.90", "tag vip"]


class RunAskedUpfront(Run):
    options, effects = (
        {"ask_upfront": True, "approval_ttl": CENTURY},
        ["reserve A1", "refund 19.90", "tag vip"],
    )


class RunHalfwayThroughItems(Run):
    orders = {"from_step": "s1"}
    plan = (
        FIND,
        {**step("refund", amount={"from_item": "total"}), "for_each": orders},
        {
            **step("tag", label={"join": ["order ", {**orders, "path": "0.id"}]}),
            "when": {"value": orders, "is": "not_empty"},
        },
        {**SHIP, "when": {"value": orders, "is": "empty"}},
        step("count"),
    )
    effects = ["refund 9.10", "tag order 7", "count 16.20"]

    def stop(self, executor, run):
        approve(executor, run)


class RunQueued(Run):
    left, effects = "QUEUED", ["refund 19.90", "tag vip"]

    def stop(self, executor, run):
        approve(executor, run, resume=False)

    def go_on(self, executor, run):
        return executor.resume(self.id)


class RunEditedByItsApprover(Run):
    effects = ["refund 5.50", "tag vip"]

    def stop(self, executor, run):
        approve(executor, run, args={"amount": "5.50"})


class RunKilledInAnIdempotentWrite(Run):
    plan, fatal, left, effects = (RESERVE, TAG, SHIP), "tag", "STALLED", ["tag vip", "ship Köln 0"]

    def go_on(self, executor, run):
        return executor.resume(self.id)


class RunKilledInAWrite(Run):
    plan, fatal, left, effects = (RESERVE, SHIP, TAG), "ship", "STALLED", ["tag vip"]

    def go_on(self, executor, run):
        assert executor.resume(self.id).status == "IN_DOUBT"
        return executor.resolve(self.id, "s2", outcome="succeeded", value="parcel-1", by="bob")


class RunInDoubt(Run):
    plan, faulty, left, effects = (RESERVE, SHIP, TAG), ["ship"], "IN_DOUBT", ["ship Köln 0", "tag vip"]

    def go_on(self, executor, run):
        return executor.resolve(self.id, "s2", outcome="retry", by="bob")


class RunExpired(Run):
    options, left, effects = {"approval_ttl": 2}, "EXPIRED", ["refund 19.90", "tag vip"]

    def stop(self, executor, run):
        time.sleep(2.5)

    def go_on(self, executor, run):
        return approve(executor, executor.reapprove(self.id))


class Ended(Run):
    ends, effects = "UNDONE", ["release ticket-A1"]

    def go_on(self, executor, run):
        return executor.undo(self.id, by="bob")


class RunSucceeded(Ended):
    plan, left, effects = (FIND, RESERVE, REFUND), "SUCCEEDED", ["recharge", "release ticket-A1"]

    def stop(self, executor, run):
        approve(executor, run)

    def go_on(self, executor, run):
        assert run.steps[0].value[1].total == Decimal("9.10")
        return super().go_on(executor, run)


class RunFailed(Ended):
    plan, faulty, left = (RESERVE, TAG), ["tag"], "FAILED"


class RunRejected(Ended):
    left = "REJECTED"

    def stop(self, executor, run):
        executor.reject(self.id, run.approvals[0].id, by="bob", reason="Too much.")


class RunCancelled(Ended):
    left = "CANCELLED"

    def stop(self, executor, run):
        executor.cancel(self.id, by="ann")


class RunHalfUndone(Ended):
    plan, faulty, left = (RESERVE, REFUND), ["release"], "FAILED"

    def stop(self, executor, run):
        approve(executor, run)
        executor.undo(self.id, by="bob")


class RunUndone(Ended):
    plan, left, effects = (RESERVE,), "UNDONE", []

    def stop(self, executor, run):
        executor.undo(self.id, by="bob")


class Session(Work):
    def manager(self, *replies):
        self.model = ScriptedClient(replies)
        planner, memory = Planner(self.model, [self.shop]), StoreMemory(self.store)
        return ConversationManager(planner, self.store, memory=memory, working=["orders"], ttl=None)

    def say(self, manager, text, **options):
        return manager.converse(text, self.id, context=ANN, **options)

    def run(self, manager, turn):
        return manager.execute(self.id, turn.plan.id, context=ANN)


class SessionWithAQuestion(Session):
    effects = ["reserve B2", "tag vip"]

    def leave(self):
        self.say(self.manager(steps(step("reserve"), TAG)), "a seat, and mark me vip", turn_id="t1")

    def finish(self):
        manager = self.manager()
        asked = self.say(manager, "a seat, and mark me vip", turn_id="t1")
        assert (asked.plan.status, asked.reply) == ("PENDING", "Which seat?")
        turn = manager.answer(self.id, {"seat": "B2"}, plan_id=asked.plan.id, context=ANN)
        assert self.run(manager, turn).status == "SUCCEEDED"


class SessionWithAParkedPlan(Session):
    effects = ["tag vip", "reserve C3"]

    def leave(self):
        manager = self.manager(steps(step("reserve")), steps(TAG, revises=False))
        self.say(manager, "a seat")
        self.say(manager, "first mark me vip")

    def finish(self):
        manager = self.manager(steps(step("reserve", seat="C3"), revises=True))
        state = manager.state(self.id, context=ANN)
        assert [plan.status for plan in (state.plan, *state.parked)] == ["READY", "PENDING"]
        assert self.run(manager, state).status == "SUCCEEDED"
        assert self.run(manager, self.say(manager, "the seat is C3")).status == "SUCCEEDED"


class SessionAwaitingApproval(Session):
    effects = ["refund 19.90"]

    def leave(self):
        manager = self.manager(steps(RESERVE, REFUND))
        self.run(manager, self.say(manager, "seat A1, and 19.90 back"))

    def finish(self):
        manager = self.manager()
        (run_id,) = manager.state(self.id, context=ANN).run_ids
        approve(manager.executor, manager.executor.get(run_id))
        assert manager.execute(self.id, run_id, context=ANN).status == "SUCCEEDED"


class SessionWithResults(Session):
    effects = ["count 16.20", "tag 2026-01-09"]

    def leave(self):
        manager = self.manager(steps(FIND))
        self.run(manager, self.say(manager, "orders of Ann"))

    def finish(self):
        shown = {"from_result": "r1.s1", "path": "1.placed"}
        manager = self.manager(steps(step("count"), step("tag", label=shown)))
        assert manager.state(self.id, context=ANN).transcript[0].text == "orders of Ann"
        assert self.run(manager, self.say(manager, "add up, and tag the second")).status == "SUCCEEDED"


class Memory(Session):
    def leave(self):
        self.say(self.manager(steps(message="Noted.")), "I always want a window table")

    def finish(self):
        self.manager(steps(message="Yes.")).converse("which table?", "another session", context=ANN)
        assert any("I always want a window table" in m.content for m in self.model.requests[0].messages)


class AgentAwaitingApproval(Work):
    effects = ["refund 19.90"]

    def agent(self, *replies):
        return Agent(ScriptedClient(replies), [self.shop], name="clerk", store=self.store)

    def leave(self):
        replies = calling("reserve", '{"seat": "A1"}'), calling("refund", '{"amount": "19.90"}')
        self.agent(*replies).run("seat A1, and 19.90 back", self.id, context=ANN)

    def finish(self):
        agent = self.agent("Done.")
        (waiting,) = [each for each in agent.unfinished() if each.session_id == self.id]
        assert waiting.status == "AWAITING_APPROVAL"
        done = agent.approve(self.id, waiting.approvals[0].id, by="bob", context=ANN)
        assert (done.status, done.output) == ("COMPLETED", "Done.")


class AgentInDoubt(AgentAwaitingApproval):
    faulty, effects = ["ship"], []

    def leave(self):
        self.agent(calling("ship", '{"to": {"city": "Köln"}}')).run("ship it", self.id, context=ANN)

    def finish(self):
        agent = self.agent("Sent.")
        waiting = agent.get(self.id, context=ANN)
        assert waiting.status == "IN_DOUBT"
        agent.executor.resolve(waiting.run.run_id, waiting.run.steps[0].id, outcome="succeeded", by="bob")
        assert agent.resume(self.id, context=ANN).output == "Sent."


class AgentWithAWaitingChild(AgentAwaitingApproval):
    def desk(self, own, childs):
        return Agent(
            ScriptedClient([own]),
            [self.agent(childs).as_tool("clerk", "Pays.")],
            name="desk",
            store=self.store,
        )

    def leave(self):
        replies = calling("clerk", '{"task": "Pay 19.90 back"}'), calling("refund", '{"amount": "19.90"}')
        self.desk(*replies).run("19.90 back", self.id, context=ANN)

    def finish(self):
        desk = self.desk("All done.", "Paid.")
        (approval,) = desk.get(self.id, context=ANN).approvals
        assert desk.approve(self.id, approval.id, by="bob", context=ANN).output == "All done."


class AgentThatPlans(AgentAwaitingApproval):
    def agent(self, *replies):
        return Agent(Planner(ScriptedClient(replies), [self.shop]), name="rounds", store=self.store)

    def leave(self):
        self.agent(steps(RESERVE, REFUND)).run("seat A1, and 19.90 back", self.id, context=ANN)

    def finish(self):
        agent = self.agent({"message": "Done."})
        (approval,) = agent.get(self.id, context=ANN).approvals
        assert agent.approve(self.id, approval.id, by="bob", context=ANN).output == "Done."


class TeamAwaitingApproval(Work):
    effects = ["confirm ticket-A1"]

    def team(self, *replies):
        return Team.goal([self.shop.confirm, self.shop.reserve], "receipt", store=self.store)

    def leave(self):
        team = self.team(calling("confirm", '{"ticket": "ticket-A1"}'))
        team.run({"seat": "A1"}, run_id=self.id, context=ANN)

    def finish(self):
        team = self.team("confirmed ticket-A1")
        (approval,) = team.get(self.id, context=ANN).approvals
        done = team.approve(self.id, approval.id, by="bob", context=ANN)
        assert (done.status, done.state["receipt"]) == ("SUCCEEDED", "confirmed ticket-A1")


class TeamWithAWaitingAgent(TeamAwaitingApproval):
    def team(self, *replies):
        agent = Agent(ScriptedClient(replies), [self.shop.confirm], name="booker", store=self.store)
        member = Member(agent, reads=["ticket"], writes="receipt", task="Confirm it.")
        return Team.sequential([self.shop.reserve, member], store=self.store)


def _kinds(parent):
    return [kind for child in parent.__subclasses__() for kind in (child, *_kinds(child))]


WORK = {kind.__name__: kind for kind in _kinds(Work) if kind not in (Run, Ended, Session)}
ON_TEMPORAL = [RunAwaitingApproval, RunHalfwayThroughItems, RunInDoubt, RunSucceeded, RunFailed]
