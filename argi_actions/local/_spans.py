"""Where a name or a piece of free text may stand in a clause. Only its surroundings can tell."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise

from argi_actions.local import _english as english
from argi_actions.local._clauses import Clause
from argi_actions.local._lexicon import is_verb, lemmas, singular, stems
from argi_actions.local._profiles import App, Profile
from argi_actions.local._slots import Slot, key_of
from argi_actions.local._tokens import Token
from argi_actions.local._values import Lead, Value, contradicts, lead_of

_LONGEST_NAME = 6
_SETTLEMENTS = english.words("city town country")
_QUOTING = english.words("saying say says that : because called named titled entitled")
_PLACEHOLDERS = stems(english.words("new item product name entry number id todo"))
# Cosine likeness from which a word passes for one of a slot's kind, as "kitchen" does for a room.
OF_A_KIND = 0.42


def free_values(clause: Clause, slot: Slot, profile: Profile, app: App) -> Iterator[Value]:
    tokens = clause.tokens
    for start in range(len(tokens)):
        lead = lead_of(clause, start, slot, profile)
        if contradicts(lead, slot) or start in clause.verb_at or tokens[start].kind in ("mark", "quoted"):
            continue
        is_text = slot.kind == "text" and not slot.many
        if is_text and not _opens_text(clause, start, slot, profile, lead):
            continue
        # After "saying", only a full stop or "then" ends the message.
        stops = {".", ";", "then"} if lead.word in _QUOTING else english.SEPARATORS
        last = len(tokens) if is_text else min(start + _LONGEST_NAME, len(tokens))
        for end in range(start + 1, last + 1):
            parted = tokens[end - 1].word == "then" and lead.word not in _QUOTING
            if is_text and (parted or (tokens[end - 1].word in stops and app.opens_command(clause, end))):
                break
            cost = (_text_cost if is_text else _name_cost)(clause, start, end, slot, profile, app, lead)
            if cost is not None:
                text = clause.typed(start, end)
                known = key_of(text) in map(key_of, slot.examples)
                yield Value(slot, min(lead.start, start), end, text, cost - 0.6 * known, known)


def resembles(text: str, slot: Slot, app: App, least: float = OF_A_KIND) -> bool:
    """Whether `text` is the kind of thing that the slot takes."""
    samples = [*slot.examples[:20], *map(str, list(slot.choices.values())[:50])]
    return app.meanings.likeness(text.lower(), [" ".join(slot.words), *samples]) >= least


def _says_nothing(run: Sequence[Token], slot: Slot, profile: Profile) -> bool:
    """ "A new ticket" names the kind of thing, and no value."""
    empty = profile.noun_stems | profile.verb_stems | slot.labels | _PLACEHOLDERS
    return all(t.word in english.FUNCTION_WORDS or t.kind == "mark" or t.stem in empty for t in run)


def _is_title(run: Sequence[Token]) -> bool:
    return run[0].capitalised and run[-1].capitalised


def _joins_two_names(run: Sequence[Token]) -> bool:
    """ "Crime and Punishment" is one thing; "Ann and Bob" are two."""
    return _is_title(run) and any(
        token.word == ","
        or (token.word == "and" and not all(lemmas(t.word) for t in run[at - 1 : at + 2 : 2]))
        for at, token in enumerate(run)
    )


def _name_cost(
    clause: Clause, start: int, end: int, slot: Slot, profile: Profile, app: App, lead: Lead
) -> float | None:
    run, typed = clause.tokens[start:end], clause.typed(start, end)
    following, before = clause.token(end), clause.token(start - 1)
    is_object = start - 1 in clause.verb_at
    own = following.stem in profile.vocabulary and following.text.istitle()
    if own and run[-1].capitalised and start and not clause.source.istitle():
        return None  # "City" is part of "Mexico City".
    labelled = following.stem in slot.labels
    if labelled and len(run) == 1 and run[0].word in ("back", "out", "up", "down") and not is_object:
        return 0.0  # "The back door"
    if _says_nothing(run, slot, profile) or not _could_be_name(clause, start, end, slot, lead):
        return None
    if start == 0 and clause.mood == "bare" and not clause.borrowed and run[0].text in app.verbs:
        return None  # It opens a command that some other tool could not read.
    if key_of(typed) in slot.choices:
        return None  # Found already, as a choice.
    announced = lead.announced or labelled
    named = labelled or (lead.announced and not lead.word)
    if slot.kind == "enum" and not (len(run) == 1 and (named or _misspells(run[0].word, slot))):
        return None
    if "search" in profile.senses and len(run) == 1 and singular(run[0].text) in english.FINDINGS:
        return None  # "A place to eat" names no place.
    describes = following.stem in profile.noun_stems and not announced
    if slot.choices and describes and not _misspells(typed.lower(), slot):
        return None  # "A pareto chart" is another kind of chart, and no near miss of a choice.
    if slot.kind == "id" and not (len(run) == 1 and _could_be_code(run[0], slot, named, clause)):
        return None
    cost = 0.4 + 0.05 * len(run) + lead.cost - 0.6 * labelled + (1.2 if slot.choices else 0.0)
    for edge in {run[0], run[-1]}:
        cost += 0.5 * (edge.stem in profile.vocabulary or edge.stem in slot.labels or edge.word == "new")
    if run[0].capitalised and not run[-1].capitalised and run[-1].stem in profile.noun_stems and start:
        return None  # "An Italian restaurant" is a restaurant, and Italian.
    # Two names side by side need something between them; "Ann Lee" is not a name and a team.
    if not (is_object or announced) and before.kind == "word" and before.word not in english.FUNCTION_WORDS:
        cost += 0.8 * (
            before.stem not in profile.vocabulary and singular(before.word) not in english.CONTAINERS
        )
    if before.word in ("and", "then") and not (is_object or announced or slot.many):
        return None
    if slot.named(english.PERSON_NAMES | english.PLACE_NAMES):
        cost -= 0.2 * all(token.capitalised for token in run)
    ordinary = all(lemmas(token.word) and not token.capitalised for token in run)
    is_common, is_person = ordinary and not slot.choices, _names_person(slot, profile)
    if is_common and is_person and before.word in ("the", "a", "an"):
        return None  # "The best customers" holds nobody's name.
    trailing = start and run[0].capitalised and not run[-1].capitalised and lemmas(run[-1].word)
    if (trailing or (len(run) > 1 and run[-1].kind == "number")) and is_person:
        return None  # "Sam present" is a name and something more.
    if is_common and slot.named(_SETTLEMENTS) and before.word in english.DETERMINERS:
        return None
    if len(run) <= 2 and sum(other.kind == "name" and not other.choices for other in profile.slots) > 1:
        # Of two open slots, "Italian" is more like a cuisine and "Leeds" more like a city.
        cost += 0.3 - app.meanings.likeness(typed.lower(), [" ".join(slot.words), *slot.examples[:20]])
    if announced or clause.mood == "answer":
        return cost
    if is_common and before.word == "my" and not slot.named(english.PERSON_NAMES | english.KIND_NAMES):
        return None  # "My account" is the user's own affair, and no name of anything.
    if is_common and (slot.named(english.PLACE_NAMES) or (is_person and run[-1].word in english.HOLDERS)):
        return None
    if slot is not profile.subject or not slot.required:
        cost += 0.4
    elif lead.word not in ("with", "by", "at", "as", "until", "via"):
        return cost
    qualifies = following.stem in profile.noun_stems and not ordinary
    if qualifies or resembles(typed, slot, app):
        return cost
    return cost + 0.3 if slot.required or (lead.word in ("for", "of", "in") and _is_title(run)) else None


def _names_person(slot: Slot, profile: Profile) -> bool:
    is_their_name = slot.words == ["name"] and bool(english.PERSON_NAMES & {*profile.topic})
    return is_their_name or slot.named(english.PERSON_NAMES - {"to", "payee"})


def _misspells(word: str, slot: Slot) -> bool:
    spellings = [text for key, value in slot.choices.items() for text in (" ".join(key), str(value).lower())]
    return bool(get_close_matches(word, spellings, cutoff=0.8))


def _could_be_code(token: Token, slot: Slot, named: bool, clause: Clause) -> bool:
    """A word with no digit in it is an id only if it is in capitals, or is announced as a code."""
    plain_allowed = slot.words[-1] in ("code", "key", "sku") or not lemmas(token.word)
    is_announced = plain_allowed and (named or clause.mood == "answer")
    return token.kind == "word" and (token.text.isupper() or is_announced)


def _is_no_place(clause: Clause, start: int, end: int) -> bool:
    """As in "in town", "to visit" and "that has parking"."""
    word, before = clause.tokens[start].text, clause.word(start - 1)
    if before in ("that", "which", "who"):
        return "VERB" in lemmas(word) and word.islower()
    if before == "to" and word in english.KNOWN_VERBS | english.LIGHT_VERBS | {"visit", "stay", "eat"}:
        return True
    return end == start + 1 and word in ("town", "city", "country")


def _could_be_name(clause: Clause, start: int, end: int, slot: Slot, lead: Lead) -> bool:
    run = clause.tokens[start:end]
    first = run[0]
    has_region = len(run) > 2 and run[-2].word == "," and run[-1].text.isupper() and len(run[-1].text) == 2
    if has_region and slot.named(english.PLACE_NAMES):  # "Austin, TX"
        return _could_be_name(clause, start, end - 2, slot, lead)
    if any(token.kind not in ("word", "code", "number", "ordinal") and token.word != "&" for token in run):
        return False
    is_vague = len(run) == 1 and first.text in english.PRAISE | {"area"} and not slot.choices
    if is_vague or run[-1].text == "one":
        return False
    if clause.verb_at & set(range(start, end)) or run[-1].word in english.FUNCTION_WORDS - {"'s"}:
        return False
    if run[-1].word == "'s" and clause.word(end) not in english.FILLERS | {""}:
        return False
    if first.text in english.PRAISE and not lead.announced and clause.word(start - 1) in ("a", "some", "any"):
        return False
    if first.kind == "number":
        address = slot.named(english.PLACE_NAMES) and len(run) > 1 and first.text.isdigit()
        address = address and (run[-1].capitalised or "address" in slot.words)
        return address or (len(run) == 1 and lead.announced and not lead.word)
    if first.word in english.FUNCTION_WORDS and not (first.text == "The" and start > 0):
        return False
    if start == 0 and not clause.verb_at and first.word in english.SMALL_TALK - {"good", "fine"}:
        return False
    if slot.named(english.PLACE_NAMES) and _is_no_place(clause, start, end):
        return False
    if is_verb(first.word) and not first.capitalised and not lead.announced:
        opens = start == 0 and first.word in english.KNOWN_VERBS and (len(run) > 1 or clause.mood == "bare")
        if opens or set(lemmas(first.word)) == {"VERB"}:
            return False
    if len(run) > 1 and run[-1].kind == "number" and singular(run[-2].word) != run[-2].word:
        return False  # "Apples 7" is no name, though "channel 7" is.
    if first.word in _QUOTING or any(token.kind == "number" and token.word != "0" for token in run[:-1]):
        return False
    inner = {token.word for token in run[1:] if token.word in english.FUNCTION_WORDS}
    if not inner or inner <= {"&", "'s"}:
        return True
    if inner == {"of"} and singular(first.word) not in english.CONTAINERS | english.UNITS.keys():
        return _is_title(run) or bool(slot.choices)
    if inner == {"and"} and not _is_title(run):
        # In "2 ham and cheese rolls" only the last word agrees with the number.
        counted = clause.token(start - 1).kind == "number" and clause.token(start - 1).value > 1
        plurals = [singular(token.word) != token.word for token in run]
        return counted and len(run) > 3 and plurals[-1] and not any(plurals[:-1])
    titled = not slot.named(english.PERSON_NAMES | english.PLACE_NAMES) and not slot.choices and not slot.many
    plain = any(t.word not in inner and not t.capitalised and lemmas(t.word) for t in run)
    titled = titled and _is_title(run) and inner <= {"and", "of", "the"}
    return titled and not plain and not _joins_two_names(run)


def _opens_text(clause: Clause, start: int, slot: Slot, profile: Profile, lead: Lead) -> bool:
    token, before = clause.tokens[start], clause.word(start - 1)
    if clause.mood == "answer":  # One text is not cut in two, unless the second part is announced.
        return lead.announced or clause.token(start - 1).kind != "word"
    if before in ("$", "£", "€") or (start == 0 and token.word in english.KNOWN_VERBS):
        return False
    if before in _QUOTING:
        return token.word not in ("that", "of", "say")
    if token.word in english.PREPOSITIONS | english.SEPARATORS | _QUOTING | english.NEGATIONS | slot.cues:
        return False
    if "reason" in slot.words:  # A reason is never the verb's object.
        return lead.announced or before in (",", "-", ".")
    if token.word in english.AUXILIARIES | english.EVERYTHING | {"me", "us", "it", "them", "'s"}:
        return False
    if before in english.DETERMINERS:
        # A search for "the news" wants "news"; a note about "the news" keeps its article.
        searches = "search" in profile.senses or "query" in slot.words
        return clause.word(start - 2) not in (_QUOTING if searches else _QUOTING | {"about"})
    if start == 0 or start - 1 in clause.verb_at or lead.announced or before in ("me", "us", "-", ","):
        return True
    if before in english.PREPOSITIONS:
        return before in ("to", "for", "about", "on", "of")
    return before not in english.FUNCTION_WORDS and (slot.required or token.word in english.PRONOUNS)


def _text_cost(
    clause: Clause, start: int, end: int, slot: Slot, profile: Profile, app: App, lead: Lead
) -> float | None:
    run, rest = clause.tokens[start:end], clause.tokens[end:]
    quoting = clause.word(start - 1) in _QUOTING
    if (rest and not _closes_text(run, rest, profile)) or _says_nothing(run, slot, profile):
        return None
    if _joins_two_names(run) or (not quoting and any(token.kind == "quoted" for token in run[-1:])):
        return None
    if not quoting and clause.mood != "answer":
        if _belongs_elsewhere(clause, start, end, profile):
            return None
        if run[-1].kind in ("date", "time") and any(run[-1].kind in other.kind for other in profile.slots):
            return None
        if any(token.word in ("not", "unless", "except", "instead") for token in run) and not lead.announced:
            return None
        if run[-1].stem in profile.noun_stems and ("ADJ" in lemmas(run[-2].word) if len(run) > 1 else False):
            return None  # "An urgent ticket" describes the thing, and does not title it.
    before = clause.token(start - 1)
    introduced = start == 0 or lead.announced or start - 1 in clause.verb_at or run[0].word in ("i", "we")
    introduced |= before.word in english.FUNCTION_WORDS or before.stem in profile.vocabulary
    if not (slot.required or lead.announced or slot is profile.subject):
        return None
    cost = 0.4 + min(lead.cost, 0.2) + (0.0 if introduced else 0.5)
    if quoting and slot.named(english.words("body message text content comment reason")):
        return cost + (0.9 if rest else 0.0)
    cost += 0.08 * len(run) + 0.5 * sum(edge.stem in profile.noun_stems for edge in {run[0], run[-1]})
    cost += 0.6 * sum(token.word in _QUOTING - {"that"} for token in run)
    cost += 0.8 * (run[-1].word in english.HOLDERS and clause.word(end - 2) in ("my", "the", "our"))
    return cost - 0.2 * (run[0].text == "The" and start > 0)


def _belongs_elsewhere(clause: Clause, start: int, end: int, profile: Profile) -> bool:
    """Whether would-be text holds part of the command: a value that is announced, or the id of a thing."""
    run = clause.tokens[start:end]
    if any(token.kind == "quoted" or token.word in ("saying", "titled", "entitled") for token in run):
        return True
    opening = pairwise(clause.tokens[max(start - 1, 0) : start + 2])
    if any(a.stem in profile.noun_stems and (b.kind == "number" or b.word == "#") for a, b in opening):
        return True  # "Open issue 42" opens no issue of that title.
    enums = [slot for slot in profile.slots if slot.kind == "enum"]
    return any(
        {one.stem, other.stem} & slot.labels and {key_of(one.word), key_of(other.word)} & slot.choices.keys()
        for one, other in pairwise(run)
        for slot in enums
    )


def _closes_text(run: Sequence[Token], rest: Sequence[Token], profile: Profile) -> bool:
    """Text stops short of the clause's end only where another phrase plainly starts."""
    if run[-1].word in english.FILLERS - english.PRONOUNS or all(t.word in english.FILLERS for t in rest):
        return False
    following = rest[0]
    cues = {cue.split()[0] for slot in profile.slots for cue in slot.cues}
    if following.word in english.PREPOSITIONS | cues | {",", "off", "done", "and", "("}:
        return True
    if following.kind in ("date", "time", "quoted"):
        return True
    if following.kind == "number" or following.word in ("$", "£", "€"):
        return any(slot.kind == "number" and slot.required for slot in profile.slots)
    goes_on = len(rest) > 1 and not (profile.reads and rest[1].word in english.PREPOSITIONS)
    return following.stem in profile.noun_stems and not goes_on
