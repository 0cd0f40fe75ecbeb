"""An agent's own record: the dialogue, and which run it waits for. What has run is in the ledger."""

import functools
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self, get_type_hints

from pydantic import TypeAdapter

from argi_actions._json import compact
from argi_actions.agents._result import AgentStatus
from argi_actions.chat import Message, Usage
from argi_actions.execution import ExecutionResult
from argi_actions.execution._caps_groups import current_group
from argi_actions.execution._ledger import digest
from argi_actions.plans import Plan
from argi_actions.plans._steps import call_key, parent_id
from argi_actions.storage._repository import Stored
from argi_actions.storage._store import Record

_REQUESTS_KEPT = 20
_TURN_IDS_KEPT = 1_000
_RUNS_KEPT = 200
_HISTORY_CHARS = 400_000
_RESULT_CHARS = 400_000


class Write(NamedTuple):
    """A write that has been made. `signature` is the same for the same call."""

    action: str
    signature: str


@dataclass
class Request:
    """One request, and how far it has come. `delegated` means that another agent's model wrote it."""

    text: str = ""
    number: int = 0
    turn_id: str | None = None
    delegated: bool = False
    turns: int = 0
    usage: Usage = Usage()
    output: str = ""
    value: Any = None
    error: str | None = None
    run_ids: list[str] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    #: For a sub-agent or a team's member: the group of runs that its caller's request began.
    group: str | None = None


@dataclass
class Batch:
    """A model turn's calls. It is saved before it runs, so every worker runs this plan under this id.

    `answers` has what the model will be told of the calls that are no step of the plan, by position.
    """

    run_id: str
    plan: Plan
    answers: dict[str, Message]


@dataclass
class Session(Stored):
    """`said` is the user's words, and `results` is what the model was shown. A grounded value must be in one.

    `working` has the context keys that steps added. `open_plan` is a planner's plan that waits for an answer.
    """

    id: str
    owner: str | None
    version: int = 0
    status: AgentStatus = AgentStatus.COMPLETED
    # Random, so that a session made again under an old id never meets the old one's runs.
    run_prefix: str = field(default_factory=lambda: os.urandom(12).hex())
    batches: int = 0
    request: Request = field(default_factory=Request)
    batch: Batch | None = None
    open_plan: Plan | None = None
    messages: list[Message] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    results: dict[str, Any] = field(default_factory=dict)
    working: dict[str, Any] = field(default_factory=dict)
    found_tools: list[str] = field(default_factory=list)
    skills: list[str] = field(default_factory=list)
    past_turn_ids: list[str] = field(default_factory=list)
    tenant: str | None = None
    #: Those of the latest request's context, which hold whoever goes on with it.
    locale: str | None = None
    timezone: str | None = None
    #: The names in `results` of those that outsiders can write.
    untrusted: list[str] = field(default_factory=list)

    def begin(self, text: str, turn_id: str | None, users_words: list[str] | None, max_history: int) -> None:
        """Start on a request. `users_words` are given where `text` was written by another agent's model."""
        if self.request.turn_id is not None:
            self.past_turn_ids = [*self.past_turn_ids, self.request.turn_id][-_TURN_IDS_KEPT:]
        self.request = Request(text, self.request.number + 1, turn_id, delegated=users_words is not None)
        self.request.group = current_group.get()
        self.said = [*self.said, *([text] if users_words is None else users_words)][-_REQUESTS_KEPT:]
        self.messages = [*_trimmed(self.messages, max_history), Message("user", text)]
        self.status = AgentStatus.RUNNING

    @property
    def group(self) -> str:
        """All the runs of one request count as one for a cap."""
        return self.request.group or f"{self.run_prefix}:{self.request.number}"

    @property
    def can_go_on(self) -> bool:
        """Whether a resume, a decision or an answer could take the latest request further."""
        return self.status.unfinished or self.status in (AgentStatus.FAILED, AgentStatus.NEEDS_INPUT)

    def end(self, status: AgentStatus, output: str = "", error: str | None = None) -> None:
        self.status, self.request.output, self.request.error = status, output, error

    def queue(self, plan: Plan, answers: Mapping[str, Message] | None = None) -> None:
        self.batches += 1
        self.batch = Batch(self._run_id(self.batches), plan, dict(answers or {}))
        self.request.run_ids.append(self.batch.run_id)

    @property
    def latest_run_ids(self) -> list[str]:
        """The newest first."""
        return [self._run_id(number) for number in range(self.batches, 0, -1)[:_RUNS_KEPT]]

    def _run_id(self, number: int) -> str:
        return f"{self.run_prefix}-{number}"

    def result_name(self, step_id: str) -> str:
        """How a plan refers to a result of the latest run."""
        return f"r{self.batches}.{step_id}"

    def keep_results(self, run: ExecutionResult) -> None:
        """Keep what later turns need of the batch's run, which has ended."""
        assert self.batch is not None
        self.working |= run.context
        hidden = {parent_id(step.id) for step in run.steps if not step.shown}
        made = [step for step in run.steps if step.writes and step.status == "SUCCEEDED"]
        planned = signatures(self.batch.plan)
        for step in self.batch.plan.calls:
            if step.id in run.data and step.id not in hidden:
                self.results[self.result_name(step.id)] = run.data[step.id]
                self.untrusted += [self.result_name(step.id)] if step.untrusted else []
            # As it was called and as it was planned, since it may come back in either form.
            items = (
                replace(step, args=s.args or {}, for_each=None) for s in made if parent_id(s.id) == step.id
            )
            if called := [digest(*call_key(item), ()) for item in items]:
                self.request.writes += [
                    Write(step.action, each) for each in sorted({planned[step.id], *called})
                ]
        sizes = {name: len(compact(data)) for name, data in self.results.items()}
        total = sum(sizes.values())
        for name, size in sizes.items():
            if total > _RESULT_CHARS:
                del self.results[name]
                total -= size
        self.untrusted = [name for name in self.untrusted if name in self.results]

    def to_record(self, kind: str) -> Record:
        batch = self.batch and {
            "run_id": self.batch.run_id,
            "plan": self.batch.plan.to_dict(),
            "answers": {step_id: _stored_form(answer) for step_id, answer in self.batch.answers.items()},
        }
        request = asdict(self.request) | {"writes": list(map(list, self.request.writes))}
        data = {
            **{name: getattr(self, name) for name in _STORED_AS_IS},
            **{name: value for name in _STORED_IF_SET if (value := getattr(self, name))},
            "status": self.status.value,
            "task": {"request": request.pop("text"), **request},
            "batch": batch,
            "open_plan": self.open_plan and self.open_plan.to_dict(),
            "messages": list(map(_stored_form, self.messages)),
        }
        keep = bool(batch) and self.status.unfinished
        return Record(kind, self.id, data, self.version, {}, self.status.value, self.owner, keep, self.tenant)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        data = record.data
        if batch := data["batch"]:
            answers = read_as(dict[str, Message], batch["answers"])
            batch = Batch(read_as(str, batch["run_id"]), Plan.from_json(batch["plan"]), answers)
        return cls(
            record.key,
            record.owner,
            record.version,
            AgentStatus(data["status"]),
            request=read_as(Request, {**data["task"], "text": data["task"]["request"]}),
            batch=batch,
            open_plan=data["open_plan"] and Plan.from_json(data["open_plan"]),
            **{name: read_as(_TYPES[name], data[name]) for name in (*_STORED_AS_IS, "messages")},
            **{name: read_as(_TYPES[name], data[name]) for name in _STORED_IF_SET if name in data},
        )


