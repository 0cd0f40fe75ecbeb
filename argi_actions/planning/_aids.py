"""What the types of the actions' parameters bring to a planner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from argi_actions.planning._prompt import Contributor
from argi_actions.tools import ToolRegistry


@dataclass(frozen=True)
class PlanningAids:
    """What a parameter's type brings to any planner: give it from `planning_aids()` on `Annotated` metadata.

    Its `contributors`, `lookups` and `corrections` are added to the planner's own.
    """

    contributors: Sequence[Contributor] = ()
    lookups: Sequence[Any] = ()
    corrections: Sequence[Callable[..., Any]] = ()


def aids_of(registry: ToolRegistry) -> list[PlanningAids]:
    sources = {
        id(item): item
        for tool in registry
        for parameter in tool.params.values()
        for item in parameter.metadata
        if hasattr(item, "planning_aids")
    }
    # Several annotations may bring the very same aids.
    return list({id(aids): aids for aids in [s.planning_aids() for s in sources.values()]}.values())
