"""A run as the API gives it: what this user may see of it, and what the page would otherwise work out."""

from collections import defaultdict
from typing import Any

from argi_actions._serving.requests import User, caller_of
from argi_actions.execution import ExecutionResult
from argi_actions.execution._search import short_id, words_of
from argi_actions.execution._totals import totals_of
from argi_actions.studio._plan_view import plan_for
from argi_actions.tools import Approval

# The other details of a history entry may repeat a hidden result.
_DETAILS_FOR_OWNERS = ("request", "not_before", "role", "reason", "error", "outcome", "attempt")


def whole_run(run: ExecutionResult, user: User) -> dict[str, Any]:
    history = [entry.to_dict() for entry in run.history]
    for entry in () if user.reviewer else history:
        entry["details"] = {k: v for k, v in entry["details"].items() if k in _DETAILS_FOR_OWNERS}
    return _as_data(run, user) | {"history": history}


def says(run: ExecutionResult, text: str, user: User) -> bool:
    """Whether a run that a search found has the words where this user sees them.

    Otherwise a search could test guesses at an argument that was made from a hidden result.
    """
    if user.reviewer or not any(run._hidden_arguments().values()):
        return True
    data = listed_run(run, user)
    calls = (*data["plan"]["steps"], *data["steps"], *data["approvals"], *data["decisions"])
    seen = (words_of([each["action"], each["args"], each.get("edited_args")]) for each in calls)
    return words_of(text) <= words_of([data["request"], data["short_id"]]).union(*seen)


def _as_data(run: ExecutionResult, user: User) -> dict[str, Any]:
    """A reviewer must see all that they approve, even an argument that was made from a hidden result."""
    data = run.to_dict(public=not user.reviewer, reveal=user.reviewer)
    origin = run.history[0].details if run.history else {}
    return data | {
        "short_id": short_id(run.run_id) or run.run_id,
        "request": origin.get("request"),
        # Not even a reviewer can open someone else's conversation.
        "session_id": origin.get("session_id") if caller_of(user).owns(run) else None,
        "batches": _batches(run, data["approvals"]),
    }


def listed_run(run: ExecutionResult, user: User) -> dict[str, Any]:
    """Without its results and its history, which may be long."""
    data = _as_data(run, user)
    data["plan"] = data["plan"] and plan_for(user, data["plan"])
    data.pop("history", None)
    for step in data["steps"]:
        del step["value"]
    return data


def _batches(run: ExecutionResult, shown: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The open approvals that one person could give together: those of one role, if there are several."""
    by_role: dict[str | None, list[Approval]] = defaultdict(list)
    for approval in run.approvals:
        if approval.id not in run.outdated:
            by_role[approval.role].append(approval)
    # A sum would give away what is masked.
    is_whole = all(
        (each.args, each.quote) == (data["args"], data["quote"])
        for each, data in zip(run.approvals, shown, strict=True)
    )
    return [
        {
            "role": role,
            "approval_ids": [each.id for each in approvals],
            "totals": {name: f"{total:f}" for name, total in totals_of(approvals).items() if is_whole},
        }
        for role, approvals in by_role.items()
        if len(approvals) > 1
    ]
