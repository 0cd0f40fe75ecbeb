"""A session as it is stored: one record, written whole by compare-and-set. Every part of it is bounded."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypeVar

from pydantic import StrictInt, TypeAdapter
from typing_extensions import TypedDict

from argi_actions._json import canonical, fields_of
from argi_actions._text import shorten
from argi_actions.chat import File
from argi_actions.conversation._attachments import FileNote
from argi_actions.conversation._capture import Outbox
from argi_actions.conversation._memory import memory_name
from argi_actions.conversation._turn import TranscriptEntry, Turn, in_language
from argi_actions.errors import Conflict
from argi_actions.execution import RunStatus
from argi_actions.plans import Plan
from argi_actions.storage import Record
from argi_actions.storage._repository import Stored
from argi_actions.tools._masking import Masker
from argi_actions.tools._ownership import Caller

KIND = "session"

#: Starts the key of a session whose id someone else had taken. No session id may start with it.
SCOPED = "\x1f"

MOST_PARKED = 3
_TRANSCRIPT_ENTRIES, _TRANSCRIPT_CHARS = 100, 100_000
_HISTORY_MESSAGES, _HISTORY_CHARS = 12, 12_000
_TASK_TURNS, _TASK_CHARS = 30, 120_000
_LOOSE_TURNS = 3
_MOST_FILES = 20
#: The `plan_id` of a file that the next save removes.
NO_PLAN = ""
_ANSWERS, _ANSWER_CHARS = 2, 4_000
_ENDED_RUNS = 20
_WHOLE_TURNS, _TURN_IDS = 20, 200

Role = Literal["user", "assistant"]
#: A plan as `Plan.to_dict` gives it. It is parsed only when it is needed.
StoredPlan = dict[str, Any]


# Each named tuple is stored as a JSON list, so the order of its fields is part of the format.
class Line(NamedTuple):
    """A message of the transcript, which is for people."""

    role: Role
    text: str
    plan_id: str | None
    run_id: str | None


class HistoryMessage(NamedTuple):
    """A message of the history, which is for the model."""

    role: Role
    text: str


class WorkingValue(NamedTuple):
    run_number: int
    data: object


class RecordedTurn(NamedTuple):
    """A turn that may be asked for again. `asking` is the plan with the open questions, if it is another."""

    plan: StoredPlan
    reply: str
    asking: StoredPlan | None
    superseded: str | None


@dataclass
class EarlierRun:
    """A run of one of a task's earlier plans. These fields stand in for the run once it has been pruned."""

    id: str
    plan: StoredPlan
    #: The action of each write that it made, by the id of its step or `for_each` item.
    writes: dict[str, str]
    results: dict[str, object]


@dataclass
class Task:
    """One thing that the user wants: its latest plan, and what they said for it."""

    stored_plan: StoredPlan
    said: list[str] = field(default_factory=list)
    #: How many times in a row its questions were asked with nothing gained.
    asks: int = 1
    #: The context values that the finished steps of a superseded run gave to later steps.
    context: dict[str, object] = field(default_factory=dict)
    #: The runs of its earlier plans that made writes, oldest first. No revision may repeat those writes.
    earlier_runs: list[EarlierRun] = field(default_factory=list)

    @classmethod
    def of(cls, plan: Plan, previous: "Task | None" = None) -> Self:
        """The task for a new plan, or for a revision of `previous`."""
        task = cls(plan.to_dict())
        if previous:
            task.said, task.context, task.earlier_runs = (
                previous.said,
                previous.context,
                previous.earlier_runs,
            )
        vars(task)["plan"] = plan
        return task

    def hear(self, *texts: str | None) -> Self:
        self.said = [*self.said, *filter(None, texts)]
        # The first turn names the task, so it is kept longest.
        while len(self.said) > _TASK_TURNS or (len(self.said) > 2 and sum(map(len, self.said)) > _TASK_CHARS):
            del self.said[1]
        return self

    @property
    def id(self) -> str:
        return str(self.stored_plan["id"])

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.stored_plan)


@dataclass(eq=False)
class RunNote:
    """What the session remembers of a run. The executor holds the run, and each turn reads it again."""

    id: str
    number: int
    started_at: float
    #: What the user said for it.
    request: str
    #: The last status seen. None until the executor has been seen to have the run.
    status: str | None = None
    ended: bool = False
    #: True from the moment that a call decides to cancel the run.
    withdrawn: bool = False

    @property
    def may_go_on(self) -> bool:
        """Whether a cancel must reach the run. An expired one counts, as `reapprove` can revive it."""
        return not self.ended or self.status == RunStatus.EXPIRED


