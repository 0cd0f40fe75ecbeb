"""What every request needs to know of programs. The evaluator is loaded only when there is one to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from argi_actions.chat import ChatClient, Usage
from argi_actions.planning._picks import Picker
from argi_actions.plans import Plan
from argi_actions.plans._binding import BadDocument
from argi_actions.tools import Tool
from argi_actions.tools._runtime import ToolRuntime


@dataclass
class ProgramAids:
    """What one request's programs may use. `model` picks unless there is a `picker`, and `spent` has its tokens."""

    lookups: Mapping[str, Tool] = field(default_factory=dict)
    runtime: ToolRuntime = field(default_factory=ToolRuntime)
    picker: Picker | None = None
    model: ChatClient | None = None
    #: When to give up, by `time.monotonic()`.
    ends: float | None = None
    spent: list[Usage] = field(default_factory=list)


def source_in(document: object) -> str | None:
    """The program of a plan document, if it is one. Raises `BadDocument`."""
    if not isinstance(document, Mapping) or document.get("program") is None:
        return None
    if not isinstance(document["program"], str) or not document["program"].strip():
        raise BadDocument("unreadable", 'The plan\'s "program" must be the text of a program.')
    if document.get("steps") or document.get("drop"):
        raise BadDocument("unreadable", 'The plan must have "program" or "steps", and not both.')
    return str(document["program"])


def waits_in_program(plan: Plan) -> bool:
    return bool(plan.program and plan.program_state and plan.pending_params)
