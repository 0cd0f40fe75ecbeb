"""Word forms, from a dictionary, and closeness of meaning, from the encoder."""

import re
from collections.abc import Iterable
from functools import lru_cache

from argi_actions.errors import needs_extra
from argi_actions.local._encoder import Encoder
from argi_actions.local._english import FUNCTION_WORDS, SENSES

with needs_extra("local"):
    from lemminflect import getAllLemmas  # type: ignore[import-untyped]

_CACHE = 20_000
_UNDOING = ("un", "de", "dis", "non-", "non", "in")


@lru_cache(_CACHE)
def lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """The word's base forms by part of speech; empty if it is not in the dictionary."""
    return dict(getAllLemmas(word))


@lru_cache(_CACHE)
def singular(word: str) -> str:
    if not word.endswith("s") or word in FUNCTION_WORDS:
        return word
    if nouns := lemmas(word).get("NOUN"):
        return min(nouns, key=len)
    return re.sub(r"(?<=\w\w[^sui])s$", "", word)


@lru_cache(_CACHE)
def stem(word: str) -> str:
    """One form for a word's whole family: "reserve", "reserved" and "reservations" agree."""
    base = singular(word)
    base = lemmas(base).get("VERB", (base,))[0]
    return re.sub(r"(?<=\w{4})(?:ation|ion|er|ly|ee|e)$|(?<=\w{3})ment$", "", base)


def stems(words: Iterable[str]) -> frozenset[str]:
    return frozenset(map(stem, words))


def is_verb(word: str) -> bool:
    """Whether the word can open a command."""
    return word in lemmas(word).get("VERB", ())


def is_past(word: str) -> bool:
    return "VERB" in lemmas(word) and not is_verb(word) and not word.endswith(("s", "ing"))


def split_name(name: str) -> list[str]:
    """The lower-case words of an identifier or a sentence."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


@lru_cache(_CACHE)
def senses_of(verb: str) -> frozenset[str]:
    return frozenset(sense for sense, family in SENSES.items() if verb in family)


def reverses(word: str, other: str) -> bool:
    """Whether one word is the other with a prefix that undoes it."""
    short, long = sorted((word, other), key=len)
    return any(stem(long.removeprefix(p)) == stem(short) for p in _UNDOING if long.startswith(p))


class Meanings:
    """Cosine likeness between texts, with the vectors of recent ones kept."""

    def __init__(self, encoder: Encoder) -> None:
        self._vector = lru_cache(_CACHE)(lambda text: encoder.encode([text])[0])

    def likeness(self, text: str, others: Iterable[str]) -> float:
        """How close `text` is to the closest of `others`."""
        return max((float(self._vector(text) @ self._vector(other)) for other in others), default=0.0)
