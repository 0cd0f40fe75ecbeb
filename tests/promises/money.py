"""Stories of one plan under a cap, which may be scheduled, approved in batches and moved on by sweeps."""

from datetime import UTC, datetime

from argi_actions.execution import Cap
from tests.promises.runs import RunStory
from tests.promises.stage import Request
from tests.promises.story import APPROVAL_TTL

_AMOUNTS = [f"{name}.amount" for name in ("write", "put", "pay", "charge")]
_YEAR = 365 * 86_400


class MoneyStory(RunStory):
    def begin(self):
        dice, promises = self.dice, self.promises
        promises.cap = dice.choice([14, 25, 90, 2_000])
        if dice.random() < 0.4:
            promises.not_before = self.world.now() + APPROVAL_TTL / 2
        self.options |= {"ask_upfront": dice.random() < 0.6}
        self.over_time = dice.random() < 0.5
        self.log.append(f"{promises.cap=}, {promises.not_before=}, {self.over_time=}, {self.options}")
        super().begin()

    def someone_asks(self):
        if "caps" not in self.options:  # Only now is it known whether the run has an owner.
            per = _YEAR if self.over_time and self.owner else "run"
            self.options["caps"] = [Cap(_AMOUNTS, self.promises.cap, per=per)]
            self.start_process()
        super().someone_asks()

    def execution(self):
        request = super().execution()
        if start := self.promises.not_before:
            request.options["not_before"] = datetime.fromtimestamp(start, UTC)
        return request

    def requests_on(self, run):
        yield from super().requests_on(run)
        if run.approvals:
            by = self.dice.choice(run.approvals).role or "manager"
            shown = [each for each in run.approvals if (each.role or "manager") == by]
            singly = [self.approval(run, each) for each in shown]
            ids = tuple(each.id for each in shown)
            yield (
                15,
                Request(
                    "executor",
                    "approve_all",
                    (run.run_id, ids),
                    {"by": by},
                    before=lambda: [r.before() for r in singly],
                ),
            )

    def a_sweep_passes(self):
        self.maybe_trouble()
        self.send(*[Request("executor", "sweep", ())] * self.dice.choice([1, 2]))
        self.world.mishaps, self.world.killed = [], False
        self.world.store.mend()

    def moves(self):
        return [*super().moves(), (5, self.a_sweep_passes)]

    def finish(self):
        self.time_passes(APPROVAL_TTL)
        super().finish()
