"""What `argi chat` says to the person who is chatting."""

from argi_actions.execution import RunStatus
from argi_actions.language._text import Phrase, join

GREETING = Phrase("chat.greeting", "{name}: say what you want. /help lists the commands.")
EXAMPLES = Phrase("chat.examples", "Try: {examples}")
COME_BACK = Phrase("chat.come_back", "To come back to this conversation, add: {option}")
NOT_KEPT = Phrase("chat.not_kept", "This session ends when you leave. To keep it, add: {option}")
WELCOME_BACK = Phrase("chat.welcome_back", "Welcome back.")
LAST_SAID = Phrase("chat.last_said", "You last said: {words}")
PROMPT = Phrase("chat.prompt", "you>")
PLANNING = Phrase("chat.planning", "Planning")
PROGRESS = Phrase("chat.progress", "{done} of {total}")
SEE_ACTIONS = Phrase("chat.see_actions", "/actions lists what I can do.")

RUN_IT = Phrase("chat.run_it", "Run this plan? [y/n]")
RUN_IT_AT = Phrase("chat.run_it_at", "Run this plan at {time}? [y/n]")
NOT_RUN = Phrase("chat.not_run", "Nothing was run.")
SCHEDULED = Phrase("chat.scheduled", "It will run at {time}. Until then, /cancel stops it.")
NEEDS_WORKER = Phrase("chat.needs_worker", "A worker must be running then: {command}")
NEEDS_STORE = Phrase("chat.needs_store", "A plan can wait only if the session is kept. Add: {option}")
BAD_TIME = Phrase("chat.bad_time", "Give a date and a time that is still to come, such as: /at {example}")
NO_PLAN = Phrase("chat.no_plan", "No plan is ready to run.")

APPROVE = Phrase("chat.approve", "Approve? [y/n/later]")
APPROVE_ALL = Phrase("chat.approve_all", "Approve all {number}? [y/n/each/later]")
CHANGED = Phrase("chat.changed", "This has changed since it was last asked.")
OTHER_APPROVER = Phrase(
    "chat.other_approver", "{name} has approved, and another person must approve too. They can type: /as NAME"
)
DECIDING_AS = Phrase("chat.deciding_as", "The next decision is recorded as {name}'s.")
LEFT_WAITING = Phrase("chat.left_waiting", "Not approved: it is left waiting. /waiting asks again.")
NOTHING_WAITS = Phrase("chat.nothing_waits", "Nothing is waiting.")
NOTHING_OPEN = Phrase("chat.nothing_open", "Nothing is open now.")
UNDO_IT = Phrase("chat.undo_it", "Undo this? [y/n]")
NOTHING_TO_UNDO = Phrase("chat.nothing_to_undo", "There is nothing to undo.")

ENDINGS = {
    RunStatus.REFUSED: Phrase("chat.refused", "Refused."),
    RunStatus.FAILED: Phrase("chat.failed", "Failed."),
    RunStatus.REJECTED: Phrase("chat.rejected", "Rejected."),
    RunStatus.EXPIRED: Phrase("chat.expired", "Expired."),
    RunStatus.CANCELLED: Phrase("chat.cancelled", "Cancelled."),
}
UNFINISHED = Phrase("chat.unfinished", "It has not finished.")

_COMMANDS = {
    "/actions": Phrase("chat.help_actions", "what this app can do"),
    "/at TIME": Phrase("chat.help_at", "run the plan later"),
    "/attach": Phrase("chat.help_attach", "send a picture or PDF: /attach FILE, then any message"),
    "/waiting": Phrase("chat.help_waiting", "ask again for an approval that was left for later"),
    "/as NAME": Phrase("chat.help_as", "let another person decide the approval that waits"),
    "/undo": Phrase("chat.help_undo", "take back the last run that changed something"),
    "/cancel": Phrase("chat.help_cancel", "drop the open plans, and cancel the runs that wait"),
    "/quit": Phrase("chat.help_quit", "leave (or Ctrl-D)"),
}
HELP = join([join([f"{name:10}", about()], "") for name, about in _COMMANDS.items()], "\n")
