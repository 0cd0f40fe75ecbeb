"""Plays random stories against the library, and shortens one that breaks a promise."""

import asyncio
import logging
import random
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from unittest import mock

from argi_actions import Conflict, NotFound, PlanExecutor, UsageError, Verdict
from argi_actions.errors import StoreError
from tests.promises.model import Consent
from tests.promises.world import GATED, MISHAPS, World, actions

MOVES, LEASE, APPROVAL_TTL = 16, 600, 3_600
UNFINISHED = ("QUEUED", "RUNNING", "STALLED", "AWAITING_APPROVAL", "IN_DOUBT")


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


class Story:
    """What any story can hold: the executor's commands, and the world's changes.

    A subclass makes the runs. `moves` gives each thing that could happen next, with its weight.
    """

    def __init__(self, world, dice):
        self.world, self.promises, self.dice = world, world.promises, dice
        self.log, self.sent, self.runs, self.shown = [], [], {}, {}
        self.name = f"story-{random.SystemRandom().getrandbits(48):x}"
        self.owner, self.last_command = self.name, None
        #: Runs in which an approval may rightly be asked for again.
        self.may_ask_again = set()
        world.finance, world.volatile = dice.random() < 0.15, dice.random() < 0.4
        world.cancel = self._cancel_from_inside
        # A story has only a few sorts of trouble, so that one sort can strike again and again.
        self.mishaps, self.bad_luck = dice.sample(MISHAPS, dice.randint(1, 3)), dice.choice([0.2, 0.6, 0.8])
        self.options = {
            "approval_ttl": dice.choice([None, APPROVAL_TTL]),
            "ask_upfront": dice.random() < 0.2,
            "undo_on_failure": dice.random() < 0.2,
        }
        self.log.append(f"{self.options}, {world.finance=}, {world.volatile=}")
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

    def decider(self):
        return "executor"

    def labels(self, run):
        found = {step.id: label_of(run, step.id) for step in run.steps}
        return {step_id: label for step_id, label in found.items() if isinstance(label, str)}

    # Sending requests, and looking at what they did.

    def send(self, request, copies=1):
        world, calls = self.world, len(self.world.calls)
        request.before()
        self.last_command = f"{request.target}.{request.command}"
        method = getattr(getattr(self, request.target), f"a{request.command}")
        context = world.context(request.caller)
        outcomes = world.run(
            *(method(*request.args, **request.options, context=context) for _ in range(copies))
        )
        made = [f"{'undo ' * call.undo}{call.label}" for call in world.calls[calls:]]
        told = [
            repr(o) if isinstance(o, BaseException) else str(getattr(o, "status", "ok")) for o in outcomes
        ]
        self.log.append(f"{request} -> {' and '.join(told)}{f', calling {made}' * bool(made)}")
        documented = (NotFound, Conflict, UsageError, *[StoreError] * world.store.down)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                self.promises.expect(isinstance(outcome, documented), "Only documented errors are raised")
            request.after(outcome)
        if not (world.store.down or any(map(accepted, outcomes))):
            self.promises.expect(not made, "A refused call runs nothing")
        if request not in self.sent:
            self.sent.append(request)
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
                self._stop(run, "cancel")(outcome)

    # The executor's commands.

    def _stop(self, run, how):
        def stop(outcome):
            if accepted(outcome) and not self.was_revised(run):
                self.promises.stopped.setdefault(self.task_of(run), how)

        return stop

    def approval(self, run, approval, by=None, edit=None, resume=True):
        by, key = by or approval.role or "manager", (run.run_id, approval.id)
        label, shown = approval.args["label"], self.shown[key]
        consent = replace(shown, amount=edit) if edit else shown

        def consent_is_given():
            now = self.runs[run.run_id]
            in_time = approval.expires_at is None or self.world.now() < approval.expires_at.timestamp()
            if (
                by == (approval.role or "manager")
                and in_time
                and now
                and approval.id in [a.id for a in now.approvals]
            ):
                self.promises.approved(label, consent)
                if edit or shown.version != self.world.version or self.world.store.puts_left:
                    self.may_ask_again.add(run.run_id)

        options = {"by": by, "args": edit and {"amount": edit}, "resume": resume}
        return Request(self.decider(), "approve", key, options, before=consent_is_given)

    def rejection(self, run, approval, by=None):
        by, key = by or approval.role or "manager", (run.run_id, approval.id)

        def rejected(outcome):
            if accepted(outcome) and outcome.status == "REJECTED":
                self.promises.expect(by == (approval.role or "manager"), "Only an approver decides")
                self._stop(run, "rejection")(outcome)

        return Request(self.decider(), "reject", key, {"by": by}, after=rejected)

    def resolution(self, run, retry=False, by="manager"):
        """Someone looks at the outside world, and either says truly what happened or asks for another try."""
        step = next(each for each in run.steps if each.status == "IN_DOUBT")
        label = self.labels(run)[step.id]
        write = self.promises.writes[label]
        calls = write.undos if write.succeeded else write.calls
        happened = any(call.landed or call.running for call in calls)
        options = {"outcome": "retry" if retry else "succeeded" if happened else "failed", "by": by}
        if options["outcome"] == "succeeded" and not write.succeeded:
            options["value"] = {"n": 1}
        if hasattr(step, "attempt"):  # The first release, which the benchmark also plays against, had none.
            options["attempt"] = step.attempt
        asked = (label, write.succeeded, len(calls), by)
        before = (lambda: self.promises.retry_asked(*asked)) if retry else (lambda: None)
        return Request("executor", "resolve", (run.run_id, step.id), options, before=before)

    def command(self, run, name):
        request = Request("executor", name, (run.run_id,), caller=self.dice.choice([None, run.owner]))
        if name == "cancel":
            request.after = self._stop(run, "cancel")
        elif name == "undo":
            request.before = lambda: self.promises.may_undo.add(self.task_of(run))
            request.after = self._stop(run, "cancel")
        elif name == "reapprove":
            request.before = lambda: self.may_ask_again.add(run.run_id)
        return request

    def requests_on(self, run):
        """What people might send about this run, with weights."""
        dice, status = self.dice, run.status
        changed = any(self.shown[run.run_id, a.id].version != self.world.version for a in run.approvals)
        yield (
            12 if status in ("QUEUED", "STALLED") else 4 if status == "IN_DOUBT" else 0.5,
            self.command(run, "resume"),
        )
        yield 8 if status == "EXPIRED" or changed else 0.7, self.command(run, "reapprove")
        yield 4 if status == "EXPIRED" else 1, self.command(run, "cancel")
        yield 0.7 if status in UNFINISHED else 4, self.command(run, "undo")
        if run.approvals:
            approval = dice.choice(run.approvals)
            yield 10, self.approval(run, approval, resume=dice.random() < 0.8)
            yield 2, self.approval(run, approval, edit=77)
            yield 1, self.approval(run, approval, by="customer")
            yield 1, self.rejection(run, approval, by=dice.choice([None, "customer"]))
        if any(step.status == "IN_DOUBT" for step in run.steps):
            yield 5, self.resolution(run)
            yield 8, self.resolution(run, retry=True, by=dice.choice(["manager", "customer"]))

    def requests(self):
        return [pair for run in self.runs.values() if run for pair in self.requests_on(run)]

    def pick(self, weighted):
        weights, things = zip(*weighted, strict=True)
        return self.dice.choices(things, weights)[0]

    # The moves.

    def someone_asks(self):
        """It may meet trouble, and it may be clicked twice: at once, or one after the other."""
        dice, world = self.dice, self.world
        if not (requests := self.requests()):
            return
        request = self.pick(requests)
        if "turn_id" not in request.options or dice.random() < 0.4:
            self.maybe_trouble()
        self.send(request, copies=1 + (dice.random() < 0.1))
        if dice.random() < 0.25:
            self.send(request)
        world.mishaps, world.killed = [], False
        world.store.mend()

    def maybe_trouble(self):
        dice, world, roll = self.dice, self.world, self.dice.random()
        if roll < self.bad_luck:
            world.mishaps = [None] * dice.choice([0, 0, 0, 1]) + dice.choices(
                self.mishaps, k=dice.choice([1, 2])
            )
            self.log.append(f"the next calls: {world.mishaps}")
        elif roll > 0.88:
            world.store.puts_left, world.store.loses_reply = dice.randint(1, 4), dice.random() < 0.5
            world.killed = dice.random() < 0.5
            self.log.append(f"put {world.store.puts_left} fails, {world.store.loses_reply=}, {world.killed=}")

    def an_old_request_arrives_again(self):
        if self.sent:
            self.send(self.dice.choice(self.sent))

    def a_stranger_asks(self):
        if requests := self.requests_a_stranger_could_try():
            request = self.pick(requests)
            before = dict(self.runs)
            stranger = Request(request.target, request.command, request.args, request.options, "stranger")
            outcome = self.send(stranger)
            self.sent = [each for each in self.sent if each is not stranger]
            self.promises.expect(
                not accepted(outcome) and self.runs == before, "Nobody reaches another's work"
            )

    def requests_a_stranger_could_try(self):
        return self.requests()

    def restart(self):
        self.log.append("restart")
        self.world.end_hung_calls()
        self.world.order, self.world.killed = -self.world.order, False
        self.start_process()

    def the_tools_change(self):
        self.world.version += 1
        self.world.gated = self.dice.random() < 0.6
        self.log.append(f"new tools, which need approval: {self.world.gated}")
        self.restart()

    def the_price_changes(self):
        self.log.append("the price changes")
        self.world.price += 1

    def time_passes(self, seconds=None):
        self.world.end_hung_calls()
        self.world.seconds_ahead += (
            seconds := seconds or self.dice.choice([LEASE, APPROVAL_TTL, APPROVAL_TTL]) + 60
        )
        self.log.append(f"{seconds} seconds pass")
        self.look()

    def old_runs_are_pruned(self):
        self.log.append("prune")
        self.last_command = "store.prune"
        self.world.end_hung_calls()
        before = {run_id: run for run_id, run in self.runs.items() if run}
        inbox = self.ask(self.executor.aruns(status="AWAITING_APPROVAL", owner=self.owner))
        waiting = {run_id for run_id, run in before.items() if run.status == "AWAITING_APPROVAL"}
        listed = {run.run_id for run in inbox} & set(before)
        self.promises.expect(listed == waiting, "The inbox holds exactly the runs that wait")
        time.sleep(0.003)  # A database may keep its own time, in milliseconds.
        self.world.store.prune("run", older_than=0)
        self.look()
        for run_id, run in before.items():
            if run.status in UNFINISHED:
                self.promises.expect(self.runs[run_id], "An unfinished run is never pruned")
            else:
                self.promises.expect(not self.runs[run_id], "A run that ended or expired can be pruned")

    def moves(self):
        statuses = {run.status for run in self.runs.values() if run}
        waiting = statuses & set(UNFINISHED)
        return [
            (12, self.someone_asks),
            (1.5, self.an_old_request_arrives_again),
            (0.7, self.a_stranger_asks),
            (1, self.restart),
            (1, self.the_tools_change),
            (1, self.the_price_changes),
            (3 if waiting else 0.3, self.time_passes),
            (5 if "EXPIRED" in statuses else 0.7, self.old_runs_are_pruned),
        ]

    def finish(self):
        """Once nothing goes wrong any more, an operator can bring every run to an end."""
        self.time_passes(LEASE + 60)
        for run_id in self.runs:
            for _ in range(40):
                if not (run := self.runs[run_id]) or run.status not in UNFINISHED:
                    break
                if any(step.status == "IN_DOUBT" for step in run.steps):
                    request = self.resolution(run)
                else:
                    request = (
                        self.approval(run, run.approvals[0]) if run.approvals else self.command(run, "resume")
                    )
                if not accepted(self.send(request)):
                    self.send(self.command(run, "reapprove"))
            else:
                self.promises.expect(False, "Every run can be brought to an end")


def play(kind, store, seed, moves=range(MOVES)):
    """The first promise that the story broke, or None, and its log. Each move has dice of its own."""
    logging.disable(logging.CRITICAL)
    with closing(World(store)) as world, mock.patch("time.time", world.now):
        story, broken = kind(world, random.Random(seed)), world.promises.broken
        try:
            story.begin()
            for number in moves:
                if not broken:
                    story.dice.seed(f"{seed}/{number}")
                    story.pick(story.moves())()
            if not broken:
                story.finish()
        finally:
            logging.disable(logging.NOTSET)
    return (f"{broken[0]} (at {story.last_command})" if broken else None), story.log


def shortest(kind, store, seed, promise):
    """The log of the story without the moves that it does not need to break that promise."""
    moves, (_, log) = list(range(MOVES)), play(kind, store, seed)
    for number in reversed(range(MOVES)):
        fewer = [each for each in moves if each != number]
        broken, shorter = play(kind, store, seed, fewer)
        if broken == promise:
            moves, log = fewer, shorter
    return log
