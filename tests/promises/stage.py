"""Sends people's requests to the library, and tells the model what the runs' records then show."""

import asyncio
from dataclasses import dataclass, field

from argi_actions import Conflict, NotFound, PlanExecutor, UsageError, Verdict
from argi_actions.errors import StoreError
from tests.promises.model import Consent
from tests.promises.world import GATED, actions

LEASE = 600


@dataclass(eq=False)
class Request:
    """A call that someone makes, and may make again. `before` and `after` tell the model what it means."""

    target: str
    command: str
    args: tuple
    options: dict = field(default_factory=dict)
    caller: str | None = None
    before: object = lambda: None
    after: object = lambda outcome: None

    def __str__(self):
        words = [*(str(each)[:24] for each in self.args), *(f"{k}={v!r}" for k, v in self.options.items())]
        return f"{self.target}.{self.command}({', '.join(words)}) as {self.caller}"


def accepted(outcome):
    return not isinstance(outcome, BaseException) and getattr(outcome, "status", None) != "REFUSED"


def label_of(run, step_id):
    """A plan's step has its label as an argument, and an item adds its number."""
    step_id, _, item = step_id.partition("[")
    label = next(step for step in run.plan.steps if step.id == step_id).args.get("label")
    return f"{label['join'][0]}{item[:-1]}" if item else label


class Stage:
    """One process of the app at a time, on a store that outlives it."""

    def __init__(self, world, options):
        self.world, self.promises, self.options = world, world.promises, options
        self.log, self.sent, self.last_command = [], [], None
        #: Each run as it was last seen, and what each approval showed when it was first seen.
        self.runs, self.shown = {}, {}
        #: Runs in which an approval may rightly be asked for again.
        self.may_ask_again = set()
        world.cancel = self._cancel_from_inside
        self.start_process()

    def start_process(self):
        world = self.world
        self.executor = PlanExecutor(
            actions(world.version, world.gated),
            store=world.store,
            lease=LEASE,
            policy=lambda tool, args, context: (
                Verdict.ask("finance") if world.finance and tool.name in GATED else True
            ),
            can_approve=lambda approval, by: by == (approval.role or "manager"),
            context_for=lambda owner: {"world": world},
            **self.options,
        )

    def task_of(self, run):
        return "task"

    def was_revised(self, run):
        return False

    def labels(self, run):
        found = {step.id: label_of(run, step.id) for step in run.steps}
        return {step_id: label for step_id, label in found.items() if isinstance(label, str)}

    def restart(self):
        self.log.append("restart")
        self.world.end_hung_calls()
        self.world.order, self.world.killed = -self.world.order, False
        self.start_process()

    def send(self, *requests):
        """Send them at once, and give the outcome of the first."""
        world, calls, started = self.world, len(self.world.calls), []
        for request in requests:
            request.before()
            method = getattr(getattr(self, request.target), f"a{request.command}")
            started.append(method(*request.args, **request.options, context=world.context(request.caller)))
        self.last_command = f"{requests[0].target}.{requests[0].command}"
        outcomes = world.run(*started)
        made = [f"{'undo ' * call.undo}{call.label}" for call in world.calls[calls:]]
        documented, told = (NotFound, Conflict, UsageError, *[StoreError] * world.store.down), []
        for request, outcome in zip(requests, outcomes, strict=True):
            raised = isinstance(outcome, BaseException)
            told.append(f"{request} -> {repr(outcome) if raised else getattr(outcome, 'status', 'ok')}")
            self.promises.expect(
                not raised or isinstance(outcome, documented), "Only documented errors are raised"
            )
            request.after(outcome)
            if request not in self.sent:
                self.sent.append(request)
        self.log.append(" WHILE ".join(told) + (f", calling {made}" if made else ""))
        if not (world.store.down or any(map(accepted, outcomes))):
            self.promises.expect(not made, "A refused call runs nothing")
        if world.store.down:
            world.store.mend()
            if world.killed:
                self.restart()
        self.look()
        return outcomes[0]

    def ask(self, call):
        """A call that only reads, which the store's planned failure spares."""
        puts_left, self.world.store.puts_left = self.world.store.puts_left, None
        (outcome,) = self.world.run(call)
        self.world.store.puts_left = puts_left
        if isinstance(outcome, BaseException) and not isinstance(outcome, NotFound):
            raise outcome
        return None if isinstance(outcome, NotFound) else outcome

    def look(self):
        for run_id in self.runs:
            run = self.runs[run_id] = self.ask(self.executor.aget(run_id))
            if run is None:
                continue
            if self.was_revised(run):
                self.promises.expect(not run.approvals, "A plan that was revised is no longer offered")
                continue
            labels = self.labels(run)
            for step in run.steps:
                if step.id in labels:
                    self.promises.shown(labels[step.id], step.status)
            self.promises.run_is(self.task_of(run), labels.values(), run.status)
            for approval in run.approvals:
                if (run_id, approval.id) not in self.shown:
                    self._newly_asked(run, approval)

    def _newly_asked(self, run, approval):
        consent = Consent(approval.role, self._amount(approval), approval.quote["price"], self.world.version)
        write = self.promises.writes[approval.args["label"]]
        if run.run_id not in self.may_ask_again:
            self.promises.expect(consent not in write.consents, "What has not changed is not asked again")
        write.was_asked, self.shown[run.run_id, approval.id] = True, consent

    def _amount(self, approval):
        return approval.args.get("picture") or approval.args.get("amount")

    async def _cancel_from_inside(self, label):
        for run_id in list(self.runs):
            outcomes = await asyncio.gather(self.executor.aget(run_id), return_exceptions=True)
            if (
                accepted(run := outcomes[0])
                and run.status == "RUNNING"
                and label in self.labels(run).values()
            ):
                (outcome,) = await asyncio.gather(self.executor.acancel(run_id), return_exceptions=True)
                self.stopping(run, "cancel")(outcome)

    def stopping(self, run, how):
        def stop(outcome):
            if accepted(outcome) and not self.was_revised(run):
                self.promises.stopped.setdefault(self.task_of(run), how)

        return stop
