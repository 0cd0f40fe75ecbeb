"""From a tool or a request to the terms that search compares."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

# Words such as "on", "off", "up" and "all" are left in: they tell one action from another.
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could d did do does e for from g had has
    have he hello her hey hi him his how i if in into is it its just kindly let like ll m me might my need of
    or our please re s shall she should so some t than thank thanks that the their them then there these they
    this those to us ve want was we were what which will with would you your""".split()  # noqa: SIM905
)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_PLAIN_LETTERS = str.maketrans("øØłŁđĐı", "oOlLdDi")
_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Korean joins its particles to the word.
# These two are slow to compile, so `re` does that at the first search.
_UNSPACED = f"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af{_HAN}]+)"
_HAN_CHARACTER = f"[{_HAN}]"
_BETWEEN_PARTS = re.compile(
    r"[.?!,](?=\s)|[;\n。？！；，]|\b(?:and|then|also|plus|as well as)\b|然后|并且|そして|それから|그리고",
    re.IGNORECASE,
)
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    return [term for chunk in text.split() for term in (_cached if len(chunk) < 80 else _terms)(chunk)]


def clauses(request: str) -> list[str]:
    """The pieces of a request that may each want a tool of their own."""
    return [clause for piece in _BETWEEN_PARTS.split(request) if (clause := piece.strip())]


def spaced(identifier: str) -> str:
    """`getOrder_status` as "get Order status"."""
    return " ".join(_HUMP.sub(" ", word) for word in _words(identifier))


def schema_text(schema: Any) -> Iterator[str]:
    """The names, descriptions and listed values in a JSON Schema, at every depth."""
    if isinstance(schema, list | tuple):
        for item in schema:
            yield from schema_text(item)
    elif isinstance(schema, Mapping):
        for keyword, value in schema.items():
            if keyword in ("properties", "$defs", "definitions") and isinstance(value, Mapping):
                yield from value
                yield from schema_text(list(value.values()))
            elif keyword in ("description", "const", "enum", "examples"):
                yield from (
                    v for v in (value if isinstance(value, list | tuple) else [value]) if isinstance(v, str)
                )
            elif keyword in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
                yield from schema_text(value)


def _terms(chunk: str) -> tuple[str, ...]:
    found: list[str] = []
    for word in _words(chunk):
        for position, run in enumerate(re.split(_UNSPACED, word)):
            if position % 2:
                # With no dictionary to find the words, overlapping pairs stand in for them.
                found += [run[i : i + 2] for i in range(len(run) - 1)]
                found += re.findall(_HAN_CHARACTER, run)
            elif run:
                pieces = _HUMP.split(run)
                # The whole word too, so that "github" finds "GitHub".
                forms = map(str.casefold, [*pieces, run] if len(pieces) > 1 else pieces)
                found += [_stem(form) for form in forms if form not in _STOP_WORDS]
    return tuple(found)


_cached = lru_cache(maxsize=50_000)(_terms)


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text)
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN_LETTERS)
    # Not `\w`, which breaks Hindi and Thai words at their vowel marks.
    runs = groupby(unicodedata.normalize("NFC", plain), lambda c: unicodedata.category(c)[0] in "LMN")
    return ["".join(run) for is_word, run in runs if is_word]


def _stem(word: str) -> str:
    with _stemming:  # The stemmer keeps state between calls.
        return str(_stemmer().stemWord(word))


@cache
def _stemmer() -> Any:
    import Stemmer  # type: ignore[import-not-found]

    return Stemmer.Stemmer("english", 0)
