"""A user's text, normalised and cut into words and digits."""

import functools
import re
import unicodedata
from typing import NamedTuple

#: Scripts that are written without spaces. Each of their characters is one piece.
UNSPACED = "\u0e00-\u0eff\u3007\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
#: An address, a date or a code such as "A-17" is one token, so that no part of it counts as said.
TOKEN = (
    rf"[{UNSPACED}]"
    rf"|(?:(?<![^\W{UNSPACED}])(?<![.)-])-[$€£¥₹]?(?=\.?\d))?(?:(?:(?<![\w.])\.|(?<!\S),)(?=\d))?"
    # An atomic group, as `(...)*+` matches wrongly before Python 3.11.5.
    rf"(?>{_LETTER}+(?:(?:[@.+/:'-]|://|(?<=\d)(?:,|\^[+-]{{0,2}})(?=\d)){_LETTER}+)*)"
)
_COMPOUND = r"[^\W\d_]+(?:[_/-][^\W\d_]+)+"
_DIGITS = (
    r"(-?[$€£¥₹]?[0-9.,][0-9.,']{0,60}?(?:e[+-]?\d\d?|/\d{1,4})?|\d+:\d+(?=[ap]m$))"
    r"(?:'?(?=[^\W\d_]+$)([십백천만억]?)([십백천만억]?)(.*))?"
)
_SPACED_THOUSANDS = rf"(?<![^\W{UNSPACED}])(?<![.,:/])(?<!\d-)[1-9]\d{{0,2}}(?: \d{{3}})+(?![\d:/-])"
_PLAIN_SIGNS = str.maketrans("’−⁄٫٬", "'-/.,")


class Piece(NamedTuple):
    """A word, or digits with their sign and separators."""

    text: str
    start: int
    end: int


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use, as importing the library must stay quick."""
    return re.compile(pattern)


def fold(text: str) -> str:
    """`text` in lower case, with one form for each digit and sign."""
    if not text.isascii():
        # Normalising alone would turn "2½" into "21/2", and "10²" into "102".
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
        text = re.sub(r"(?<![\w])–(?=\d)", "-", unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS))
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    return text.casefold()


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))


def pieces(text: str) -> list[Piece]:
    """The pieces of folded text. A unit is cut from its digits, and "well-known" is two words."""
    found: list[Piece] = []
    closed_up = compiled(_SPACED_THOUSANDS).sub(lambda spaced: spaced[0].replace(" ", "'"), text)
    for match in compiled(TOKEN).finditer(closed_up):
        token, start = match[0].removesuffix("'s"), match.start()
        if token.isalpha() or token.isdigit() or (token[:1].isalpha() and token.isalnum()):
            found.append(Piece(token, start, start + len(token)))
            continue
        if re.fullmatch(r"\d+(?:,\d+){2,}", token) and not re.fullmatch(r"\d{1,3}(?:,\d\d\d?)+,\d{3}", token):
            # "1,2,3" is a list, as no number has two decimal commas.
            parts = [part.span() for part in re.finditer(r"\d+", token)]
        elif not re.fullmatch(r"0\d+[a-z]{3,}", token) and (digits := compiled(_DIGITS).fullmatch(token)):
            parts = [digits.span(group) for group in range(1, 5) if digits[group]]
        elif compiled(_COMPOUND).fullmatch(token):
            parts = [part.span() for part in re.finditer("[^_/-]+", token)]
        else:
            parts = [(0, len(token))]
        found += [Piece(token[first:last], start + first, start + last) for first, last in parts]
    return found