@dataclass
class Session(Stored):
    #: The record's key: the session's id, or its `scoped_key`.
    key: str
    version: int = 0
    owner: str | None = None
    tenant: str | None = None
    #: The latest that a turn's context gave.
    locale: str | None = None
    timezone: str | None = None
    current: Task | None = None
    #: Tasks that a change of topic set aside, the latest first.
    parked: list[Task] = field(default_factory=list)
    runs: list[RunNote] = field(default_factory=list)
    #: The runs that a correction came too late for, until the next new plan.
    too_late_for: list[EarlierRun] = field(default_factory=list)
    runs_started: int = 0
    turns: int = 0
    transcript: list[Line] = field(default_factory=list)
    history: list[HistoryMessage] = field(default_factory=list)
    #: What the user has said since the last turn that gave a plan.
    loose: list[str] = field(default_factory=list)
    #: The latest refusals, and answers that programs made from look-ups. The model sees them as quoted data.
    answers: list[str] = field(default_factory=list)
    working: dict[str, WorkingValue] = field(default_factory=dict)
    found_tools: list[str] = field(default_factory=list)
    #: A digest of each turn id. The latest have a part of that name, which holds a `RecordedTurn`.
    turn_ids: list[str] = field(default_factory=list)
    #: By part name, a digest of the message or form that the recorded turn answered.
    turn_requests: dict[str, str] = field(default_factory=dict)
    #: The files that later turns may need, oldest first. Their bytes are in records of their own.
    files: list[FileNote] = field(default_factory=list)
    #: The names of the files of each message that had any, with its place in `transcript`.
    shown_files: list[tuple[int, tuple[str, ...]]] = field(default_factory=list)
    #: By key, the files that the next save must write.
    unsaved_files: dict[str, File] = field(default_factory=dict)
    outbox: Outbox | None = None
    plan_expired: bool = False
    updated_at: float = 0.0
    _parts: dict[str, str] = field(default_factory=dict)
    _changed_parts: dict[str, str | None] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.key.split(SCOPED, 2)[2] if self.key.startswith(SCOPED) else self.key

    @classmethod
    def from_record(cls, record: Record) -> Self:
        data = _reader().validate_python(record.data)
        earlier_runs = data.pop("earlier_runs", {})
        session = cls(record.key, record.version, record.owner, record.tenant, _parts=dict(record.parts))
        vars(session).update(data)
        for task in session.tasks:
            task.earlier_runs = earlier_runs.get(task.id, [])
        return session

    def to_record(self, kind: str) -> Record:
        self.updated_at = time.time()
        self._trim()
        data = {name: vars(self).get(name) for name in _SessionData.__annotations__} | {
            "current": self.current and _task_data(self.current),
            "parked": list(map(_task_data, self.parked)),
            "runs": list(map(fields_of, self.runs)),
            "too_late_for": list(map(fields_of, self.too_late_for[-_ENDED_RUNS:])),
            "files": list(map(fields_of, self.files)),
            "outbox": self.outbox and fields_of(self.outbox),
            "earlier_runs": {
                t.id: list(map(fields_of, t.earlier_runs[-_ENDED_RUNS:]))
                for t in self.tasks
                if t.earlier_runs
            },
        }
        for name in _LEFT_OUT_IF_EMPTY:
            if not data[name]:
                del data[name]
        return Record(
            kind, self.key, data, self.version, self._changed_parts, owner=self.owner, tenant=self.tenant
        )

    def _trim(self) -> None:
        ended = [run for run in self.runs if run.ended and not self.task(run.id)]
        for run in ended[:-_ENDED_RUNS]:
            self.runs.remove(run)
        before = len(self.transcript)
        self.transcript = _latest(self.transcript, _TRANSCRIPT_ENTRIES, _TRANSCRIPT_CHARS)
        if self.shown_files and (cut := before - len(self.transcript)):
            self.shown_files = [(at - cut, names) for at, names in self.shown_files if at >= cut]
        self.history = _latest(self.history, _HISTORY_MESSAGES, _HISTORY_CHARS)
        del self.loose[:-_LOOSE_TURNS], self.found_tools[:-_TRANSCRIPT_ENTRIES]

    def after_expiry(self) -> "Session":
        """An empty session in this one's place. It still knows the runs that `cancel` must reach."""
        return Session(
            self.key,
            self.version,
            self.owner,
            self.tenant,
            self.locale,
            self.timezone,
            runs=[run for run in self.runs if run.may_go_on],
            runs_started=self.runs_started,
            files=[replace(note, plan_id=NO_PLAN) for note in self.files],
            outbox=self.outbox,
            plan_expired=bool(self.tasks),
            _changed_parts=dict.fromkeys(self._parts),
        )

    @property
    def tasks(self) -> list[Task]:
        """The current one first, then those parked, latest first."""
        return [self.current, *self.parked] if self.current else list(self.parked)

    def outbox_for_owner(self) -> Outbox:
        self.outbox = Outbox.for_owner(self.owner and memory_name(self.owner, self.tenant), self.outbox)
        return self.outbox

    def task(self, plan_id: str | None) -> Task | None:
        return next((task for task in self.tasks if task.id == plan_id), None)

    def run(self, run_id: str) -> RunNote | None:
        return next((run for run in self.runs if run.id == run_id), None)

    def close(self, plan_id: str) -> None:
        """End a task, and forget its values."""
        if self.current and self.current.id == plan_id:
            self.current = None
        self.parked = [task for task in self.parked if task.id != plan_id]

    def reopen(self, run_ids: set[str], before: "Session") -> None:
        """Take back the withdrawal of these runs, and put their tasks where they were `before`."""
        for run in self.runs:
            run.withdrawn &= run.id not in run_ids
        for task in before.tasks:
            if task.id in run_ids and self.task(task.id) is None:
                if self.current is None and task is before.current:
                    self.current = task
                else:
                    self.parked.append(task)

    def close_ended(self) -> None:
        for run in self.runs:
            if run.ended and not run.withdrawn:
                self.finish(run.id)

    def finish(self, plan_id: str) -> None:
        """Close a task whose run has ended. One that only read was a question, so its files wait for a plan again."""
        if self.files and (task := self.task(plan_id)) and not any(step.writes for step in task.plan.calls):
            self.pass_files(plan_id, None)
        self.close(plan_id)

    def attach(self, files: Sequence[File]) -> None:
        """Keep this turn's files for the plan that comes next."""
        for file in files:
            self.files.append(note := FileNote.of(file, self.turns))
            self.unsaved_files[note.key] = file

    def pass_files(self, plan_id: str | None, to: str | None = NO_PLAN) -> None:
        """Give a plan's files, or those that wait for a plan, to another plan or to none."""
        for note in self.files:
            if note.plan_id == plan_id:
                note.plan_id = to

    def forget_loose(self) -> None:
        self.loose = []
        self.pass_files(None)

    def release_files(self) -> list[str]:
        """Forget the files that no later turn needs, and give their keys."""
        keys = [note.key for note in self.files]
        self.files = [
            note
            for note in self.files
            if self.task(note.plan_id) or (note.plan_id is None and self.turns - note.turn <= _LOOSE_TURNS)
        ][-_MOST_FILES:]
        return [key for key in keys if all(note.key != key for note in self.files)]

    def show(self, role: Role, text: str, *, plan_id: str | None = None, run_id: str | None = None) -> None:
        self.transcript.append(Line(role, shorten(text, _TRANSCRIPT_CHARS // 5), plan_id, run_id))

    def show_outcome(self, run_id: str, text: str) -> None:
        """Add a run's report to the transcript, unless that was the last thing said of the run."""
        last = self.last_report(run_id)
        self.show("assistant", text, run_id=run_id)
        if self.transcript[-1] == last:
            self.transcript.pop()

    def last_report(self, run_id: str) -> Line | None:
        return next((line for line in reversed(self.transcript) if line.run_id == run_id), None)

    def mask(self, masker: Masker) -> None:
        """Mask values in the earlier messages, which may have come before they were known to be sensitive."""
        self.transcript = [line._replace(text=masker.text(line.text)) for line in self.transcript]
        self.history = [message._replace(text=masker.text(message.text)) for message in self.history]
        self.answers = masker.data(self.answers)

    def tell_model(self, role: Role, text: str) -> None:
        self.history.append(HistoryMessage(role, shorten(text, _HISTORY_CHARS // 4)))

    def note_answer(self, text: str) -> None:
        self.answers = list(dict.fromkeys([*self.answers, shorten(text, _ANSWER_CHARS)]))[-_ANSWERS:]

    def entries(self) -> list[TranscriptEntry]:
        files = dict(self.shown_files)
        return [TranscriptEntry(*line, files.get(at, ())) for at, line in enumerate(self.transcript)]

    def has_turn(self, turn_id: str) -> bool:
        return _digest(turn_id) in self.turn_ids

    def is_latest_turn(self, turn_id: str) -> bool:
        return self.turn_ids[-1:] == [_digest(turn_id)]

    def recorded_turn(self, turn_id: str, request: object, locale: str | None) -> Turn | None:
        """The turn that this id was given before. `request` is the message or form, as JSON data."""
        name, asked = _digest(turn_id), _digest(canonical(request))
        if name not in self.turn_ids:
            return None
        if name not in self._parts:
            raise Conflict(
                f"The turn {turn_id!r} was taken already, and only the last {_WHOLE_TURNS} can be given again. "
                "Read the session with state(), and give each new message a new turn_id."
            )
        if self.turn_requests.get(name, asked) != asked:
            raise Conflict(
                f"The turn {turn_id!r} was taken already, for another message, so this one was not read. "
                "Give each new message a new turn_id."
            )
        turn = RecordedTurn(*json.loads(self._parts[name]))
        questions = in_language(Plan.from_json(turn.asking or turn.plan).pending_params, locale)
        return Turn(Plan.from_json(turn.plan), turn.reply, questions, turn.superseded)

    def record_turn(self, turn_id: str, request: object, turn: Turn) -> None:
        name = _digest(turn_id)
        asking = self.current.stored_plan if self.current and self.current.id != turn.plan.id else None
        recorded = RecordedTurn(turn.plan.to_dict(), turn.reply, asking, turn.superseded)
        # As text, so that loading the session does not parse turns that nobody asks for.
        self._changed_parts[name] = json.dumps(recorded)
        self.turn_ids = [*self.turn_ids, name][-_TURN_IDS:]
        self.turn_requests[name] = _digest(canonical(request))
        for old in self._parts.keys() - self.turn_ids[-_WHOLE_TURNS:]:
            self._changed_parts[old] = None
            self.turn_requests.pop(old, None)


class _SessionData(TypedDict):
    """Format 1 of a session's record. Each key but the last is the `Session` field of that name."""

    current: Task | None
    parked: list[Task]
    runs: list[RunNote]
    outbox: NotRequired[Outbox | None]
    runs_started: StrictInt
    turns: StrictInt
    transcript: list[Line]
    history: list[HistoryMessage]
    loose: list[str]
    working: dict[str, WorkingValue]
    found_tools: list[str]
    turn_ids: list[str]
    plan_expired: bool
    updated_at: float
    turn_requests: NotRequired[dict[str, str]]
    too_late_for: NotRequired[list[EarlierRun]]
    answers: NotRequired[list[str]]
    files: NotRequired[list[FileNote]]
    shown_files: NotRequired[list[tuple[int, tuple[str, ...]]]]
    locale: NotRequired[str]
    timezone: NotRequired[str]
    #: `Task.earlier_runs` by task id. It is kept apart, as older readers refuse a task with unknown keys.
    earlier_runs: NotRequired[dict[str, list[EarlierRun]]]


_LEFT_OUT_IF_EMPTY = _SessionData.__optional_keys__ - {"outbox"}


@cache
def _reader() -> TypeAdapter[_SessionData]:
    return TypeAdapter(_SessionData)


_Message = TypeVar("_Message", Line, HistoryMessage)


def _latest(messages: list[_Message], most: int, chars: int) -> list[_Message]:
    """The last messages that fit both limits."""
    messages = messages[-most:]
    excess = sum(len(message.text) for message in messages) - chars
    while excess > 0:
        excess -= len(messages.pop(0).text)
    return messages


def _task_data(task: Task) -> dict[str, object]:
    return {name: value for name, value in fields_of(task).items() if name != "earlier_runs"}


def scoped_key(session_id: str, caller: Caller) -> str:
    return f"{SCOPED}{_digest(canonical([caller.tenant, caller.owner]))}{SCOPED}{session_id}"


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=10).hexdigest()
