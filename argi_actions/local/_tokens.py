"""Cuts a request into tokens. A number, date, time, address or quotation is one token, however long."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any

from argi_actions.errors import needs_extra
from argi_actions.language._dates import Dates
from argi_actions.language._times import times
from argi_actions.local._english import COMPOUNDS, COURTESIES, FUNCTION_WORDS, PREPOSITIONS, SEPARATORS, UNITS
from argi_actions.local._lexicon import stem

with needs_extra("local"):
    from text_to_num import alpha2digit  # type: ignore[import-untyped]


@dataclass(frozen=True)
class Token:
    kind: str  # word, mark, number, ordinal, code, email, quoted, date or time
    word: str  # In lower case, with contractions and number words spelled out.
    text: str  # As typed.
    start: int
    end: int
    value: Any = None

    @property
    def stem(self) -> str:
        return stem(self.word) if self.kind == "word" else self.word

    @property
    def capitalised(self) -> bool:
        return self.kind == "word" and self.text != self.text.lower() and self.word != "i"


NO_TOKEN = Token("none", "", "", 0, 0)
_UNIT = "|".join(unit for unit in UNITS if unit.isalpha())
_TOKEN = re.compile(
    rf"""(?P<quoted>"[^"]+"|“[^”]+”|`[^`]+`|(?<!\w)['‘](?:[^'’]|['’](?=\w))+['’](?!\w))
    |(?P<email>\w[\w.+-]*@[\w-]+(?:\.[\w-]+)+)
    |(?P<url>https?://\S*[^\s.,;!?)]|\+\d[\d -]{{6,}}\d|\(\d{{3}}\)\ ?\d{{3}}-\d{{4}})
    |(?P<clock>[ap]\.m\b\.?|o['’]clock)
    |(?P<title>(?:dr|mrs?|ms|prof|st)\.(?=\ ?[^\W\d]))
    |(?P<thousands>\d+(?:\.\d+)?k\b)
    |(?P<ordinal>\d+(?:st|nd|rd|th)\b)
    |(?P<number>(?:(?<![\w])-)?(?:\d{{1,3}}(?:,\d{{3}})+|\d+|(?<!\w)(?=\.\d))(?:\.\d+)?
        (?=(?:x|{_UNIT})\b|(?![\w]|[-./:,]\d|[-./][^\W\d])))
    |(?P<owner>(?<=\d)['’]s\b)
    |(?P<times>x(?=\d+\b))
    |(?P<word>(?:[~.]?/|@)?\w+(?:(?:[-./:'’&+]|(?<=\d),(?=\d))\w+)*\+*)
    |(?P<mark>\S|\n)""",
    re.VERBOSE | re.IGNORECASE,
)
_CONTRACTION = re.compile(r"(.+?)(n't|'s|'d|'ll|'m|'re|'ve)")
_ENDINGS = {"n't": "not", "'d": "would", "'ll": "will", "'m": "am", "'re": "are", "'ve": "have", "'s": "'s"}
_SPELLINGS = {
    "can't": "can not", "cannot": "can not", "cant": "can not", "won't": "will not", "dont": "do not",
    "didnt": "did not", "whats": "what is", "let's": "let us", "lets": "let us", "wanna": "want to",
    "gonna": "going to", "gotta": "have to",
    "gimme": "give me", "im": "i am", "u": "you", "×": "x", "\n": ";", "nevermind": "never mind",
}  # fmt: skip
_AMOUNTS = {"a dozen": 12, "dozen": 12, "half a dozen": 6, "a half dozen": 6, "half dozen": 6, "a couple": 2,
            "couple": 2, "a single": 1}  # fmt: skip
# Not dates here: "3rd" may be a rank, "1/2" an amount, "12-34-56" a code, and "2.3.1" or "2025.1.2" a version.
_NO_DATE = re.compile(r"\d+\w\w|(?:the )?(?:\d\d?(?:[./]|[./-]\d+[./-])\d\d?|\d{4}\.\d+\.\d+)(?: \.)?")
_LONGEST = 7
_Found = tuple[str, str, Any] | None  # kind, word, value


def tokenise(text: str, today: date) -> list[Token]:
    tokens = [token for match in _TOKEN.finditer(text) for token in _tokens_of(match)]
    for recognise in (lambda run: _title(text, run), _number_words, _phrase):
        tokens = _merge(text, tokens, recognise)
    moments = _moments(tokens, today)
    tokens = _merge(text, tokens, lambda run: moments.get((run[0].start, run[-1].end)))
    return [_settle_ordinal(token, after) for token, after in pairwise([*tokens, NO_TOKEN])]


def _tokens_of(match: re.Match[str]) -> list[Token]:
    kind, text, (start, end) = match.lastgroup or "", match[0], match.span()
    word = text.lower().replace("’", "'")
    if kind == "quoted":
        return [Token(kind, word, text, start, end, text[1:-1])]
    if kind == "number":
        return [Token(kind, word, text, start, end, Decimal(text.replace(",", "")))]
    if kind == "thousands":
        return [Token("number", word, text, start, end, Decimal(text[:-1]) * 1000)]
    if word in _SPELLINGS:
        first, *rest = _SPELLINGS[word].split()
        head = Token("word" if first.isalpha() else "mark", first, text, start, end)
        return [head, *(Token("word", part, "", end, end) for part in rest)]
    if kind == "word" and (short := _CONTRACTION.fullmatch(word)):
        ending = "is" if short[2] == "'s" and short[1] in FUNCTION_WORDS else _ENDINGS[short[2]]
        cut = end - len(short[2])
        head = Token("word", short[1], text[: -len(short[2])], start, cut)
        return [head, Token("word", ending, short[2], cut, end)]
    if kind == "url" or (kind == "word" and re.search(r"[\d_./@:]", word)):
        kind = "code"
    return [Token("word" if kind in ("clock", "times", "title", "owner") else kind, word, text, start, end)]


def _merge(text: str, tokens: list[Token], recognise: Callable[[Sequence[Token]], _Found]) -> list[Token]:
    """Replace each longest run that `recognise` accepts with one token."""
    merged, at = [], 0
    while at < len(tokens):
        token, length = tokens[at], 1
        for size in range(min(_LONGEST, len(tokens) - at), 0, -1):
            if found := recognise(tokens[at : at + size]):
                start, end = token.start, tokens[at + size - 1].end
                token, length = Token(found[0], found[1], text[start:end], start, end, found[2]), size
                break
        merged.append(token)
        at += length
    return merged


def _joined(run: Sequence[Token]) -> str:
    return " ".join(token.word for token in run)


def _title(text: str, run: Sequence[Token]) -> _Found:
    """In "play Don't Stop Me Now", the capitals do the work of quotation marks."""
    typed = text[run[0].start : run[-1].end]
    lead = text[: run[0].start].rstrip()
    words = typed.split()
    if len(words) < 2 or not lead[-1:].isalpha() or lead.split()[-1].isupper() or text.istitle():
        return None
    if any(t.kind != "word" for t in run) or not all(w[0].isupper() and w[1:].islower() for w in words):
        return None
    little = {token.word for token in run} & FUNCTION_WORDS - {"'s"}
    joins = little & (PREPOSITIONS | SEPARATORS | {"i"})
    return ("quoted", typed.lower(), typed) if little and not joins else None


def _number_words(run: Sequence[Token]) -> _Found:
    if any(token.kind != "word" for token in run) or run[-1].word in ("and", "point", "second", "o", "oh"):
        return None
    digits = alpha2digit(re.sub(r"^a (?=hundred|thousand|million)", "one ", _joined(run)), "en", 0)
    if re.fullmatch(r"\d+(\.\d+)?", digits):
        return "number", digits, Decimal(digits)
    return ("ordinal", digits, None) if re.fullmatch(r"\d+(st|nd|rd|th)", digits) else None


def _phrase(run: Sequence[Token]) -> _Found:
    phrase = _joined(run)
    amount = Decimal(_AMOUNTS[phrase]) if phrase in _AMOUNTS else None
    if run[0].kind == "number" and len(run) > 1:
        rest = _joined(run[1:])
        scale = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6}.get(rest)
        amount = run[0].value * scale if scale else None
        if rest == "and a half":
            amount = run[0].value + Decimal("0.5")
    if amount is not None:
        return "number", str(amount), amount
    return ("word", phrase, None) if len(run) > 1 and (phrase in COMPOUNDS or phrase in COURTESIES) else None


def _moments(tokens: Sequence[Token], today: date) -> dict[tuple[int, int], _Found]:
    """The dates and times that whole tokens make, by their place in the request."""
    text, starts, ends = "", {}, {}
    for token in tokens:
        starts[len(text)] = token.start
        text += "_" if token.kind == "quoted" else token.word
        ends[len(text)] = token.end
        text += " "
    found: list[tuple[str, int, int, object]] = [("time", t.start, t.end, t.value) for t in times(text, None)]
    for day in Dates(text, None, today).days():
        has_article = text.endswith("the ", 0, day.start) and day.start - 4 in starts
        start = day.start - 4 * has_article
        if not _NO_DATE.fullmatch(text[start : day.end]):
            found.append(("date", start, day.end, day.readings[0] if day.readings else None))
    return {
        (starts[start], ends[end]): (kind, text[start:end], value)
        for kind, start, end, value in found
        if start in starts and end in ends
    }


def _settle_ordinal(token: Token, after: Token) -> Token:
    """ "The 3rd" is a date, but not in "the 3rd task"; a spelled ordinal that is no date is just a word."""
    is_noun = after.kind == "word" and after.word not in PREPOSITIONS | COURTESIES | {"and"}
    counts_a_noun = is_noun or after.text.lower() == "one"
    if token.kind == "date" and re.fullmatch(r"the \d+\w\w", token.word) and counts_a_noun:
        return Token("ordinal", token.word[4:], token.text, token.start, token.end)
    if token.kind == "ordinal" and token.text.isalpha():
        return Token("word", token.text.lower(), token.text, token.start, token.end)
    return token
