"""Replies that need no model to read them. Whatever is not plain is left to the planner."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from argi_actions.language._answer_words import answer_words
from argi_actions.language._replies import Reply, Topic
from argi_actions.plans import PendingParam
from argi_actions.plans._frozen import thaw
from argi_actions.plans._words import read_number
from argi_actions.tools._schema import allowed_values, own_branches

_LONGEST = 200
_MOST_LISTED = 10
_COURTESY = re.compile(r"(?:[\s,]+(?:please|pls|thanks|thank you))?[\s.!]*$", re.IGNORECASE)
_MENU_LABEL = re.compile(r"(?<![\w.,#])(\d{1,2})(?:[).:\]]| ?[-=–]| for)(?!\d)")
_ABOUT_TIME = re.compile(r"date|day|time|when|hour|deadline|due|start|end|until|since", re.IGNORECASE)
_RANGE = re.compile(r"\d+ ?(?:to|and|-|–) ?\d+")
_MOMENTS = ("date", "time", "date-time")
_FORMATS = {
    "date": re.compile(r"\d{4}-\d\d-\d\d", re.ASCII),
    "date-time": re.compile(
        r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?", re.ASCII
    ),
    # "7:30" and "11:00" do not say which half of the day.
    "time": re.compile(r"(?:0\d|1[3-9]|2[0-3]):[0-5]\d(?::[0-5]\d)?", re.ASCII),
    "email": re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
    "uuid": re.compile(r"[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}", re.ASCII),
}


def _bare(text: str) -> str:
    return _COURTESY.sub("", " ".join(text.split())) if len(text) <= _LONGEST else ""


def gives_up(text: str, locale: str | None = None) -> bool:
    return len(text) <= _LONGEST and answer_words(locale).says("give_up", text)


def lets_it_stand(text: str, locale: str | None = None) -> bool:
    """Whether this, said after a correction was refused, takes the correction back."""
    return len(text) <= _LONGEST and answer_words(locale).says("let_stand", text)


def yes_or_no(text: str, locale: str | None = None) -> bool | None:
    """True or false if all of `text` is a yes or a no, in the user's language or in English."""
    return answer_words(locale).truth(text) if len(text) <= _LONGEST else None


def plain_answer(
    text: str,
    questions: Sequence[PendingParam],
    locale: str | None = None,
    now: datetime.datetime | None = None,
) -> dict[str, Any] | None:
    """The answer, if the text holds one value and only filler besides, and only one question could be meant."""
    if not questions or not _bare(text):
        return None
    offers = [question for question in questions if offers_a_value(question)]
    takes_yes = offers or any(is_suggestion(q) or "boolean" in _types(q) for q in questions)
    reply = Reply(text, locale, now, may_agree=not takes_yes)

    def readings(question: PendingParam) -> list[Any]:
        return _readings(text.strip(), reply, question, locale)

    if offers and yes_or_no(text, locale):
        # "Yes" accepts every suggestion, unless another question could take it as its own answer.
        rivals = [q for q in questions if q.suggested is None and readings(q)]
        return None if rivals else {f"{q.step_id}.{q.name}": thaw(q.suggested) for q in offers}
    found = [(question, value) for question in questions for value in readings(question)]
    if len(found) != 1:
        return None
    question, value = found[0]
    others = [other for other in questions if other is not question]
    if not _is_meant_for(question, value, reply, others):
        return None
    return {f"{question.step_id}.{question.name}": thaw(value)}


def _is_meant_for(
    question: PendingParam, value: object, reply: Reply, others: Sequence[PendingParam]
) -> bool:
    """ "6" may be the hour that another question asks for as text, but a listed name speaks for itself."""
    if not others or isinstance(value, bool) or reply.names(_topic(question), list(map(_topic, others))):
        return True
    is_number = type(value) in (int, float) or (isinstance(value, str) and read_number(value) is not None)
    by_position = reply.position(len(question.choices), numbered=bool(question.labels)) is not None
    if value in question.choices and not by_position and (question.labels or not is_number):
        return True
    is_moment = any(kind.get("format") in _MOMENTS for kind in _kinds(question))
    if is_moment and not _has_any_format(reply.text.upper(), question):
        # "Tomorrow" is no city.
        others = [other for other in others if _ABOUT_TIME.search(other.name) or _types(other) != {"string"}]
    return not any(_could_take(other, is_number or by_position) for other in others)


def _topic(question: PendingParam) -> Topic:
    return Topic(question.name, question.question)


def _types(question: PendingParam) -> set[object]:
    return {kind.get("type") for kind in _kinds(question)}


def _kinds(question: PendingParam) -> list[dict[str, Any]]:
    schema = thaw(question.schema)
    return [kind for kind in own_branches(schema) if kind.get("type") != "null"]


