"""What people type besides a clean request: slips of the finger, and remarks about themselves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from argi_actions.local import _english as english
from argi_actions.local._clauses import spelled, trim
from argi_actions.local._lexicon import lemmas, singular
from argi_actions.local._profiles import App, Profile
from argi_actions.local._tokens import Token

_SHORTEST_MENDED = 5  # A shorter word is one slip away from too many others.
_SUBJECTS = english.words("i we my our it there something things")
_DENIALS = english.words("not no nothing")
_INTENDS = re.compile(r"(?:(?:i|we) )?(?:would |really |just |also )*(?:want|need|like|love|wish|have) to ")
_WISHING = english.words("want need like wish prefer please you")


def mended(tokens: Sequence[Token], app: App) -> list[Token]:
    """Take "chekout" for the app's own "checkout". Values are cut from the text, so they stay as typed."""
    own = {word for profile in app.profiles for word in (*profile.verbs, *profile.nouns) if " " not in word}
    result = list(tokens)
    for at, token in enumerate(tokens):
        is_english = token.word in english.FUNCTION_WORDS or lemmas(token.word)
        known = is_english or token.word in own or singular(token.word) in app.choice_words
        if token.kind == "word" and not known and not (token.capitalised and token.start):
            near = [word for word in own if len(word) >= _SHORTEST_MENDED and _is_slip(token.word, word)]
            result[at] = replace(token, word=near[0]) if len(near) == 1 else token
    return result


def _is_slip(typed: str, word: str) -> bool:
    """A letter left out or doubled, or two swapped. Another letter too often makes another word."""
    return typed[0] == word[0] and any(
        typed in (word[:at] + rest[1:], word[:at] + rest[0] + rest, word[:at] + rest[1::-1] + rest[2:])
        for at in range(len(word))
        for rest in [word[at:]]
    )


def without_remarks(
    tokens: Sequence[Token], app: App
) -> Iterator[tuple[Sequence[Token], Sequence[Token], Sequence[Token]]]:
    """Each way to part a request into opening remarks, the rest, and closing remarks; the fewest first."""
    joins = [token.word in english.SEPARATORS | {"so"} for token in tokens]
    cuts = [0, *(at for at in range(1, len(tokens)) if joins[at - 1] and not joins[at]), len(tokens)]
    remarks = [_is_remark(tokens[start:end], app) for start, end in pairwise(cuts)]
    for skipped in range(1, len(remarks)):
        for first in range(skipped, -1, -1):
            last = len(remarks) - (skipped - first)
            if all(remarks[:first]) and all(remarks[last:]):
                yield tokens[: cuts[first]], tokens[cuts[first] : cuts[last]], tokens[cuts[last] :]


def bear_on(remarks: Sequence[Token], profile: Profile, *, complete: bool) -> bool:
    """Whether the remarks hold a value for the tool, or a denial that no question would bring to light."""
    if complete and any(token.word in _DENIALS for token in remarks):
        return True
    if any(token.kind == "date" for token in remarks) and any("date" in slot.kind for slot in profile.slots):
        return True
    said = {singular(token.word) for token in remarks} - english.FUNCTION_WORDS
    return any(said.issuperset(key) for slot in profile.slots for key in slot.choices if key)


def _is_remark(tokens: Sequence[Token], app: App) -> bool:
    """The speaker's circumstances, with no name, number, condition or request in them."""
    if not (said := trim(tokens)):
        return True
    if any(t.kind not in ("word", "mark", "date") or t.word in english.NEGATIONS - _DENIALS for t in tokens):
        return False
    if any(token.capitalised for token in said[1:]):
        return False
    words = [token.word for token in said]
    lead = spelled(tokens[: tokens.index(said[0])])
    if _INTENDS.search(lead):
        # "I need to attend a wedding" is a reason, and "I need to return my order" is a request.
        does = words[0] in english.KNOWN_VERBS - {"go", "move"} or words[0] in app.verbs
        shared = tokens[-1].word == "and"  # "I need to wash up and pay" asks for both.
        return not (does or shared) and not any(token.stem in app.nouns | app.commands for token in said)
    spoken_of_self = words[0] in _SUBJECTS or (lead.endswith(" will ") and words[0] == "be")
    return spoken_of_self and _WISHING.isdisjoint(words)
