"""Who runs next. A chooser is asked between rounds, and keeps nothing: all that it knows is in the run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from argi_actions._json import to_data
from argi_actions._sync import call_app
from argi_actions.agents._teams.members import BaseMember
from argi_actions.agents._teams.record import Stop, TeamRun
from argi_actions.agents._teams.result import TeamStatus, Turn
from argi_actions.errors import UsageError
from argi_actions.execution._ledger import digest
from argi_actions.tools._masking import Masker

ExitTest = str | Callable[[Mapping[str, Any]], Any]


@dataclass(frozen=True)
class Choice:
    """The members of the next round, which run together."""

    members: Sequence[BaseMember]
    note: str = ""


def masker_of(run: TeamRun, members: Iterable[BaseMember]) -> Masker:
    """Masks every value that has stood under a key which some member takes as sensitive."""
    keys = [key for member in members for key in member.sensitive]
    return Masker(given.get(key) for key in keys for given in (run.inputs, *(t.gave for t in run.turns)))


class Progress:
    """A run between two rounds. `context` holds the keys of the caller's context."""

    def __init__(
        self, run: TeamRun, members: Mapping[str, BaseMember], context: Collection[str] = ()
    ) -> None:
        self.run, self.context = run, context
        self.members = list(members.values())
        self.state = run.state()
        self.latest = {turn.member: turn for turn in run.turns}
        #: Who wrote each key that is no longer an input.
        self.writers = {key: members[turn.member] for turn in run.turns for key in turn.gave}

    def typed_state(self) -> dict[str, Any]:
        return {
            key: self.writers[key].typed(key, data) if key in self.writers else data
            for key, data in to_data(self.state).items()
        }

    def lacks(self, member: BaseMember) -> list[str]:
        return member.lacks(self.state, self.context)

    def inputs_digest(self, member: BaseMember) -> str:
        return digest({key: self.state[key] for key in member.reads if key in self.state})

    def has_new_inputs(self, member: BaseMember) -> bool:
        """Whether the member has had no turn on its inputs as they are now."""
        return member.name not in self.latest or self.latest[member.name].saw != self.inputs_digest(member)

    def failure(self) -> Stop | None:
        """The first turn of the last round that did not succeed."""
        last_round = (turn for turn in self.run.turns if turn.round == self.run.round)
        return next((stop_for(turn) for turn in last_round if turn.status is not TeamStatus.SUCCEEDED), None)

    async def exit_reason(self, until: ExitTest | None) -> Stop | None:
        if isinstance(until, str):
            passed, reason = self.state.get(until), f"{until!r} was set."
        else:
            passed, reason = until and await call_app(until, self.typed_state()), "The exit test passed."
        return Stop(TeamStatus.SUCCEEDED, reason) if passed else None


def stop_for(turn: Turn) -> Stop:
    return Stop(turn.status, turn.describe())


def at_limit(max_rounds: int) -> Stop:
    return Stop(TeamStatus.LIMIT_REACHED, f"It had not finished after max_rounds={max_rounds}.")


def together(candidates: Sequence[BaseMember]) -> Choice:
    """Of those that write the same key, only the first runs in this round."""
    chosen, taken = [], set[str]()
    for member in candidates:
        if taken.isdisjoint(member.gives):
            chosen.append(member)
            taken.update(member.gives)
    return Choice(chosen)


class Chooser(ABC):
    #: Stored with each run, so that no other kind of team goes on with it.
    kind: str

    def check_members(self, members: Sequence[BaseMember]) -> None:  # noqa: B027
        """Raise `UsageError` if these members could never make such a team."""

    def check_start(self, progress: Progress) -> None:  # noqa: B027
        """Raise `UsageError` if the run is bound to fail halfway for want of an input."""

    @abstractmethod
    async def choose(self, progress: Progress) -> Choice | Stop: ...


def _require_inputs(member: BaseMember, state: Collection[str], context: Collection[str]) -> None:
    if missing := member.lacks(state, context):
        where = "the inputs or in context=" if missing[0] in member.from_context else "the inputs"
        raise UsageError(
            f"{member.name} reads {missing[0]!r}, which nothing writes before it. Give it in {where}."
        )


def require_writer(key: object, members: Sequence[BaseMember], advice: str) -> None:
    written = dict.fromkeys(key for member in members for key in member.gives)
    if key not in written:
        raise UsageError(f"No member writes {key!r}; they write: {', '.join(written) or 'nothing'}. {advice}")


class Sequential(Chooser):
    kind = "sequential"

    def check_start(self, progress: Progress) -> None:
        state = set(progress.state)
        for member in progress.members:
            _require_inputs(member, state, progress.context)
            state.update(member.gives)

    async def choose(self, progress: Progress) -> Choice | Stop:
        rest = progress.members[len(progress.run.turns) :]
        return progress.failure() or (Choice(rest[:1]) if rest else _ALL_RAN)


