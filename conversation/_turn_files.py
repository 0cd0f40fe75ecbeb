"""The files of one turn: which earlier ones the model sees, and which new ones the session keeps."""

from collections.abc import Sequence

from argi_actions.chat import File
from argi_actions.chat._files import digest_of, name_of
from argi_actions.conversation._attachments import Attachments, FileNote
from argi_actions.conversation._session import NO_PLAN, Session
from argi_actions.plans import Plan

# A file that may have failed a turn is not kept, as it would fail each later turn too.
_MAY_BE_ITS_FAULT = ("file_unread", "model_failed", "too_large", "over_budget")


class TurnFiles:
    """`new` came with the message. `earlier` are those of earlier messages that the model is to see."""

    def __init__(self, session: Session, attachments: Attachments, new: Sequence[File]) -> None:
        self._session, self._attachments = session, attachments
        self._notes: list[FileNote] = []
        self.new = new
        self.earlier: list[File] = []
        #: The names of the files that the user must attach again.
        self.lost: list[str] = []

    async def load(self, plan_id: str | None) -> None:
        """Read the files of this plan, and those that wait for a plan, as far as they fit beside the new ones."""
        self._notes = [note for note in self._session.files if note.plan_id in (None, plan_id)]
        self.earlier, seen = [], set(map(digest_of, self.new))
        for note in reversed(self._notes):
            if note.digest in seen:
                continue
            seen.add(note.digest)
            if self._has_room_for(note) and (file := await self._attachments.get(note.key)):
                self.earlier.insert(0, file)
            else:
                note.plan_id = NO_PLAN
                self.lost.append(note.name)

    def _has_room_for(self, note: FileNote) -> bool:
        sizes = [note.size, *(len(file.data) for file in (*self.earlier, *self.new))]
        return len(sizes) <= File.MAX_FILES and sum(sizes) <= File.MAX_TOTAL_BYTES

    def were_missing_for(self, plan: Plan) -> bool:
        """Whether `plan` revises a parked plan, and its model did not see that plan's files."""
        if plan.errors or not plan.revises:
            return False
        needed = {note.digest for note in self._session.files if note.plan_id == plan.revises}
        return bool(needed) and not needed <= set(map(digest_of, (*self.earlier, *self.new)))

    def keep(self, plan: Plan) -> None:
        """Keep the new files for later turns, unless they may be why `plan` failed."""
        code = plan.errors[0].code if plan.errors else None
        if code not in _MAY_BE_ITS_FAULT:
            self._session.attach(self.new)
        elif code != "file_unread":
            # Or "try again" would be planned without them, and nobody would know.
            self.lost += map(name_of, self.new)
        elif not self.new:
            for note in self._notes:
                note.plan_id = NO_PLAN
