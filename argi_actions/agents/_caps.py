"""A sub-agent or a team's agent has its own executor, which must not be a way around its parent's caps."""

from argi_actions.errors import UsageError
from argi_actions.execution import Executor
from argi_actions.storage import MemoryStore


def require_same_caps(parent: Executor, child: Executor, name: str) -> None:
    """Refuse a child that could make the parent's capped writes without counting them."""
    if parent._caps is None:
        return
    shared = [tool.name for tool in child.registry if tool.name in parent._tools and not tool.read_only]
    needed = parent._caps.names_on(shared)
    remedy = "Give it executor=PlanExecutor(..., caps=, store=) with the same caps and store."
    for cap in needed:
        if not (child._caps and cap in child._caps.names_on(shared)):
            raise UsageError(f"The agent {name!r} could pass the cap on {cap}, which it lacks. {remedy}")
    # Two objects may well be one database, but a store in memory is shared with no other.
    in_memory = isinstance(parent.store, MemoryStore) or isinstance(child.store, MemoryStore)
    if needed and in_memory and parent.store is not child.store:
        raise UsageError(f"The agent {name!r} would count the cap on {needed[0]} in another store. {remedy}")
