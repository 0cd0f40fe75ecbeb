"""What Temporal carries, and how large it may be.

A run's whole ledger must always fit one payload, which Temporal limits to 2 MiB. So results stop being
stored well before calls stop being made, and calls stop well before the ledger could not be carried.
"""

import json
import zlib
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any, Literal, TypeVar

from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue

from argi_actions._json import compact
from argi_actions.execution import _commands as commands
from argi_actions.execution import _progress as progress
from argi_actions.execution._commands import Command
from argi_actions.execution._entries import (
    ABSENT,
    Account,
    Lease,
    StoredValue,
    TemporalSettings,
    decode,
    encode,
)
from argi_actions.execution._ledger import KIND, Ledger
from argi_actions.execution._messages import CallResult, CheckResult, StepCall
from argi_actions.execution._search import sketch_of
from argi_actions.execution._status import Refused
from argi_actions.execution.temporal._codec import require_plain
from argi_actions.storage import Record

V = TypeVar("V", bound=StoredValue)

#: The size of a ledger up to which results are stored, and that up to which calls are made.
ROOM_FOR_RESULTS = 1_000_000
ROOM_FOR_CALLS = 1_500_000
TOO_LARGE = (
    f"On Temporal the record of one run may hold {ROOM_FOR_CALLS:,} bytes, and this would pass that. "
    "Split the work into several runs, or pass ids in place of large values."
)
#: Temporal notices lost workers itself, so the lease of a run that is going never runs out.
LEASE = Lease("temporal", 1e18)

_COMPRESS_ABOVE = 256_000
_LONGEST_ERROR = 2_000
_NO_ROOM = f"on Temporal the results of one run may take {ROOM_FOR_RESULTS:,} bytes in all."


# The fields of a `StepCall` that a worker of version 0.1 accepts. It ignores keys beside "call".
_FIRST_CALL_FIELDS = {
    "run_id",
    "step_id",
    "action",
    "fingerprint",
    "args",
    "context",
    "again",
    "result",
    "unstored",
}

Task = Literal["prepare", "call", "undo"]


@dataclass(slots=True)
class Request:
    """What the workflow asks of a worker. For a "call", `cleared` is the check that let it start."""

    kind: Task
    call: StepCall
    owner: str | None
    cleared: CheckResult | None
    writes: bool
    account: Account = field(default_factory=Account)

    def packed(self) -> RawValue:
        data = encode(self)
        data["more"] = {
            key: data["call"].pop(key) for key in list(data["call"]) if key not in _FIRST_CALL_FIELDS
        }
        return pack(data)

    @staticmethod
    def unpacked(raw: RawValue) -> "Request":
        data = unpack(raw)
        return decode(Request, {**data, "call": data["call"] | data.get("more", {})})


@dataclass(slots=True)
class Reply:
    """A worker's answer. With no field set, no worker took the request."""

    prepared: CheckResult | None = None
    ended: CallResult | None = None
    events: list[Any] | None = None
    #: Why this worker cannot take the step.
    unfit: str | None = None
    #: The call no longer checks as it did when it was cleared.
    changed: bool = False
    #: This worker has `notify`, so the run's notices are wanted even if its caller had none.
    notifies: bool = False
    #: The code and values of the error in `prepared` or `ended`.
    worded: object = None


@dataclass(slots=True)
class Receipt:
    """Where a run stands after a command: its workflow execution, its count of events, and whether it goes on."""

    execution: str | None
    events: int
    going: bool


@dataclass(slots=True)
class Update:
    """A command for the ledger at `version`."""

    command: Command
    version: int
    go_on: bool

    def data(self) -> dict[str, object]:
        named = {"name": commands.name_of(type(self.command)), "args": encode(self.command)}
        return {"command": named, "version": self.version, "go_on": self.go_on}

    @staticmethod
    def unpacked(raw: RawValue) -> "Update":
        data = unpack(raw)
        command = decode(commands.BY_NAME[data["command"]["name"]], data["command"]["args"])
        return Update(command, data["version"], data["go_on"])


def _encoded(value: object) -> bytes:
    return compact(value).encode(errors="surrogatepass")


def size_of(value: object) -> int:
    return len(_encoded(value))


def pack(value: object) -> RawValue:
    """Temporal's own converter would sort the keys of every argument and result."""
    data = _encoded(value)
    if len(data) > _COMPRESS_ABOVE:
        return RawValue(Payload(metadata={"encoding": b"binary/plain"}, data=zlib.compress(data, 1)))
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=data))


def unpack(raw: RawValue) -> Any:
    require_plain(raw.payload)
    data = raw.payload.data
    return json.loads(zlib.decompress(data) if raw.payload.metadata["encoding"] == b"binary/plain" else data)


def state_of(ledger: Ledger) -> dict[str, Any]:
    record = ledger.to_record(0, whole=True)
    return {name: getattr(record, name) for name in ("key", "owner", "version", "data", "parts")}


def ledger_of(state: dict[str, Any]) -> Ledger:
    ledger = Ledger.from_record(Record(KIND, **state))
    # Version 0.1 kept in the head the reason why no worker took the next step.
    if reason := state["data"].get("held"):
        unfinished = (each for step_id in ledger.unfinished() for each in ledger.expanded(step_id))
        if (
            step_id := ledger.next_undo()
            if ledger.head.undoing
            else next(filterfalse(ledger.done, unfinished), None)
        ):
            progress.wait_for_worker(ledger, step_id, reason)
            ledger.changed.clear()
    return ledger


def settings_of(ledger: Ledger) -> TemporalSettings:
    assert ledger.head.temporal is not None
    return ledger.head.temporal


def summary_of(ledger: Ledger) -> dict[str, Any]:
    """The workflow's memo, by which runs are listed."""
    return {
        "status": ledger.status(0).value,
        "owner": ledger.owner,
        "tenant": ledger.tenant,
        "created": ledger.head.created_at,
        "terms": sketch_of(ledger.terms()),
    }


def require_room(ledger: Ledger, addition: object) -> None:
    """Refuse a plan or a command that overfills the ledger. A small one, such as a cancel, always fits."""
    if size_of(addition) > _LONGEST_ERROR and size_of(ledger.parts) > ROOM_FOR_CALLS:
        raise Refused(TOO_LARGE)


def clipped(error: str | None) -> str | None:
    return error if error is None or len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}..."


def fitted(ended: CallResult, room: int) -> CallResult:
    """The same ending without the values that do not fit. The step still counts as done."""

    def kept(value: V) -> V:
        nonlocal room
        size = 0 if value.data is ABSENT else size_of(value.data)
        # A value that is shorter than the note of its absence is always kept.
        if size > max(room, len(_NO_ROOM)):
            return replace(value, data=ABSENT, unstored=_NO_ROOM)
        room -= size
        return value

    result = kept(ended.result)
    context = {key: kept(entry) for key, entry in ended.context.items()}
    return CallResult(ended.status, clipped(ended.error), result, context)
