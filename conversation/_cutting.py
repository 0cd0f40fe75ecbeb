"""Cutting JSON data down for a prompt. What is kept stays at its path, so a model can refer to it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from argi_actions._json import compact

#: Gives a value in about so many characters.
Cut = Callable[[object, int], object]

# With less room than this, an object cannot show even its id and its name.
_LEAST_ROOM = 60
_NOTE_CHARS = 24
_MOST_TERMS = 40
_RELEVANT_WEIGHT = 4
_IDENTIFYING = re.compile(r"(?:^|_)(?:id|key|name|title|label|number|status)$|[a-z](?:Id|Name)$")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# A word, a number, or two characters of a script that is written without spaces.
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W\d{_UNSPACED}]{{3,}}|\d{{2,}})")


@dataclass(slots=True)
class _Member:
    """An item of a list, or a field of an object."""

    key: int | str
    value: object
    #: The JSON of the value, after its key if it is a field.
    text: str
    relevance: float = 0.0

    @property
    def size(self) -> int:
        return len(self.text) + 1

    @property
    def least(self) -> int:
        return min(self.size, _LEAST_ROOM + len(str(self.key)))

    @property
    def is_short(self) -> bool:
        return self.size <= _LEAST_ROOM

    @property
    def rank(self) -> tuple[bool, float, bool]:
        """Ids and names come first, then what the user spoke of, then the fields that are short."""
        if isinstance(self.key, int):
            return False, -self.relevance, False
        return not (self.is_short and _IDENTIFYING.search(self.key)), -self.relevance, not self.is_short


def cut_for(message: str) -> Cut:
    """A cut that gives up detail before it gives up items, and keeps most of what `message` speaks of."""
    found = (pair or word for pair, word in _TERM.findall(message[:2_000].casefold()))
    terms = list(dict.fromkeys(term.removesuffix("s") if len(term) > 3 else term for term in found))
    return lambda value, room: _fit(value, room, terms[:_MOST_TERMS])


def _fit(value: object, room: int, terms: Sequence[str]) -> object:
    if not isinstance(value, dict | list):
        return _cut_text(value, room)
    if isinstance(value, dict):
        members = [_Member(key, each, f'"{key}":{compact(each)}') for key, each in value.items()]
    else:
        members = [_Member(at, each, compact(each)) for at, each in enumerate(value)]
    if sum(member.size for member in members) <= room:
        return value
    _score(members, terms)
    chosen = _those_that_fit(sorted(members, key=lambda member: member.rank), room - _NOTE_CHARS)
    shares = _shares(chosen, room - _NOTE_CHARS)
    kept = {
        m.key: m.value if shares[m.key] >= m.size else _fit(m.value, shares[m.key] - len(str(m.key)), terms)
        for m in members
        if m.key in shares
    }
    left_out = len(members) - len(kept)
    if isinstance(value, dict):
        return kept | ({"...": f"{left_out:,} more fields"} if left_out else {})
    if list(kept) == list(range(len(kept))):
        return [*kept.values(), *([f"... ({left_out:,} more items)"] if left_out else [])]
    # A list with gaps is shown by position.
    return {str(at): item for at, item in kept.items()} | {"...": f"{left_out:,} more items of this list"}


def _score(members: Sequence[_Member], terms: Sequence[str]) -> None:
    """A term counts for more the fewer members have it. One that most of them have tells nothing."""
    texts = [member.text.casefold() for member in members] if terms else []
    for term in terms:
        holders = [member for member, text in zip(members, texts, strict=True) if term in text]
        if len(holders) <= (len(members) + 1) // 2:
            for member in holders:
                member.relevance += 1 / len(holders)


def _those_that_fit(ranked: Sequence[_Member], room: int) -> list[_Member]:
    for count, member in enumerate(ranked):
        room -= member.least
        if room < 0:
            # The first is kept if it is short, so that even the smallest object shows its id.
            return list(ranked[: count or int(member.is_short)])
    return list(ranked)


def _shares(members: Sequence[_Member], room: int) -> dict[int | str, int]:
    """Each member's room. What a small one does not need goes to the larger ones."""
    weights = {member.key: _RELEVANT_WEIGHT if member.relevance else 1 for member in members}
    spare, weight_left = max(0, room - sum(member.least for member in members)), sum(weights.values())
    shares = {}
    for member in sorted(members, key=lambda m: (m.size - m.least) / weights[m.key]):
        extra = min(member.size - member.least, spare * weights[member.key] // weight_left)
        shares[member.key] = member.least + extra
        spare, weight_left = spare - extra, weight_left - weights[member.key]
    return shares


def _cut_text(value: object, room: int) -> object:
    if not isinstance(value, str) or len(value) <= room:
        return value
    return f"{value[:room]}... ({len(value) - room:,} more characters)"


def cut_in_order(value: object, room: int) -> object:
    """Keeps the first items and fields. Recordings of format 1 hold prompts that were cut in this way."""
    if not isinstance(value, dict | list):
        return _cut_text(value, room)
    if room < _LEAST_ROOM:
        return value if len(value) < room and len(compact(value)) < _LEAST_ROOM else "... (cut)"
    kept: dict[object, object] = {}
    share = room - 10 if len(value) == 1 else room // min(len(value) or 1, 3)
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if room <= 0:
            break
        key = _cut_text(key, _LEAST_ROOM)
        kept[key] = cut_in_order(member, max(share, _LEAST_ROOM - 1))
        room -= len(compact(kept[key])) + len(str(key)) + 2
    left_out = len(value) - len(kept)
    if isinstance(value, dict):
        return kept | ({"...": f"{left_out:,} more fields"} if left_out else {})
    return [*kept.values(), *([f"... ({left_out:,} more items)"] if left_out else [])]
