"""Reading the replies to `argi chat`'s own questions. No model is asked."""

import re
from datetime import datetime

from argi_actions.conversation._answers import plain_answer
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
    answer = _value(line, {"type": "boolean"}, locale) if locale else None
    return answer if isinstance(answer, bool) else None


def read_time(words: str, locale: str | None, context: ActionContext) -> datetime | None:
    """A date with its time. One with no zone is in the user's."""
    found = _value(words, {"type": "string", "format": "date-time"}, locale, context.now)
    return context.replace(now=datetime.fromisoformat(found)).now if isinstance(found, str) else None


def _value(line: str, schema: dict[str, str], locale: str | None, now: datetime | None = None) -> object:
    answers = plain_answer(line, [PendingParam("chat", "answer", "", schema)], locale, now)
    return answers and answers["chat.answer"]