class Parallel(Chooser):
    kind = "parallel"

    def check_members(self, members: Sequence[BaseMember]) -> None:
        first_writers = together(members).members
        if clash := next((member for member in members if member not in first_writers), None):
            raise UsageError(f"{clash.name} writes a key that another member writes. Give each its own key.")

    def check_start(self, progress: Progress) -> None:
        for member in progress.members:
            _require_inputs(member, progress.state, progress.context)

    async def choose(self, progress: Progress) -> Choice | Stop:
        return (progress.failure() or _ALL_RAN) if progress.run.turns else Choice(progress.members)


_ALL_RAN = Stop(TeamStatus.SUCCEEDED, "Every member has run.")
_NAME_THE_EXIT = "Name a key that one writes in until=, or give it a function of the state."


@dataclass
class _Repeating(Chooser):
    until: ExitTest | None
    max_rounds: int

    def check_members(self, members: Sequence[BaseMember]) -> None:
        if self.until is not None and not callable(self.until):
            require_writer(self.until, members, _NAME_THE_EXIT)


class Loop(_Repeating, Sequential):
    kind = "loop"

    async def choose(self, progress: Progress) -> Choice | Stop:
        passes, position = divmod(len(progress.run.turns), len(progress.members))
        # A key escalates as soon as it is set. A function may read any key, so it waits for a whole pass.
        testable = progress.run.turns and (position == 0 or isinstance(self.until, str))
        if stop := progress.failure() or (await progress.exit_reason(self.until) if testable else None):
            return stop
        return (
            at_limit(self.max_rounds) if passes >= self.max_rounds else Choice([progress.members[position]])
        )


class Peers(_Repeating):
    kind = "peers"

    async def choose(self, progress: Progress) -> Choice | Stop:
        if stop := progress.failure() or await progress.exit_reason(self.until):
            return stop
        if ready := [m for m in progress.members if not progress.lacks(m) and progress.has_new_inputs(m)]:
            return at_limit(self.max_rounds) if progress.run.round >= self.max_rounds else together(ready)
        waiting = "".join(
            f" {m.name} lacks {progress.lacks(m)[0]!r}." for m in progress.members if progress.lacks(m)
        )
        if self.until is None and not waiting:
            return Stop(TeamStatus.SUCCEEDED, "No member's inputs change any more.")
        return Stop(TeamStatus.UNREACHABLE, f"No member has new inputs, and the work is not done.{waiting}")


@dataclass
class Goal(Chooser):
    """No member runs twice, so it needs no cap."""

    goal: str

    def __post_init__(self) -> None:
        self.kind = f"goal {self.goal}"

    def check_members(self, members: Sequence[BaseMember]) -> None:
        require_writer(self.goal, members, "The goal is an action's context_key, or what a Member writes.")

    async def choose(self, progress: Progress) -> Choice | Stop:
        route = self.route(progress)
        if isinstance(route, Stop):
            return route
        ready, coming = [], set[str]()
        for member in route:
            if coming.isdisjoint(member.reads):
                ready.append(member)
            coming.update(member.gives)
        return together(ready)

    def route(self, progress: Progress) -> list[BaseMember] | Stop:
        """The members that lead to the goal, each after those that it needs."""
        if self.goal in progress.state:
            return Stop(TeamStatus.SUCCEEDED, f"The goal {self.goal!r} is reached.")
        unused = [member for member in progress.members if member.name not in progress.latest]
        reachable = _reachable(unused, progress.state, progress.context)
        if self.goal in reachable:
            return list(_work_back(self.goal, unused, set(progress.state), progress.context))
        causes = [turn.describe() for turn in progress.run.turns if turn.status is not TeamStatus.SUCCEEDED]
        wanted = [self.goal]
        for key in wanted:
            for member in unused:
                if key in member.gives and (missing := member.lacks(reachable, progress.context)):
                    causes.append(f"{member.name} lacks {missing[0]!r}.")
                    wanted += [each for each in missing if each not in wanted]
        reason = " ".join([f"Nothing can give {self.goal!r}.", *dict.fromkeys(causes)])
        by_model = any(
            t.status is TeamStatus.MODEL_FAILED and t.round == progress.run.round for t in progress.run.turns
        )
        return Stop(TeamStatus.MODEL_FAILED if by_model else TeamStatus.UNREACHABLE, reason)


def _reachable(members: Sequence[BaseMember], have: Collection[str], context: Collection[str]) -> set[str]:
    keys, size = set(have), -1
    while len(keys) != size:
        size = len(keys)
        for member in members:
            if not member.lacks(keys, context):
                keys.update(member.gives)
    return keys


def _work_back(
    key: str, members: Sequence[BaseMember], have: set[str], context: Collection[str]
) -> Iterator[BaseMember]:
    """Take the first producer of a reachable key that can do without that key, which rules out cycles."""
    others = [member for member in members if key not in member.gives]
    producers = [member for member in members if key in member.gives]
    if len(producers) > 1:
        reachable = _reachable(others, have, context)
        producers = [member for member in producers if not member.lacks(reachable, context)]
    while missing := producers[0].lacks(have, context):
        yield from _work_back(missing[0], others, have, context)
    have.update(producers[0].gives)
    yield producers[0]
