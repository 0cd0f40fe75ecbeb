"""Plays random stories against the library, and shortens one that breaks a promise."""

import logging
import random
import time
import uuid
from contextlib import closing
from dataclasses import replace
from unittest import mock

from tests.promises.stage import LEASE, Request, Stage, accepted
from tests.promises.world import MISHAPS, World

MOVES, APPROVAL_TTL = 16, 3_600
UNFINISHED = ("QUEUED", "RUNNING", "STALLED", "AWAITING_APPROVAL", "WAITING", "IN_DOUBT")


class Story(Stage):
    """What any story can hold: the executor's commands, and the world's changes.

    A subclass makes the runs. `moves` gives each thing that could happen next, with its weight.
    """

    def __init__(self, world, dice):
        options = {
            "approval_ttl": dice.choice([None, APPROVAL_TTL]),
            "ask_upfront": dice.random() < 0.2,
            "undo_on_failure": dice.random() < 0.2,
        }
        super().__init__(world, options)
        self.dice, self.name = dice, f"story-{uuid.uuid4().hex[:8]}"
        self.owner = self.name
        world.finance, world.volatile = dice.random() < 0.15, dice.random() < 0.4
        # A story has only a few sorts of trouble, so that one sort can strike again and again.
        self.mishaps, self.bad_luck = dice.sample(MISHAPS, dice.randint(1, 3)), dice.choice([0.2, 0.6, 0.8])
        self.log.append(f"{options}, {world.finance=}, {world.volatile=}")

    def decider(self):
        return "executor"

    # The executor's commands.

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
                self.stopping(run, "rejection")(outcome)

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
            request.after = self.stopping(run, "cancel")
        elif name == "undo":
            request.before = lambda: self.promises.undo_asked(
                self.task_of(run), by_operator=not request.caller
            )
            request.after = self.stopping(run, "cancel")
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
        """It may meet trouble, and it may be clicked twice, or race with another request."""
        dice, world = self.dice, self.world
        if not (requests := self.requests()):
            return
        request = self.pick(requests)
        if "turn_id" not in request.options or dice.random() < 0.4:
            self.maybe_trouble()
        rivals = [pair for pair in requests if self.may_race(request, pair[1])]
        self.send(request, *dice.choices([[], [request], [self.pick(rivals)]], [16, 2, 3])[0])
        if dice.random() < 0.25:
            self.send(request)
        world.mishaps, world.killed = [], False
        world.store.mend()

    def may_race(self, one, other):
        return True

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
            self.look()
            before = dict(self.runs)
            stranger = Request(request.target, request.command, request.args, request.options, "stranger")
            outcome = self.send(stranger)
            self.sent = [each for each in self.sent if each is not stranger]
            self.promises.expect(
                not accepted(outcome) and self.runs == before, "Nobody reaches another's work"
            )

    def requests_a_stranger_could_try(self):
        return self.requests()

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
        if self.dice.random() < 0.6:  # Otherwise people act on a page that is out of date.
            self.look()

    def old_runs_are_pruned(self):
        self.log.append("prune")
        self.last_command = "store.prune"
        self.look()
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
        self.look()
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
