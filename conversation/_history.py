"""A turn as the model is shown it later. Models imitate their history, so it has the form that they must reply in."""

from argi_actions._json import compact
from argi_actions._text import shorten
from argi_actions.conversation._turn import Turn
from argi_actions.plans import PlanStatus
from argi_actions.plans._revision import shown_document

_REPLY_CHARS, _DOCUMENT_CHARS = 600, 2_000


def as_document(turn: Turn) -> str:
    plan = turn.plan
    steps = [] if plan.errors else [shown_document(step) for step in plan.calls]
    if plan.program:
        # The reply is made from results, which must not reach the model as its own words.
        program = shorten(plan.program, _DOCUMENT_CHARS)
        told = compact({"message": "", "steps": [] if plan.program_state else steps, "program": program})
        fits = len(told) <= _DOCUMENT_CHARS
        return told if fits else compact({"message": "", "steps": [], "program": program})
    message = plan.message if plan.status is PlanStatus.READY else turn.reply
    told = compact({"message": shorten(message, _REPLY_CHARS), "steps": steps})
    return told if len(told) <= _DOCUMENT_CHARS else compact({"message": shorten(turn.reply, _REPLY_CHARS)})
