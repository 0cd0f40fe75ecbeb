"""What a thread's session says about a request: whether it is new, and what the user has been told."""

from collections.abc import Sequence

from argi_actions.conversation._session import Session
from argi_actions.web._incoming import Resumption, UserMessage


def latest_plan_id(session: Session) -> str | None:
    """The thread's open plan, or else that of its latest run."""
    if session.current:
        return session.current.id
    return session.runs[-1].id if session.runs else None


def first_reply(session: Session, plan_id: str) -> str:
    """The reply that proposed a plan. It is empty if the transcript no longer has it."""
    return next((line.text for line in session.transcript if line.plan_id == plan_id), "")


def tries_at(session: Session, message: UserMessage) -> int:
    """How many turns were taken for this message. Only an outage leads to a second."""
    tries = 0
    while session.has_turn(message.turn_id(tries)):
        tries += 1
    return tries


def is_history(session: Session, message: UserMessage, resumptions: Sequence[Resumption]) -> bool:
    """Whether a message that comes with responses is an earlier one, and not something that the user adds.

    A client that keeps no replies sends the original request as its closing message every time.
    """
    if not resumptions:
        return False
    if all(each.left for each in resumptions):
        # A message that was typed to leave the interrupts may come twice. It must not cancel them then.
        typed_since = any(_user_spoke_after(session, each.plan_id) for each in resumptions)
        return tries_at(session, message) > 0 and not typed_since
    # The client may give its messages new ids, and the thread may have expired or been erased.
    said = [line.text for line in session.transcript if line.role == "user"]
    return tries_at(session, message) > 0 or not said or message.text in said


def _user_spoke_after(session: Session, plan_id: str) -> bool:
    lines = session.transcript
    proposed = next((at for at, line in enumerate(lines) if line.plan_id == plan_id), 0)
    return any(line.role == "user" for line in lines[proposed:])
