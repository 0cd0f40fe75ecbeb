"""The latest plans of a session, with their prompts. A session itself keeps only those still open."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict

from argi_actions._json import compact
from argi_actions.conversation import Turn
from argi_actions.errors import FormatError, StoreError
from argi_actions.planning._prompt import Prompt
from argi_actions.plans._sensitive import masker_for
from argi_actions.storage import Record, Store
from argi_actions.storage._repository import Repository, Stored
from argi_actions.tools._events import logger
from argi_actions.tools._ownership import APP, Caller

_MOST_PLANS = 30
_SECONDS_KEPT = 7 * 24 * 3600
_WRITE_ATTEMPTS = 5


class Trace(TypedDict):
    plan: dict[str, Any]
    reply: str
    prompt: list[dict[str, str]] | None


@dataclass
class _SessionTraces(Stored):
    """Each trace is a part of the record, named by its plan's id. Only new ones are written."""

    session_id: str
    caller: Caller
    traces: dict[str, Trace] = field(default_factory=dict)
    stored_parts: frozenset[str] = frozenset()
    version: int = 0

    @classmethod
    def from_record(cls, record: Record) -> Self:
        traces = {plan_id: record.parts[plan_id] for plan_id in record.data["plans"]}
        return cls(record.key, Caller.owning(record), traces, frozenset(record.parts), record.version)

    def to_record(self, kind: str) -> Record:
        kept = dict(list(self.traces.items())[-_MOST_PLANS:])
        parts = {plan_id: kept.get(plan_id) for plan_id in kept.keys() ^ self.stored_parts}
        data, owner, tenant = {"plans": list(kept)}, self.caller.owner, self.caller.tenant
        return Record(kind, self.session_id, data, self.version, parts, owner=owner, tenant=tenant)


def _shown(prompt: Prompt) -> list[dict[str, str]]:
    """A prompt's messages as text. The tools that it offers follow the first message, under the role "tools"."""
    shown = []
    for message in prompt.messages:
        lines = [message.content, *(f"{call.name}({call.arguments})" for call in message.tool_calls)]
        shown.append({"role": message.role, "content": "\n".join(filter(None, lines))})
    if tools := [f"{tool.name}: {tool.description}\n{compact(tool.parameters)}" for tool in prompt.tools]:
        shown.insert(1, {"role": "tools", "content": "\n\n".join(tools)})
    return shown


class Traces:
    def __init__(self, store: Store) -> None:
        self._records = Repository(store, "studio", _SessionTraces, "studio trace")

    async def read(self, session_id: str, caller: Caller) -> dict[str, Trace]:
        """By plan id, the oldest first."""
        found = await self._records.find(session_id, APP.sees)
        return found.traces if found and caller == found.caller else {}

    async def add(self, session_id: str, caller: Caller, turn: Turn, prompt: Prompt | None) -> None:
        plan = replace(turn.plan, program_state=None).to_dict()
        shown = masker_for(turn.plan.steps).data(_shown(prompt)) if prompt else None
        trace = Trace(plan=plan, reply=turn.reply, prompt=shown)
        # The turn is saved already, and must not be reported as failed for the lack of its trace.
        try:
            for _ in range(_WRITE_ATTEMPTS):
                if await self._append(session_id, caller, turn.plan.id, trace):
                    return
        except (StoreError, FormatError) as error:
            logger.warning("The studio could not keep a plan's trace: %s", error)

    async def delete(self, session_id: str) -> None:
        await self._records.delete(session_id)

    async def _append(self, session_id: str, caller: Caller, plan_id: str, trace: Trace) -> bool:
        if (found := await self._records.find(session_id, APP.sees)) is None:
            await self._records.prune(_SECONDS_KEPT)
            found = _SessionTraces(session_id, caller)
        if caller != found.caller:  # The session has been claimed, or made again under the same id.
            found.caller, found.traces = caller, {}
        if plan_id in found.traces:
            return True
        found.traces[plan_id] = trace
        return await self._records.save(found)
