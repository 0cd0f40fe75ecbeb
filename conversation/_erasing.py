"""Erasing an owner: finding their records, refusing while a write is in doubt, and removing the rest."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from argi_actions.conversation._attachments import KIND as FILE
from argi_actions.conversation._memory import KIND as MEMORY
from argi_actions.conversation._memory import Memory, StoreMemory, memory_name
from argi_actions.conversation._session import KIND as SESSION
from argi_actions.conversation._session import Session
from argi_actions.errors import Conflict, FormatError, NotFound
from argi_actions.execution import Executor, PlanExecutor, RunStatus, StepStatus
from argi_actions.execution._commands import Cancel
from argi_actions.execution._inline import LoadedRun
from argi_actions.execution._ledger import KIND as RUN
from argi_actions.execution._ledger import Ledger
from argi_actions.storage import Record, Store
from argi_actions.storage._store import MARKER_KINDS, Label
from argi_actions.tools import ActionContext
from argi_actions.tools._ownership import Caller

# Each agent's sessions have a kind of their own, which starts with `_AGENT`.
_KINDS = (RUN, SESSION, FILE, "run_link", "a2a_task", "studio", "team", "cap", "cap_run", "budget")
_AGENT = "agent:"

_NEVER_REACHED = (
    "Backups, replicas and disk snapshots of the store.",
    "What model providers, logs, traces and receivers of notices were sent.",
    "What the actions wrote to your own systems.",
    "The owner's name or words in other people's records, as when they approved a run.",
)
_RUN_IDS = "Each run's id is kept, with nothing else, so that its plan cannot run again."
_TOTALS = "The totals of caps and budgets are kept under a hash of the name, so that no room comes back."
_TEMPORAL = "Temporal's history of the owner's runs ({count}), until the namespace's retention ends."


@dataclass(frozen=True, slots=True)
class Erasure:
    """What `ConversationManager.erase` did.

    Attributes:
        removed: How many records of each kind were removed, as in `{"run": 3, "session": 1}`.
        not_reached: A sentence for each place that may still hold something of the owner.
    """

    removed: Mapping[str, int]
    not_reached: tuple[str, ...]


class Eraser:
    """One erasure. Every step can be repeated, so a call that fails half way is simply made again."""

    def __init__(self, owner: str, tenant: str | None, executor: Executor, force: bool) -> None:
        self._owner, self._tenant = owner, tenant
        self._executor, self._force = executor, force
        self._notes: list[str] = []
        self._found: dict[Store, list[Label]] = {}
        self._on_temporal: list[str] = []

    async def erase(self, given: Iterable[Store], memory: Memory | None) -> Erasure:
        stores = [self._executor.store, *given]
        if isinstance(memory, StoreMemory):
            stores.append(memory._store)
        elif memory:
            self._notes.append(f"What {type(memory).__name__} remembers. Remove the owner there.")
        self._found = {store: await self._find(store) for store in dict.fromkeys(stores)}
        await self._add_runs()
        await self._refuse_doubt()
        # A cancel gives back the room that unmade calls hold, and stops a run that is approved just now.
        local = self._runs_in(self._executor.store) if isinstance(self._executor, PlanExecutor) else []
        for run_id in (*local, *self._on_temporal):
            await self._cancel(run_id)
        await self._refuse_doubt()
        removed: Counter[str] = Counter()
        for store, labels in self._found.items():
            # Again, for what the cancels wrote. Sessions go last: they alone name the runs made as a guest.
            latest = dict.fromkeys([*labels, *await self._find(store)])
            for label in sorted(latest, key=lambda each: each.kind == SESSION):
                if await store.call(self._remove, store, label):
                    removed[label.kind] += 1
            self._notes += await store.call(store._wipe_free_space)
        return Erasure(dict(sorted(removed.items())), (*dict.fromkeys(self._notes), *_NEVER_REACHED))

    async def _find(self, store: Store) -> list[Label]:
        if type(store)._labels is Store._labels:
            self._notes.append(
                f"Agents' sessions in {type(store).__name__}. Remove them with agent.delete()."
            )
        found = [Label(MEMORY, memory_name(self._owner, self._tenant), self._tenant)]
        for label in await store.call(store._labels, self._owner, _KINDS):
            if label.tenant != self._tenant:
                if self._tenant is None:
                    self._notes.append("Owners of the same name in tenants. Give tenant= to erase one.")
            elif label.kind in _KINDS or label.kind.startswith(_AGENT):
                found.append(label)
            elif label.kind != MEMORY:
                self._notes.append(f"Your own records of the kind {label.kind!r}.")
        return found

    async def _add_runs(self) -> None:
        """Add the runs and files that the owner's sessions had before sign-in, and the runs on Temporal."""
        as_guest = []
        for store, labels in self._found.items():
            for session in [each for each in labels if each.kind == SESSION]:
                labels.append(session._replace(kind="studio"))  # It too may be from before sign-in.
                stored = await store.call(_read_session, store, session.key)
                labels += [Label(FILE, note.key, self._tenant) for note in stored.files]
                for run_id in [note.id for note in stored.runs]:
                    if await self._was_a_guests(run_id):
                        as_guest.append(run_id)
                        labels.append(Label("run_link", run_id, self._tenant))
        if isinstance(self._executor, PlanExecutor):
            self._found[self._executor.store] += [Label(RUN, run_id, self._tenant) for run_id in as_guest]
            return
        context, after = ActionContext(owner=self._owner, tenant=self._tenant), None
        while page := await self._executor.aruns(context=context, after=after):
            self._on_temporal += [run.run_id for run in page]
            after = page[-1].run_id
        self._on_temporal += as_guest
        self._notes.append(_TEMPORAL.format(count=len(self._on_temporal)))

    async def _was_a_guests(self, run_id: str) -> bool:
        with suppress(FormatError):
            if ledger := await self._executor._load(run_id):
                return ledger.owner is None and Caller(self._owner, self._tenant).may_join(ledger)
        return False

    def _runs_in(self, store: Store) -> list[str]:
        return [each.key for each in self._found[store] if each.kind == RUN]

    async def _refuse_doubt(self) -> None:
        if self._force:
            return
        for run_id in self._on_temporal:
            _require_settled(await self._executor._load(run_id))
        for store in self._found:
            for run_id in self._runs_in(store):
                try:
                    record = await store.call(store.get, RUN, run_id)
                    _require_settled(Ledger.from_record(record) if record else None)
                except FormatError:
                    raise Conflict(
                        f"The run {run_id!r} cannot be read, so a write of it may be in doubt. "
                        "Nothing was erased. Pass force=True to erase it all the same."
                    ) from None

    async def _cancel(self, run_id: str) -> None:
        """As the app itself, so `can_manage` is not asked."""
        executor = self._executor

        async def attempt() -> LoadedRun:
            run = LoadedRun(await executor._find(run_id, None))
            status = run.ledger.status(time.time())
            may_go_on = status.unfinished or status is RunStatus.EXPIRED
            return await executor._apply(run, Cancel(None), None) if may_go_on else run

        with suppress(NotFound, FormatError):
            await executor._call(run_id, None, attempt)

    def _remove(self, store: Store, label: Label) -> bool:
        if label.kind == RUN:
            self._notes.append(_RUN_IDS)
            # First, so that a crash cannot leave a run with neither its record nor its marker.
            with suppress(Conflict):
                store.put(Record(MARKER_KINDS[RUN], label.key, {"format": 1}))
        elif label.kind in ("cap", "budget") and _keep_only_totals(store, label):
            self._notes.append(_TOTALS)
            return True
        return store.delete(label.kind, label.key)


def _read_session(store: Store, key: str) -> Session:
    with suppress(ValueError):  # A damaged session is erased too.
        if record := store.get(SESSION, key):
            return Session.from_record(record)
    return Session(key)


def _require_settled(ledger: Ledger | None) -> None:
    if ledger is None:
        return
    for step_id in ledger.having(StepStatus.IN_DOUBT, StepStatus.RUNNING):
        if ledger.call_of(step_id).writes:
            raise Conflict(
                f"The write {step_id} of the run {ledger.run_id!r} is in doubt or under way, and its record is "
                "needed to settle it. Nothing was erased. Resolve it first, or pass force=True."
            )


def _keep_only_totals(store: Store, label: Label) -> bool:
    """Take the owner and the charges out of a count that still bounds them. False if it is no such count."""
    with suppress(FormatError):
        while (record := store.get(label.kind, label.key)) and record.keep:
            data: dict[str, object] = {
                name: [] if name == "runs" else value for name, value in record.data.items()
            }
            with suppress(Conflict):
                store.put(replace(record, data=data, owner=None))
                return True
    return False
