"""Stories of a conversation: tasks are asked for, revised, run, given up and left behind."""

from argi_actions import Planner
from argi_actions.conversation import ConversationManager
from argi_actions.errors import StoreError
from argi_actions.testing import ScriptedClient
from tests.promises.stage import Request, accepted
from tests.promises.story import UNFINISHED, Story
from tests.promises.world import actions

SESSION_TTL = 100_000


class SessionStory(Story):
    """A task is some writes. The user gives, answers and corrects the amount of its last one."""

    def start_process(self):
        super().start_process()
        self.model = ScriptedClient([])
        planner = Planner(self.model, actions(self.world.version, self.world.gated))
        self.manager = ConversationManager(planner, self.world.store, executor=self.executor, ttl=SESSION_TTL)

    def begin(self):
        self.tasks, self.task_of_plan, self.state, self.turns = {}, {}, None, 0
        self.started = set()
        self.someone_asks()

    def task_of(self, run):
        return self.task_of_plan[run.run_id]

    def was_revised(self, run):
        return (
            run.run_id != [plan for plan, task in self.task_of_plan.items() if task == self.task_of(run)][-1]
        )

    def decider(self):
        # The first release's manager could not decide.
        return "manager" if self.dice.random() < 0.5 and hasattr(self.manager, "approve") else "executor"

    def look(self):
        self.state = self.ask(self.manager.astate(self.name, context=self.world.context(self.owner)))
        super().look()
        self.started.update(run_id for run_id, run in self.runs.items() if run)

    def call(self, command, *args, **options):
        return Request("manager", command, args, options, self.owner)

    def turn(self, task, amount, command, said, reply=None, **options):
        """A message or a form. Sent again, it must give the same plan."""
        self.turns += 1
        args = (said, self.name) if command == "converse" else (self.name, said)
        request, plan_ids = self.call(command, *args, turn_id=str(self.turns), **options), set()

        def script():
            self.model.replies = [reply] * 8

        def learn(turn):
            if not accepted(turn) or turn.plan.status == "ERROR":
                return
            if not plan_ids and turn.plan.id not in self.task_of_plan:
                self.task_of_plan[turn.plan.id], self.runs[turn.plan.id] = task, None
                for label, name in self.tasks[task]:
                    self.promises.planned(
                        task, label, name, amount if label == self.tasks[task][-1][0] else 9
                    )
            plan_ids.add(turn.plan.id)
            self.promises.expect(len(plan_ids) == 1, "A message that is sent again is one turn")

        request.before, request.after = script, learn
        return request

    def steps(self, task, amount):
        steps = [
            {"id": label, "action": name, "args": {"label": label, "amount": 9}}
            for label, name in self.tasks[task]
        ]
        steps[-1]["args"]["amount"] = amount or {"ask": "How much?"}
        return steps

    def new_task(self):
        task, dice = f"t{len(self.tasks)}", self.dice
        names = [
            dice.choice(["write", "write", "put", "pay"]),
            dice.choice(["pay", "pay", "charge", "write"]),
        ]
        self.tasks[task] = [(f"{task}_{number}", name) for number, name in enumerate(names)]
        if self.options["undo_on_failure"]:
            self.promises.undo_asked(task, by_operator=True)
        amount = dice.choice([10, 10, 10, None])
        reply = {"revises": False, "steps": self.steps(task, amount)}
        return self.turn(task, amount, "converse", f"do {task}: {' and '.join(names)}", reply)

    def changes(self, plan):
        """The model may write the whole plan again, or only what changes."""
        task, amount = self.task_of_plan[plan.id], 100 + self.turns
        steps = self.steps(task, amount)[self.dice.choice([0, 0, 1]) :]
        said = f"make it {amount} ({len(steps)} steps)"
        yield 8, self.turn(task, amount, "converse", said, {"revises": True, "steps": steps})
        values = {f"{steps[-1]['id']}.amount": amount}
        yield 8 if plan.pending_params else 2, self.turn(task, amount, "answer", values, plan_id=plan.id)
        yield 0.2, self.turn(task, None, "answer", {f"{steps[-1]['id']}.amount": "\ud83d"}, plan_id=plan.id)

    def giving_up(self, command):
        request, open_tasks = self.call(command, self.name), set()

        def note():
            plans = (self.state.plan, *self.state.parked) if self.state else ()
            open_tasks.clear()
            open_tasks.update(self.task_of_plan.get(plan.id) for plan in plans if plan)

        def stop(outcome):
            if accepted(outcome):
                self.promises.stopped |= dict.fromkeys(open_tasks, "cancel in a conversation")
            if command == "delete":
                self.forget_turns()

        request.before, request.after = note, stop
        return request

    def forget_turns(self):
        """To a session that starts afresh, an old message is a new one."""
        self.sent = [each for each in self.sent if "turn_id" not in each.options]

    def requests(self):
        plan = self.state and self.state.plan
        run = plan and self.runs.get(plan.id)
        found = [(weight / 2, request) for weight, request in super().requests()]
        found.append((1.5 if plan else 20, self.new_task()))
        pruned = [run_id for run_id in self.runs if run_id in self.started and not self.runs[run_id]]
        found += [(10, self.call("execute", self.name, run_id)) for run_id in pruned[-1:]]
        if (
            plan
            and plan.id in self.task_of_plan
            and (run.status in UNFINISHED if run else plan.id not in pruned)
        ):
            found += self.changes(plan)
            found.append((1 if run or plan.pending_params else 25, self.call("execute", self.name, plan.id)))
        if self.task_of_plan:
            old = self.dice.choice(list(self.task_of_plan))
            found.append((4, self.call("execute", self.name, old)))
            found.append((6 if run and run.status == "IN_DOUBT" else 1, self.giving_up("cancel")))
            found.append((0.3, self.giving_up("delete")))
            found.append((0.3, self.call("flush_memory", self.name)))
            found.append((0.5, respond := self.call("respond", self.name, old)))
            respond.before = lambda: setattr(self.model, "replies", ["It is done."] * 2)
        return found

    def requests_a_stranger_could_try(self):
        """A stranger's message starts a session of their own, so a look at this one takes its place."""
        if not self.state:
            return None
        tries = [
            (weight, self.call("state", self.name) if request.command == "converse" else request)
            for weight, request in self.requests()
        ]
        return [*tries, (3, self.call("state", self.name))]

    def may_race(self, one, other):
        """A message that overtakes a run's end is a new request, so messages race only with approvals."""
        if "turn_id" in one.options:
            return other is one or other.command == "approve"
        return "turn_id" not in other.options

    def send(self, request, *rivals):
        outcome = super().send(request, *rivals)
        if "turn_id" in request.options and isinstance(outcome, StoreError):
            outcome = super().send(request)  # As a client does whose message met an outage.
        if "turn_id" in request.options and not accepted(outcome):
            self.sent.remove(request)  # It was no turn, so later it would be a new message.
        return outcome

    def a_turn_id_is_used_for_other_words(self):
        if self.state and (turns := [each for each in self.sent if each.command == "converse"]):
            request = self.call("converse", "something else", self.name, **self.dice.choice(turns).options)
            self.model.replies = [{"message": "Hello.", "steps": []}]
            outcome = self.send(request)
            self.sent = [each for each in self.sent if each is not request]
            self.promises.expect(
                not accepted(outcome) or not self.model.replies, "No message is dropped silently"
            )

    def the_session_expires(self):
        self.time_passes(SESSION_TTL + 60)
        self.forget_turns()
        self.look()
        if self.dice.random() < 0.5:
            self.ask(self.manager.aprune())
            self.look()

    def moves(self):
        latest = next(reversed(self.runs.values()), None)
        return [
            *super().moves(),
            (10, self.someone_asks),
            (10 if latest and latest.status not in UNFINISHED else 1, self.old_runs_are_pruned),
            (0.25, self.a_turn_id_is_used_for_other_words),
            (0.3, self.the_session_expires),
        ]
