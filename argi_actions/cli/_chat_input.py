"""Reading the replies to `argi chat`'s own questions. No model is asked."""

import re
from datetime import datetime

from argi_actions.conversation import _answers as answers
from argi_actions.plans import PendingParam
from argi_actions.tools import ActionContext

_YES = re.compile(
    r"(?:(?:y|yes|yeah|yep|yup|ok|okay|sure|go ahead|do it|run it|approve|confirm)\b[, ]*)+(?:thanks|thank you)?"
)
_NO = frozenset({"n", "no", "nope", "no thanks", "reject", "cancel"})


def yes_or_no(line: str, locale: str | None) -> bool | None:
    """English always counts, as the prompts offer y and n in every language."""
    word = line.lower().rstrip(".!").removesuffix("please").rstrip(", ")
    if _YES.fullmatch(word) or word in _NO:
        return word not in _NO
    return answers.yes_or_no(line, locale) if locale else None


def read_time(words: str, locale: str | None, context: ActionContext) -> datetime | None:
    """A date with its time. One with no zone is in the user's."""
    question = PendingParam("chat", "time", "", {"type": "string", "format": "date-time"})
    found = answers.plain_answer(words, [question], locale, context.now)
    return context.replace(now=datetime.fromisoformat(found["chat.time"])).now if found else None
