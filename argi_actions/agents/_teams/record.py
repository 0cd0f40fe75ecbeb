"""The record of one team run: its inputs, and a part for each turn. The state is derived from them."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from argi_actions.agents._session import read_as
from argi_actions.agents._teams.result import TeamStatus, Turn
from argi_actions.chat import Usage
from argi_actions.storage._repository import Stored
from argi_actions.storage._store import Record


class Stop(NamedTuple):
    status: TeamStatus
    reason: str


@dataclass
class TeamRun(Stored):
    """`team` is the kind of team and its members' names. `context_keys` names the context's keys in use."""

    id: str
    owner: str | None
    team: list[str]
    inputs: dict[str, Any]
    context_keys: list[str]
    turns: list[Turn] = field(default_factory=list)
    stop: Stop | None = None
    usage: Usage = Usage()
    version: int = 0
    #: The positions of the turns that changed since the last save.
    changed: set[int] = field(default_factory=set)
    #: Those of the context that started the run.
    tenant: str | None = None
    locale: str | None = None
    timezone: str | None = None

    @property
    def round(self) -> int:
        return self.turns[-1].round if self.turns else 0

    def open_turns(self) -> dict[int, Turn]:
        return {at: turn for at, turn in enumerate(self.turns) if turn.status.unfinished}

    def state(self, before_round: int | None = None) -> dict[str, Any]:
        """The members of one round all see the state that the round began with."""
        state = dict(self.inputs)
        for turn in self.turns:
            if before_round is None or turn.round < before_round:
                state.update(turn.gave)
        return state

    def set_turn(self, at: int, turn: Turn) -> None:
        if self.turns[at : at + 1] != [turn]:
            self.turns[at : at + 1] = [turn]
            self.changed.add(at)

    def current_status(self) -> Stop:
        """Why the run has ended, or what it waits for."""
        waiting = self.open_turns().values()
        for status, words in _WAITS.items():
            names = ", ".join(turn.member for turn in waiting if turn.status is status)
            # A write in doubt needs someone's attention even after the run was stopped.
            if names and (self.stop is None or status is TeamStatus.IN_DOUBT):
                return Stop(status, words.format(names))
        return self.stop or Stop(TeamStatus.QUEUED, "The run can go on, if it is resumed.")

    def to_record(self, kind: str) -> Record:
        status = self.current_status().status
        head = {
            "team": self.team,
            "context_keys": self.context_keys,
            "turns": len(self.turns),
            "stop": self.stop and {"status": self.stop.status.value, "reason": self.stop.reason},
            "usage": asdict(self.usage),
            **{name: value for name in _STORED_IF_SET if (value := getattr(self, name))},
        }
        parts = {
            f"turn:{at}": {**asdict(self.turns[at]), "status": self.turns[at].status.value}
            for at in self.changed
        }
        if not self.version:
            parts["inputs"] = self.inputs
        return Record(
            kind, self.id, head, self.version, parts, status.value, self.owner, status.unfinished, self.tenant
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        head, parts = record.data, record.parts
        return cls(
            record.key,
            record.owner,
            read_as(list[str], head["team"]),
            read_as(dict[str, Any], parts["inputs"]),
            read_as(list[str], head["context_keys"]),
            [read_as(Turn, parts[f"turn:{at}"]) for at in range(head["turns"])],
            read_as(Stop | None, head["stop"]),
            read_as(Usage, head["usage"]),
            record.version,
            **{name: read_as(str, head[name]) for name in _STORED_IF_SET if name in head},
        )


_STORED_IF_SET = ("tenant", "locale", "timezone")
_WAITS = {
    TeamStatus.IN_DOUBT: "Someone must check whether a write took effect, and resolve it: {}.",
    TeamStatus.AWAITING_APPROVAL: "Waiting for approval: {}.",
    TeamStatus.RUNNING: "Another worker is running {}.",
}
