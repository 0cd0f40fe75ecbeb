"""Where a slot's value may stand in a clause, for the kinds that have a recognisable shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause
from argi_actions.local._lexicon import lemmas, reverses, senses_of, singular, stem, stems
from argi_actions.local._profiles import App, Profile
from argi_actions.local._slots import Slot, key_of
from argi_actions.local._tokens import Token

# The words are about this slot but settle no value ("at 7", "next week"), so the library has to ask.
UNSETTLED: Any = type("Unsettled", (), {})()


@dataclass(frozen=True)
class Value:
    slot: Slot
    start: int
    end: int
    value: Any
    cost: float  # Below zero, the words speak for this reading; above, against it.
    known: bool = False  # One of the app's own values, or of a shape that leaves no doubt.


@dataclass(frozen=True)
class Lead:
    """What stands before a value."""

    start: int  # Where the announcing words begin.
    cost: float
    word: str = ""  # The preposition, if any.
    announced: bool = False


_LINKS = english.words(": = # is to of as at be number no id code should")
_DIRECTED = english.words("from until under with")
_FLAG_PREFIXES = english.words("include including only show use allow enable")


def lead_of(clause: Clause, at: int, slot: Slot, profile: Profile) -> Lead:
    """How well the words before `at` announce `slot`."""
    back = at - 1
    while clause.word(back) in _LINKS and at - back < 3 and not _labels(clause, back, slot):
        back -= 1
    anothers = clause.word(at - 1) not in slot.cues and _claimed(clause.word(at - 1), slot, profile)
    if _labels(clause, back, slot) and back not in clause.verb_at and not anothers:
        return Lead(back, -1.0, announced=True)
    back = at - 1
    while clause.word(back) in english.DETERMINERS:
        back -= 1
    word = clause.word(back)
    if f"{clause.word(back - 1)} {word}" in slot.cues:
        return Lead(back - 1, -0.8, word, announced=True)
    if word in slot.cues:
        return Lead(at if back in clause.verb_at else back, -0.8, word, announced=True)
    if word in english.PREPOSITIONS and back not in clause.verb_at:
        return Lead(at, 1.0 if _claimed(word, slot, profile) else 0.2, word)
    return Lead(at, 0.0)


def _labels(clause: Clause, at: int, slot: Slot) -> bool:
    return clause.token(at).stem in slot.labels


def _claimed(word: str, slot: Slot, profile: Profile) -> bool:
    rivals = (o for o in profile.slots if o is not slot and (o.kind == slot.kind or o.words == [word]))
    return any(word in rival.cues for rival in rivals)


def contradicts(lead: Lead, slot: Slot) -> bool:
    """ "From Leeds" is never where to."""
    opposite = {"from": "to", "to": "from", "into": "from", "until": "from"}.get(lead.word)
    return not lead.announced and opposite in slot.cues


def shaped_values(clause: Clause, slot: Slot, profile: Profile, app: App) -> Iterator[Value]:
    for at in range(len(clause.tokens)):
        if slot.kind == "flag":
            yield from _flag(clause, at, slot)
            continue
        found = list(_choice(clause, at, slot)) if slot.choices else []
        if slot.kind == "enum" and profile.reads and not found:
            found += _paraphrase(clause, at, slot, app)
        if slot.kind in ("number", "duration"):
            found += _number(clause, at, slot, profile)
        elif slot.kind in ("date", "time", "datetime"):
            found += _moment(clause, at, slot, app.now)
        elif slot.kind != "opaque":
            found += _identifier(clause, at, slot)
        for value in found:
            lead = lead_of(clause, at, slot, profile)
            labelled = 0.6 * _labels(clause, value.end, slot)
            any_number = slot.kind == "enum" and clause.tokens[at].kind == "number" and not slot.required
            if not contradicts(lead, slot) and (labelled or lead.announced or not any_number):
                yield replace(value, start=lead.start, cost=value.cost + lead.cost - labelled)


def _choice(clause: Clause, at: int, slot: Slot) -> Iterator[Value]:
    token = clause.tokens[at]
    if token.kind == "mark" and token.word not in english.UNITS:
        return
    for end in range(at + 1, min(at + 8, len(clause.tokens)) + 1):
        key = key_of(token.word if end == at + 1 and token.kind == "number" else clause.typed(at, end))
        meant = end > at + 1 or token.word not in english.FILLERS or _stands_alone(clause, at)
        if key and key in slot.choices and clause.tokens[end - 1].kind != "mark" and meant:
            yield Value(slot, at, end, slot.choices[key], -1.2 - 0.1 * len(key), known=True)
    shows = at in clause.verb_at and clause.verb.senses & english.READING_SENSES  # "Check" is not "checking".
    if slot.kind == "enum" and key_of(token.word) not in slot.choices and not shows:
        near = [value for key, value in slot.choices.items() if len(key) == 1 and _means(token.word, key[0])]
        if len(near) == 1:
            yield Value(slot, at, at + 1, near[0], -0.8, known=True)


def _paraphrase(clause: Clause, at: int, slot: Slot, app: App) -> Iterator[Value]:
    """ "Veggies" for "vegetables". The encoder cannot tell opposites apart, so only look-ups get this."""
    token = clause.tokens[at]
    is_noun = token.word not in english.FUNCTION_WORDS and set(lemmas(token.word)) <= {"NOUN"}
    if token.kind == "word" and is_noun:
        options = list(slot.choices.values())[:20]
        near = [value for value in options if app.meanings.likeness(token.word, [str(value)]) >= 0.75]
        if len(near) == 1 and not any(reverses(token.word, word) for word in key_of(str(near[0]))):
            yield Value(slot, at, at + 1, near[0], -0.3, known=True)


def _stands_alone(clause: Clause, at: int) -> bool:
    """Whether a little word is meant as a value: "turn it on", "room A"."""
    last = clause.word(at + 1) in ("", *english.PREPOSITIONS)
    return at in clause.verb_at or last or (at > 0 and clause.tokens[at].text.isupper())


def _means(word: str, value: str) -> bool:
    if word in english.FUNCTION_WORDS:
        return False
    same_unit = value in english.UNITS and english.UNITS[value] == english.UNITS.get(singular(word))
    states = _states(word) & (_states(value) | {value})
    shortened = len(word) >= 3 and value.startswith(word) and (not lemmas(word) or len(value) > len(word) + 4)
    return bool(stem(word) == stem(value) or states or shortened or same_unit)


def _states(word: str) -> frozenset[str]:
    return (senses_of(word) | senses_of(lemmas(word).get("VERB", (word,))[0])) & {"on", "off", "finish"}


def _flag(clause: Clause, at: int, slot: Slot) -> Iterator[Value]:
    token = clause.tokens[at]
    if slot.named(english.SWITCH_NAMES):
        switch = _states(token.word) - {"finish"} or {token.word} & {"on", "off"}
        if switch and (token.word != "on" or _stands_alone(clause, at)):
            yield Value(slot, at, at + 1, "on" in switch, -1.2, known=True)
            return
    names = [w for w in slot.words if w not in english.FUNCTION_WORDS | _FLAG_PREFIXES] or slot.words
    undone = any(reverses(token.word, name) for name in names)
    named = token.stem in stems(names) or any(_states(token.word) & _states(name) for name in names)
    if not (named or undone) or {"no", "not", "without"} & set(slot.words):
        return
    start, end = at, at + 1
    while clause.token(end).stem in stems(slot.words):
        end += 1
    while start > 0 and clause.word(start - 1) in english.DETERMINERS | {"as"}:
        start -= 1
    denied = clause.word(start - 1) in ("not", "no", "without", "non", "excluding", "exclude", "disable")
    start -= denied or stem(clause.word(start - 1)) in stems(_FLAG_PREFIXES)
    value = denied == undone
    for skip in (0, 1):
        answer = clause.word(end + skip)
        if answer in ("true", "yes", "on", "false", "no", "off") and (not skip or clause.word(end) in _LINKS):
            yield Value(slot, start, end + skip + 1, value == (answer in ("true", "yes", "on")), -1.3, True)
    yield Value(slot, start, end, value, -1.2)


def _identifier(clause: Clause, at: int, slot: Slot) -> Iterator[Value]:
    token = clause.tokens[at]
    if token.kind == "quoted":
        if slot.kind != "enum" and key_of(token.value) not in slot.choices:
            yield Value(slot, at, at + 1, token.value, -0.5 if slot.kind == "text" else -0.3)
    elif token.kind == "email":
        if slot.kind == "email":
            yield Value(slot, at, at + 1, token.text, -1.5, known=True)
        elif slot.kind in ("name", "id") and not slot.choices:
            yield Value(slot, at, at + 1, token.text, -0.5)
    elif slot.kind == "id" and token.kind in ("code", "number") and not _unit_at(clause, at)[0]:
        shapes = {re.sub(r"\d+", "0", example.lower()) for example in slot.examples}
        fits = re.sub(r"\d+", "0", token.word) in shapes or _matches_pattern(slot, token.text)
        numbered = clause.word(at - 1) == "#"
        text = token.word if token.text[0].isalpha() and token.kind == "number" else token.text
        yield Value(slot, at, at + 1, text, -1.5 if fits or numbered else -0.5, known=fits)


def _matches_pattern(slot: Slot, text: str) -> bool:
    try:
        return "pattern" in slot.schema and re.search(slot.schema["pattern"], text) is not None
    except re.error:  # A schema's pattern need not be in Python's dialect.
        return False


def _moment(clause: Clause, at: int, slot: Slot, now: datetime) -> Iterator[Value]:
    """A date or time: in ISO form if the schema asks for that, else as it was typed."""
    hints = " ".join([slot.description, *slot.examples])
    iso = "format" in slot.schema or re.search(r"ISO|YYYY|HH:MM|\d{4}-\d\d|\b\d\d:\d\d", hints, re.IGNORECASE)
    day = clock = None
    end = at
    for position in (at, at + 1, at + 2):
        token = clause.token(position)
        if token.kind == "date" and day is None and slot.kind != "time":
            day = token
        elif clock is None and slot.kind != "date" and _is_clock(clause, position):
            clock = token
        elif position == at + 1 and clause.word(position) in ("at", "on", ","):
            continue
        else:
            break
        end = position + 1
    value: Any = UNSETTLED
    if end == at:
        wait, stop = _span_of_time(clause, at + 1) if clause.word(at) == "in" else (None, at)
        if wait is None or slot.kind == "date":
            return
        end, later = stop, (now + wait).replace(microsecond=0)
        value = later.isoformat() if slot.kind == "datetime" else later.time().isoformat()
    elif slot.kind == "date":
        value = day.value.isoformat() if day and day.value else UNSETTLED
    elif clock and (hour := _clock_time(clause, clock.value)):
        if slot.kind == "time":
            value = hour.isoformat("seconds" if "format" in slot.schema else "minutes")
        elif day is None or day.value:
            next_time = now.date() + timedelta(days=hour <= now.time())
            value = datetime.combine(day.value if day else next_time, hour).isoformat()
    yield Value(slot, at, end, value if iso else clause.typed(at, end), -0.8 - 0.2 * (end - at))


def _is_clock(clause: Clause, at: int) -> bool:
    token = clause.token(at)
    if token.kind != "number":
        return token.kind == "time"
    alone = clause.word(at + 1) in english.FILLERS | {""} or clause.tokens[at + 1].kind == "date"
    return clause.word(at - 1) == "at" and token.value in range(24) and alone


def _clock_time(clause: Clause, value: time | Decimal | None) -> time | None:
    evening = any(token.word == "tonight" for token in clause.tokens)
    if isinstance(value, Decimal):
        value = time(int(value)) if value >= 12 or evening else None
    return value.replace(hour=value.hour + 12) if value and evening and 4 <= value.hour < 12 else value


def _unit_at(clause: Clause, at: int) -> tuple[str, int]:
    """The unit of the number at `at`, and where the number and its unit end."""
    if clause.word(at - 1) in ("$", "£", "€"):
        return clause.word(at - 1), at + 1
    word = singular(clause.word(at + 1))
    return (word, at + 2) if word in english.UNITS else ("", at + 1)


def _amount(clause: Clause, at: int) -> tuple[Decimal | None, str, int]:
    """The amount that starts at `at`, its unit and its end: "$5", "an hour", "2 hours 30 minutes"."""
    token = clause.token(at)
    if token.word == "half":
        at += clause.word(at + 1) in ("a", "an")
        unit, end = _unit_at(clause, at)
        return (Decimal("0.5") if unit else None), unit, end
    if joined := re.fullmatch(r"(\d+)-(\w+)", token.word):
        return (Decimal(joined[1]) if joined[2] in english.UNITS else None), joined[2], at + 1
    if token.kind != "number" and token.word not in ("a", "an", "another"):
        return None, "", at
    amount = token.value if token.kind == "number" else Decimal(1)
    unit, end = _unit_at(clause, at)
    if unit and [clause.word(end + step) for step in range(3)] == ["and", "a", "half"]:
        return amount + Decimal("0.5"), unit, end + 3
    following = end + (clause.word(end) == "and")
    if unit and clause.token(following).kind == "number":
        smaller, stop = _unit_at(clause, following)
        (measure, size), (other, part) = english.UNITS[unit], english.UNITS.get(smaller, ("", 0))
        if measure == other and part < size:
            return amount * (size // part) + clause.tokens[following].value, smaller, stop
    return amount, unit, end


def _span_of_time(clause: Clause, at: int) -> tuple[timedelta | None, int]:
    amount, unit, end = _amount(clause, at)
    if amount is None or not unit or english.UNITS[unit][0] != "time" or not 0 <= amount < 100_000:
        return None, at
    return timedelta(seconds=float(amount * english.UNITS[unit][1])), end


def _number(clause: Clause, at: int, slot: Slot, profile: Profile) -> Iterator[Value]:
    if slot.kind == "duration":
        span, end = _span_of_time(clause, at)
        if span is not None:
            yield Value(slot, at, end, f"PT{span.total_seconds():.0f}S", -1.5)
        return
    joined = re.fullmatch(r"(\d{1,9})-(\w+)", clause.word(at))
    if joined and stem(joined[2]) in slot.labels:  # "A 12-sided die"
        yield Value(slot, at, at + 1, int(joined[1]), -1.3)
        return
    amount, unit, end = _amount(clause, at)
    if amount is None or clause.word(at - 1) == "half" or abs(amount) >= 10**18:
        return
    lead, cost = lead_of(clause, at, slot, profile), -0.3
    if unit:
        converted = _in_unit(amount, unit, slot, profile)
        if converted is None:
            return
        amount, cost = converted, -1.3
        if any(_means(unit, key[0]) for other in profile.slots for key in other.choices if key):
            end = at + 1  # The unit is another slot's value.
    elif slot.counts:
        end += clause.word(end) == "more" and "add" in profile.senses
        choices = (key[:1] for other in profile.slots for key in other.choices)
        if singular(clause.word(end)) in english.CONTAINERS and key_of(clause.word(end)) not in choices:
            end, cost = end + 1, -0.8
    if clause.tokens[at].word in ("a", "an", "another") and not unit:
        # "A cake" is one cake, but "a product" and "a few" give no number.
        noun = clause.word(end)
        vague = noun in english.VAGUE | {"", "bit", "little", "new"} or stem(noun) in profile.vocabulary
        if slot.counts and not vague and clause.word(at - 1) not in english.PREPOSITIONS:
            yield Value(slot, at, end, 1, cost + 0.2)
        return
    if not lead.announced and not _may_stand_bare(clause, at, end, slot, profile, lead, bool(unit)):
        return
    low = slot.schema.get("minimum", slot.schema.get("exclusiveMinimum", amount))
    cost += 0.3 * (not low <= amount <= slot.schema.get("maximum", amount))
    cost -= 0.8 * (clause.word(at - 1) == "#")
    yield Value(slot, at, end, plain_number(amount), cost)


def plain_number(number: Decimal) -> float:
    return int(number) if number == int(number) else float(number)


def _may_stand_bare(
    clause: Clause, at: int, end: int, slot: Slot, profile: Profile, lead: Lead, measured: bool
) -> bool:
    """Whether a number that nothing announces for this slot can still be its value."""
    if lead.word == "by":  # "Raise it by 2" is a step, and must not be taken for a target.
        return bool(profile.senses & {"increase", "decrease"} or profile.verbs & {"multiply", "divide"})
    if lead.word in _DIRECTED and not (lead.word == "with" and (end > at + 1 or _labels(clause, end, slot))):
        return False
    if slot.identifies and _labels(clause, end, slot):
        return False  # "3 tasks" is not task 3.
    if measured or _labels(clause, end, slot) or (slot.words == ["year"] and len(clause.word(at)) == 4):
        return True
    before = clause.tokens[at - 1] if at and at - 1 not in clause.verb_at else None
    numeric = [o for o in profile.slots if o is not slot and (o.kind == "number" or o.identifies)]
    if any(_labels(clause, end, other) and not other.identifies for other in numeric):
        return False
    if before and not slot.identifies:
        if before.word == "#" or any(before.stem in other.labels for other in numeric):
            return False
        if before.stem in profile.noun_stems and slot.counts:
            return False  # "Item 3" is not three items.
        if slot.counts and end == at + 1 and _ends_a_name(before, clause.tokens[at], profile):
            return False
    if slot.identifies:
        return lead.word != "at" and (clause.word(end) in english.FUNCTION_WORDS | {""} or not numeric)
    if lead.word == "at" and any(other.kind in ("time", "datetime") for other in profile.slots):
        return False
    return slot.required or slot.counts or lead.word in ("for", "to") or clause.mood == "answer"


def _ends_a_name(before: Token, number: Token, profile: Profile) -> bool:
    """A spelled number straight after a name is part of it, as in "coke zero", unless choices say otherwise."""
    is_name = before.kind == "word" and before.word not in english.FUNCTION_WORDS | profile.described
    open_ended = any(slot.kind == "name" and not slot.choices for slot in profile.slots)
    return number.text.isalpha() and is_name and singular(before.word) == before.word and open_ended


def _in_unit(amount: Decimal, unit: str, slot: Slot, profile: Profile) -> Decimal | None:
    """The amount in the slot's own unit. None if the slot measures something else, or does not say."""
    measure, size = english.UNITS[unit]
    if slot.identifies:
        return None
    if slot.unit:
        own, own_size = english.UNITS[slot.unit]
        if own == measure or (slot.unit == "cent" and measure in english.CURRENCIES):
            return amount * size / own_size
        return amount if measure == "degrees" and own in ("celsius", "fahrenheit") else None
    if any(_means(unit, key[0]) for other in profile.slots for key in other.choices if key):
        return amount
    spoken_of = {english.UNITS[w] for w in english.UNITS.keys() & map(singular, profile.described) if w[1:]}
    if measure in english.CURRENCIES:
        currencies = {kind for kind, _ in spoken_of} & english.CURRENCIES
        money = slot.named(english.MONEY_NAMES) or (slot.schema.get("type") == "number" and not slot.counts)
        return amount * size / 100 if money and (measure in currencies or not currencies) else None
    if any(other.unit and english.UNITS[other.unit][0] == measure for other in profile.slots):
        return None
    sizes = [own_size for kind, own_size in spoken_of if kind == measure]
    if len(sizes) == 1:
        return amount * size / sizes[0]
    return amount if measure in ("percent", "degrees") and not slot.counts else None
