"""Where a cap's use is stored: one account for each owner, tenant or app that it counts.

An account is one record of the kind `cap`, so one compare-and-set decides every race. It holds the totals, and
the charges of the runs that changed them last. Those of older runs move to records of the kind `cap_run`, which
keeps the account small. A run's charges are always written there before they leave the account.
"""

import os
import time
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TypeVar

from pydantic import TypeAdapter

from argi_actions.errors import Conflict, FormatError
from argi_actions.execution._ledger import digest
from argi_actions.storage._store import Record, Store, check_format
from argi_actions.tools._periods import Period, Totals

T = TypeVar("T")

ACCOUNT_KIND, RUN_KIND = "cap", "cap_run"
_FORMAT = 1
_RUNS_IN_AN_ACCOUNT = 8
_MOST_RUNS_REVIEWED = 200


@dataclass(frozen=True, slots=True)
class Charge:
    """The room that one call holds, and the moment at which it counts."""

    amount: Decimal
    at: float
    #: The roles that it needs, as it is past a cap with `over`.
    roles: tuple[str, ...] = ()
    #: When its run was created. None until the call is checked: before that, the call cannot have been made.
    run_created_at: float | None = None
    #: How often an approver had edited the call.
    edits: int = 0


@dataclass(slots=True)
class RunCharges:
    """One run's charges, by the id of the call."""

    run_id: str
    charges: dict[str, Charge] = field(default_factory=dict)
    #: Grows with every write.
    revision: int = 0
    written_at: float = 0.0
    #: The run had not ended when it was last looked at, so some of its room may yet come back.
    open: bool = True
    #: The `now` that a test gave the run, for the later calls that give none.
    fixed_now: str | None = None
    format: int = _FORMAT


@dataclass(slots=True)
class _AccountData:
    #: Random. If the account is erased and made again, its old `cap_run` records no longer belong to it.
    id: str
    totals: dict[str, tuple[Decimal, float]]
    runs: list[RunCharges]
    format: int = _FORMAT


_ACCOUNT, _RUN = TypeAdapter(_AccountData), TypeAdapter(RunCharges)


def _decoded(adapter: TypeAdapter[T], record: Record) -> T:
    check_format(record, _FORMAT)
    try:
        return adapter.validate_python(record.data)
    except ValueError:
        raise FormatError(
            f"The stored {record.kind} {record.key!r} is damaged. Restore it from a backup, or delete it."
        ) from None


@dataclass(slots=True)
class Statement:
    """An account as it was read, with one run's charges. Change it, and give it to `Account.write`."""

    totals: Totals
    run: RunCharges
    data: _AccountData
    version: int

    def charge(self, call_id: str, charge: Charge) -> None:
        self.run.charges[call_id] = charge
        self.totals.add(charge.amount, charge.at)

    def release(self, call_id: str) -> None:
        if charge := self.run.charges.pop(call_id, None):
            self.totals.remove(charge.amount, charge.at)


@dataclass(frozen=True, slots=True)
class Account:
    store: Store
    key: str
    period: Period
    #: Whose records these are. Either is None if the account is shared.
    owner: str | None
    tenant: str | None
    #: Whether `prune` must leave it.
    keep: bool = True

    async def read(self, run_id: str) -> Statement:
        record = await self.store.call(self.store.get, ACCOUNT_KIND, self.key)
        data = _decoded(_ACCOUNT, record) if record else _AccountData(os.urandom(8).hex(), {}, [])
        run = next((each for each in data.runs if each.run_id == run_id), None)
        if run is None and len(data.runs) >= _RUNS_IN_AN_ACCOUNT:
            moved = await self.store.call(self.store.get, RUN_KIND, digest(data.id, run_id))
            run = _decoded(_RUN, moved) if moved else None
        totals = Totals(self.period, data.totals)
        return Statement(totals, run or RunCharges(run_id), data, record.version if record else 0)

    async def write(self, statement: Statement, now: float | None = None) -> bool:
        """False if someone else wrote first. With `now`, the totals that no longer count are dropped."""
        data, run = statement.data, statement.run
        run.revision, run.written_at = run.revision + 1, time.time()
        data.runs = [*(each for each in data.runs if each.run_id != run.run_id), run]
        if len(data.runs) > _RUNS_IN_AN_ACCOUNT and not await self._move_out(data.id, data.runs.pop(0)):
            return False
        data.totals = statement.totals.stored(float("-inf") if now is None else now)
        stored = _ACCOUNT.dump_python(data, mode="json")
        return await self._put(Record(ACCOUNT_KIND, self.key, stored, statement.version, keep=self.keep))

    async def _move_out(self, account_id: str, run: RunCharges) -> bool:
        key = digest(account_id, run.run_id)
        there = await self.store.call(self.store.get, RUN_KIND, key)
        # A slow writer must not replace a later revision.
        if there and _decoded(_RUN, there).revision >= run.revision:
            return True
        stored, status = _RUN.dump_python(run, mode="json"), f"open:{account_id}" if run.open else None
        version = there.version if there else 0
        return await self._put(Record(RUN_KIND, key, stored, version, status=status))

    async def _put(self, record: Record) -> bool:
        data = {**record.data, "tenant": self.tenant}
        try:
            await self.store.call(
                self.store.put, replace(record, data=data, owner=self.owner, tenant=self.tenant)
            )
        except Conflict:
            return False
        return True

    async def open_runs(self, statement: Statement) -> list[RunCharges]:
        """The runs whose room may have come back without the account being told."""
        runs = {each.run_id: each for each in statement.data.runs}
        if len(runs) >= _RUNS_IN_AN_ACCOUNT:
            statuses = [f"open:{statement.data.id}"]
            moved = await self.store.call(
                self.store.list, RUN_KIND, statuses=statuses, limit=_MOST_RUNS_REVIEWED
            )
            runs = {run.run_id: run for run in (_decoded(_RUN, record) for record in moved)} | runs
        return [run for run in runs.values() if run.open]
