"""The promises, as rules about which calls may start. It imports nothing of the library.

It is told what people asked for, and sees each call as the outside world does. A label names one write.
"""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

#: What a plan gives where the step must not run at all.
NO_VALUE = object()


@dataclass
class Call:
    label: str
    action: str
    amount: object = None
    price: int = 0
    version: int = 0
    key: str | None = None
    roles: frozenset = frozenset()
    idempotent: bool = False
    undo: bool = False
    running: bool = True
    landed: bool = False
    #: Tells apart the runs of a task whose plan was revised.
    revision: int = 0


@dataclass(frozen=True)
class Consent:
    """What an approver was shown, with their edit."""

    role: str | None
    amount: object
    price: int
    version: int


@dataclass
class Write:
    """All that is known of one planned write."""

    task: str
    action: str
    amounts: list
    follows: list
    calls: list = field(default_factory=list)
    undos: list = field(default_factory=list)
    consents: set = field(default_factory=set)
    used_consents: set = field(default_factory=set)
    #: Each retry that was asked for, as (whether of the undo, the number of calls that its sender knew of).
    retries: dict = field(default_factory=dict)
    was_asked: bool = False
    succeeded: bool = False

    @property
    def landed(self):
        return any(call.landed for call in self.calls)

    @property
    def undone(self):
        return any(call.landed for call in self.undos)


class Promises:
    """`broken` gathers the promises that did not hold."""

    def __init__(self):
        self.writes, self.broken = {}, []
        #: By task: how it was stopped, and whether an undo that was asked for covers approved writes.
        self.stopped, self.may_undo = {}, {}
        #: The most that the writes may come to, and the earliest time at which one may start.
        self.cap, self.not_before = None, 0
        self._calls, self._revisions = defaultdict(list), Counter()

    def expect(self, holds, promise):
        if not holds:
            self.broken.append(promise)

    def planned(self, task, label, action, amount):
        earlier = [write for write in self.writes.values() if write.task == task]
        write = self.writes.setdefault(label, Write(task, action, [], earlier))
        # A revised plan is a new request: only the calls that were made carry over.
        write.amounts, write.consents, write.used_consents, write.was_asked = [amount], set(), set(), False
        self.stopped.pop(task, None)
        self._revisions[task] += 1

    def approved(self, label, consent):
        self.writes[label].consents.add(consent)
        self.writes[label].amounts.append(consent.amount)

    def retry_asked(self, label, undo, calls_known, by):
        self.writes[label].retries.setdefault((undo, calls_known), set()).add(by)

    def undo_asked(self, task, by_operator):
        self.may_undo[task] = by_operator or self.may_undo.get(task, False)

    def running(self, task):
        return any(call.running for call in self._calls[task])

    def starts(self, call):
        write = self.writes.get(call.label)
        if write is None or write.action != call.action:
            return self.expect(False, "Only a step of a bound plan runs")
        call.revision = write.calls[-1].revision if call.undo and write.calls else self._revisions[write.task]
        ahead = [each for each in self._calls[write.task] if each.running and each.revision == call.revision]
        self.expect(not ahead, "A timed-out call is not overtaken")
        (self._undo_starts if call.undo else self._write_starts)(write, call)
        (write.undos if call.undo else write.calls).append(call)
        self._calls[write.task].append(call)

    def _write_starts(self, write, call):
        self.expect(write.task not in self.stopped, f"A {self.stopped.get(write.task)} is final")
        self.expect(NO_VALUE not in write.amounts, "A default never stands in for a missing result")
        self.expect(call.amount in write.amounts, "A value arrives as it was given")
        self.expect(all(earlier.landed for earlier in write.follows), "A write waits for those before it")
        self.expect(time.time() >= self.not_before, "A scheduled run never starts early")
        if self.cap:
            standing = [
                w.calls[-1] for w in self.writes.values() if w is not write and w.landed and not w.undone
            ]
            amounts = (each.amount for each in (*standing, call) if isinstance(each.amount, int))
            self.expect(sum(amounts) <= self.cap, "A cap is never passed")
        retried_by = write.retries.get((False, len(write.calls)), set())
        if write.calls:
            harmless = call.idempotent and call.key == write.calls[0].key and not write.succeeded
            self.expect(harmless or retried_by, "A write is not repeated unasked")
        if call.roles or write.was_asked:
            self._check_consent(write, call, retried_by)

    def _check_consent(self, write, call, retried_by):
        def suffice(consents):
            same = [
                c
                for c in consents
                if (c.amount, c.price, c.version) == (call.amount, call.price, call.version)
            ]
            return same and call.roles <= {consent.role for consent in same}

        given = write.consents | write.used_consents
        if not given:
            self.expect(False, "A step that needs approval, or waited for it, never runs without")
        elif not call.roles <= {consent.role for consent in given}:
            self.expect(False, "Every role approves")
        elif not suffice(given):
            self.expect(False, "What was approved is what runs")
        elif not call.idempotent:
            deciders = retried_by | {consent.role or "manager" for consent in write.consents}
            self.expect((call.roles or {"manager"}) <= deciders, "Only an approver can use an approval again")
        write.consents, write.used_consents = set(), given

    def _undo_starts(self, write, call):
        self.expect(write.task in self.may_undo, "An undo runs only when asked for")
        if write.used_consents:
            self.expect(self.may_undo.get(write.task), "A customer cannot undo what a manager approved")
        self.expect(write.landed, "Only a write that happened is undone")
        write.succeeded = True
        last_retry = max((calls_known for undo, calls_known in write.retries if undo), default=0)
        self.expect(
            not any(each.landed for each in write.undos[last_retry:]), "An undo is not repeated unasked"
        )

    def shown(self, label, status):
        """A run's record shows this status for the write."""
        write = self.writes[label]
        if status in ("SUCCEEDED", "UNDONE"):
            write.succeeded = True
            happened = write.landed or self.running(write.task)
            self.expect(happened, "A write that is shown as done happened")
            self.expect(status != "UNDONE" or write.undone or self.running(write.task), "UNDONE means undone")
        elif write.landed and not write.retries:  # Who asks for a retry says that it did not happen.
            unsettled = ("RUNNING", "IN_DOUBT", *["PENDING", "AWAITING_APPROVAL"] * write.calls[0].idempotent)
            self.expect(status in unsettled, "A write that happened is never shown as not done")

    def run_is(self, task, labels, status):
        """A run of these writes has this status."""
        if task in self.stopped:
            self.expect(status not in ("AWAITING_APPROVAL", "EXPIRED"), f"A {self.stopped[task]} is final")
        if status == "UNDONE":
            left = [
                label for label in labels if self.writes[label].succeeded and not self.writes[label].undone
            ]
            self.expect(not left and not self.running(task), "UNDONE means undone")
