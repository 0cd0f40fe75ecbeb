"""A team's members and inputs as the app gave them, checked early."""

from collections.abc import Mapping, Sequence
from typing import Any

from argi_actions._json import exact_data
from argi_actions.agents._agent import Agent
from argi_actions.agents._caps import require_same_caps
from argi_actions.agents._teams.members import ActionMember, AgentMember, BaseMember, Member
from argi_actions.errors import UsageError
from argi_actions.execution import Executor, PlanExecutor
from argi_actions.storage import MemoryStore, Store
from argi_actions.storage._store import require_store
from argi_actions.tools import Tool, ToolRegistry


def flattened(members: Any) -> list[Tool | Member]:
    """In the order given. An object or a module stands for all of its actions."""
    found: list[Tool | Member] = []
    for source in members if isinstance(members, list | tuple) else [members]:
        if isinstance(source, Agent):
            raise UsageError(f"Say which keys {source.name!r} uses: Member(agent, reads=[...], writes=...).")
        found += [source] if isinstance(source, Member) else ToolRegistry(source)
    if not found:
        raise UsageError("A team needs at least one member.")
    return found


def by_name(members: Sequence[Tool | Member], executor: Executor, store: Store) -> dict[str, BaseMember]:
    require_store(store)
    named: dict[str, BaseMember] = {}
    for member in members:
        if member.name in named:
            raise UsageError(f"Two members are named {member.name!r}. Give one another name=.")
        if isinstance(member, Member):
            require_same_caps(executor, member.agent.executor, member.name)
            named[member.name], theirs = AgentMember(member), member.agent.store
        elif tool := executor.registry.get(member.name):
            named[member.name] = ActionMember(tool, executor)
            theirs = executor.store if isinstance(executor, PlanExecutor) else store
        else:
            raise UsageError(
                f"The executor does not have the member {member.name!r}. Give both the same actions."
            )
        # A run that outlived the record of a member's writes would make them again.
        if isinstance(theirs, MemoryStore) and not isinstance(store, MemoryStore):
            holder = "its agent" if isinstance(member, Member) else "the executor"
            raise UsageError(
                f"{member.name} would forget its work in a restart. Give {holder} the team's store= too."
            )
    return named


def checked_inputs(inputs: Any, members: Sequence[BaseMember]) -> dict[str, Any]:
    """The inputs as JSON."""
    if not isinstance(inputs, Mapping) or not all(isinstance(key, str) for key in inputs):
        raise UsageError('A team\'s inputs are a dict with text keys, such as {"topic": "tides"}.')
    state = {}
    for key, value in inputs.items():
        try:
            state[key] = exact_data(value)
            # FromContext converts nothing, so only a producer's return type could turn the JSON back.
            injected = any(key in m.from_context for m in members) and not any(
                key in m.gives for m in members
            )
            survives = not injected or state[key] == value
        except ValueError:
            survives = False
        if not survives:
            raise UsageError(
                f"Inputs are stored as JSON, and {key!r} is a {type(value).__name__} that would not come back "
                "as it is. Pass it in context=, and take it with FromContext."
            )
    return state