def _could_take(question: PendingParam, numeric: bool) -> bool:
    """Whether a question that has no plain reading of a value might be what it was meant for."""
    if question.choices and not question.reason:
        return False
    for kind in _kinds(question):
        if kind.get("type") in (None, "array", "object") or (numeric and kind.get("type") == "integer"):
            return True
        unformatted = kind.get("format") not in _FORMATS
        if kind.get("type") == "string" and (unformatted or (numeric and kind["format"] == "time")):
            return True
    return False


def _readings(typed: str, reply: Reply, question: PendingParam, locale: str | None) -> list[Any]:
    """Each value that the reply could give this question."""
    if question.labels and (picked := _by_label(typed, reply, question)):
        return picked
    kinds, types, topic, bare = _kinds(question), _types(question), _topic(question), _bare(typed)
    if types & {"array", "object"}:
        return []
    choices = [*question.choices, *(value for kind in kinds for value in allowed_values(kind) or ())]
    names = list(dict.fromkeys(choice for choice in choices if isinstance(choice, str)))
    if named := [names[at] for at in _named(typed, names)]:
        return named
    if (truth := yes_or_no(typed, locale)) is not None:
        # "No thanks" may turn down the whole plan.
        if not truth and answer_words(locale).mentions("thanks", reply.text):
            return []
        if "boolean" in types:
            return [truth]
        return [question.choices[0]] if truth and is_suggestion(question) else []
    if (number := reply.number(topic, takes_money="number" in types)) is not None:
        return _as_number(number, question, choices)
    if _has_any_format(bare, question):
        return [bare]
    words = [name for name in names if read_number(name) is None]
    if named := [words[at] for at in reply.choice(words, topic)]:
        return named
    if formats := [kind["format"] for kind in kinds if kind.get("format") in _MOMENTS]:
        return [value for name in formats if (value := reply.moment(name, topic))]
    # A longer list is not shown, and a question that words its own options may have them in another order.
    is_shown = 1 < len(question.choices) <= _MOST_LISTED and not any(
        name in question.question for name in names
    )
    at = reply.position(len(question.choices), numbered=False) if is_shown and words == names else None
    return [] if at is None or not names else [question.choices[at]]


def _named(typed: str, names: Sequence[str]) -> list[int]:
    """The places of the names that all of the reply is: the exact one, or else those in another case."""
    folded = (typed.casefold(), _bare(typed).casefold())
    exact = [at for at, name in enumerate(names) if name == typed]
    return exact or [at for at, name in enumerate(names) if name.casefold() in folded]


def _by_label(typed: str, reply: Reply, question: PendingParam) -> list[Any]:
    """The choices that a label, a number in the list or an ordinal picks. "2" is the second, whatever the values."""
    places = _named(typed, question.labels) or reply.choice(question.labels, _topic(question))
    position = reply.position(len(question.choices), numbered=True)
    return [question.choices[at] for at in sorted({*places, *([] if position is None else [position])})]


def _as_number(number: Decimal, question: PendingParam, choices: Sequence[object]) -> list[Any]:
    if number not in choices and (question.labels or _may_pick_from_menu(number, question.question)):
        return [choice for choice in question.choices if question.labels and choice == str(number)]
    if _types(question) & {"integer", "number"}:
        whole = number == number.to_integral_value()
        # A float cannot hold every decimal, and a near value is a wrong one.
        exact = whole or str(float(number)) == str(number)
        return [int(number) if whole else float(number)] if exact else []
    return [str(number)] if str(number) in choices else []


def _may_pick_from_menu(number: Decimal, question: str) -> bool:
    """Whether the question lists options, so that "2" may mean the second of them."""
    labels = _MENU_LABEL.findall(question)
    listed = re.findall(r"\d[\d.,]*", _RANGE.sub("", question))
    return (len(labels) > 1 and str(number) in labels) or (len(listed) > 1 and 1 <= number <= len(listed))


def offers_a_value(question: PendingParam) -> bool:
    """Whether "yes" accepts the question's `suggested` value. To a yes-or-no question, it never means false."""
    return question.suggested is not None and question.suggested is not False


def is_suggestion(question: PendingParam) -> bool:
    """Whether the reply asks "Did you mean ...?", so that "yes" answers it."""
    return bool(question.reason) and len(question.choices) == 1


def _has_any_format(text: str, question: PendingParam) -> bool:
    return any(_has_format(text, kind.get("format")) for kind in _kinds(question))


def _has_format(text: str, name: Any) -> bool:
    if name not in _FORMATS or not _FORMATS[name].fullmatch(text):
        return False
    with suppress(ValueError):
        return not name.startswith("date") or bool(datetime.datetime.fromisoformat(text))
    return False