_TYPES = get_type_hints(Session)
_STORED_AS_IS = (
    "run_prefix",
    "batches",
    "said",
    "results",
    "working",
    "found_tools",
    "skills",
    "past_turn_ids",
)
_STORED_IF_SET = ("tenant", "locale", "timezone", "untrusted")
_adapter = functools.cache(TypeAdapter)


def read_as(declared: Any, data: object) -> Any:
    """Stored JSON as its declared type. Raises `ValueError` if it does not fit."""
    return _adapter(declared).validate_python(data)


def signatures(plan: Plan) -> dict[str, str]:
    """By step, a digest that is the same for the same call, made from the results of the same calls."""
    found: dict[str, str] = {}
    for step in plan.calls:
        inputs = [found.get(used) for used in step.depends_on]
        found[step.id] = digest(*call_key(step), inputs)
    return found


def _stored_form(message: Message) -> dict[str, Any]:
    return {key: value for key, value in asdict(message).items() if value}


def _size(message: Message) -> int:
    return len(message.content) + sum(len(call.arguments) for call in message.tool_calls)


def _trimmed(messages: list[Message], limit: int) -> list[Message]:
    """The end of a dialogue. It starts with a user's message, so that no call is parted from its result."""
    if len(messages) <= limit and sum(map(_size, messages)) <= _HISTORY_CHARS:
        return messages
    # Every trim empties the provider's prompt cache, so it makes room for several requests.
    start, size = len(messages), 0
    for index in reversed(range(len(messages))[-(limit - limit // 4) :]):
        size += _size(messages[index])
        if size > _HISTORY_CHARS * 0.75:
            break
        if messages[index].role == "user":
            start = index
    if start == len(messages) and limit >= 2:
        # One long request must not leave its follow-up with no context: its question and answer stay.
        asked = [message for message in messages if message.role == "user"][-1:]
        answered = [m for m in messages[-1:] if m.role == "assistant" and not m.tool_calls]
        return asked + answered
    return messages[start:]
