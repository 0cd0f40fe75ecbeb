"""Replies that need no model to read them. Whatever is not plain is left to the planner."""

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from argi_actions.plans import PendingParam
from argi_actions.plans._frozen import thaw
from argi_actions.plans._words import read_number
from argi_actions.tools._schema import allowed_values, own_branches

_LONGEST = 200
_COURTESY = re.compile(r"(?:[\s,]+(?:please|pls|thanks|thank you))?[\s.!]*$", re.IGNORECASE)
_TRUTH = dict.fromkeys(["yes", "y", "yeah", "yep", "true"], True) | dict.fromkeys(
    ["no", "n", "nope", "false"], False
)
_NUMBER = re.compile(r"-?[$€£]?(?!0\d)[\d,.]+|[a-z]+(?:[ -][a-z]+)*", re.ASCII)
_NEEDS_LOCALE = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}$|,(?:\d\d?|\d{4,})$|\..*[.,]|(?<!\d)0,")
_MENU_LABEL = re.compile(r"(?<![\w.,#])(\d{1,2})(?:[).:\]]| ?[-=–]| for)(?!\d)")
_RANGE = re.compile(r"\d+ ?(?:to|and|-|–) ?\d+")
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
_OPENING = r"(?:(?:oh|ok|okay|no|actually|just|please|then)\b[\s,.!]*)*"
_GIVING_UP = re.compile(
    rf"{_OPENING}(?:never ?mind|nvm|(?:forget|cancel|scrap|drop|stop|abort)(?: about)?(?: it| that| this| everything)?"
    r"|i (?:won't|will not|don't want to|would rather not) (?:give|say|tell|share)(?: you)?(?: it| that)?"
    r"|i give up|i changed my mind|don't bother)"
)
_LETTING_IT_STAND = re.compile(
    rf"{_OPENING}(?:never ?mind|nvm|forget (?:it|that)|(?:keep|leave) (?:it|that)(?: as it (?:is|was)| as is)?"
    r"|ok|okay|fine|that's fine)(?: then)?"
)


def _bare(text: str) -> str:
    return _COURTESY.sub("", " ".join(text.split())) if len(text) <= _LONGEST else ""


def gives_up(text: str, locale: str | None = None) -> bool:
    return bool(_GIVING_UP.fullmatch(_bare(text).casefold().replace("’", "'")))


def lets_it_stand(text: str, locale: str | None = None) -> bool:
    """Whether this, said after a correction was refused, takes the correction back."""
    return bool(_LETTING_IT_STAND.fullmatch(_bare(text).casefold().replace("’", "'")))


def plain_answer(
    text: str,
    questions: Sequence[PendingParam],
    locale: str | None = None,
    now: datetime.datetime | None = None,
) -> dict[str, Any] | None:
    """The answer, if the text is nothing but a value, and only one of the questions could be meant."""
    if not (bare := _bare(text)):
        return None
    offers = [question for question in questions if offers_a_value(question)]
    if offers and _TRUTH.get(bare.casefold()):
        # "Yes" accepts every suggestion, unless another question could take it as its own answer.
        rivals = [q for q in questions if q.suggested is None and _readings(bare, bare, q)]
        return None if rivals else {f"{q.step_id}.{q.name}": thaw(q.suggested) for q in offers}
    found = [(question, value) for question in questions for value in _readings(text.strip(), bare, question)]
    if len(found) != 1:
        return None
    question, value = found[0]
    # "6" may be the hour that another question asks for as text, but a listed name speaks for itself.
    is_a_name = isinstance(value, str) and value in question.choices and read_number(value) is None
    numeric = type(value) in (int, float) or (isinstance(value, str) and read_number(value) is not None)
    others = [other for other in questions if other is not question]
    if not is_a_name and not isinstance(value, bool) and any(_could_take(o, numeric) for o in others):
        return None
    return {f"{question.step_id}.{question.name}": value}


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


def _readings(typed: str, bare: str, question: PendingParam) -> list[Any]:
    kinds = _kinds(question)
    types = {kind.get("type") for kind in kinds}
    if types & {"array", "object"}:
        return []
    folded = bare.casefold()
    number = read_number(folded) if _NUMBER.fullmatch(folded) and not _is_ambiguous(folded) else None
    choices = [*question.choices, *(value for kind in kinds for value in allowed_values(kind) or ())]
    names = list(dict.fromkeys(choice for choice in choices if isinstance(choice, str)))
    named = [name for name in names if name == typed] or [
        name for name in names if name.casefold() in (folded, typed.casefold())
    ]
    if named:
        return named
    if number is not None:
        if number not in choices and _may_pick_from_menu(number, question.question):
            return []
        if not folded.isdigit() and set(folded) & set("$€£") and "number" not in types:
            return []
        if types & {"integer", "number"}:
            whole = number == number.to_integral_value()
            # A float cannot hold every decimal, and a near value is a wrong one.
            exact = whole or str(float(number)) == str(number)
            return [int(number) if whole else float(number)] if exact else []
        return [name for name in names if name == str(number)]
    # "No thanks" may turn down the whole plan.
    if folded in _TRUTH and (_TRUTH[folded] or "thank" not in typed.casefold()):
        if "boolean" in types:
            return [_TRUTH[folded]]
        return [question.choices[0]] if _TRUTH[folded] and is_suggestion(question) else []
    return [bare] if any(_has_format(bare, kind.get("format")) for kind in kinds) else []


def _is_ambiguous(numeral: str) -> bool:
    """Whether reading this needs the user's locale, as "1.200" and "19,90" do. "$1,200" does not."""
    return bool(_NEEDS_LOCALE.search(numeral)) and not re.fullmatch(r"-?[$£]\d+,\d{3}", numeral)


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


def _has_format(text: str, name: Any) -> bool:
    if name not in _FORMATS or not _FORMATS[name].fullmatch(text):
        return False
    with suppress(ValueError):
        return not name.startswith("date") or bool(datetime.datetime.fromisoformat(text))
    return False
