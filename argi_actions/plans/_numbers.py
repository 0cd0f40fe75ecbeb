"""Numbers in lower-case text. Each is read whole, so that no piece of one counts as a number of its own."""

import re
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_UNITS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_TEN_NAMES = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_TENS = dict(zip(_TEN_NAMES, range(20, 100, 10), strict=True))
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
# These multiply a numeral, and mean nothing alone: "3 lakh", "5k", "3万".
_MULTIPLIERS = {
    word: 10**power
    for power, words in {
        1: "十 십",
        2: "百 백",
        3: "k grand tausend tsd mille mila тыс тысяч тысячи 千 천",
        4: "万 萬 만",
        5: "lakh lakhs",
        6: "mn mio mln millionen millions millones milhões milioni milyon млн",
        7: "crore crores",
        8: "亿 億 억",
        9: "bn mrd milliarden milliards milyar млрд",
    }.items()
    for word in words.split()
}
_MINUS = frozenset({"minus", "negative", "moins", "menos", "eksi", "минус", "负"})
_DECIMAL_POINTS = frozenset({"point", "komma", "virgule", "coma"})
_FRACTIONS = {"half": Decimal("0.5"), "quarter": Decimal("0.25"), "quarters": Decimal("0.25")}
_OTHER_FRACTIONS = frozenset({"third", "thirds", "fifths", "eighths", "tenths"})
#: Words that belong to the number before them, but whose value depends on the language.
_UNCLEAR_SCALES = frozenset({"mil", "bin", "billionen", "billones"})
_OPENERS = frozenset({*_UNITS, *_TENS, *_SCALES, *_MINUS, "a", "half", "quarter"})

_PLAIN = re.compile(r"-?\d{1,60}(?:\.\d{1,60})?", re.ASCII)
_POINT_STYLE = re.compile(
    r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?|\.\d+"
)
_COMMA_STYLE = re.compile(r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?")
_NUMERAL = re.compile(r"(-?)[$€£]?([0-9.][0-9.,']{0,60}?)(?:'?([^\W\d_]+))?")

_SPACED = re.compile(r"(?<![\w.,:/])(?<!\d-)[1-9]\d{0,2}(?: \d{3})+(?![\d:/-])")
_WITH_CENTS = re.compile(
    r"(?<![\w.,])(\d+)(?:€| (?:euros?|dollars?|pounds?) (?:and (?=\d+ (?:cent|pence)))?)"
    r"(\d\d|\d(?= (?:cent|pence)))\b(?![.,:/]\d)"
)
_MILLIONS_OF_MONEY = re.compile(r"([$€£]\d[\d.]{0,20}) ?([mb])\b")
_KOREAN_SCALE = re.compile(r"(?<=\d)([십백천만억]+)")


def joined_up(text: str) -> str:
    """`text` with the numerals that span several tokens closed up: "1 200", "19€90", "$5m"."""
    text = _SPACED.sub(lambda found: found[0].replace(" ", ""), text)
    text = _WITH_CENTS.sub(lambda found: f"{found[1]}.{found[2]:0>2}", text)
    text = _KOREAN_SCALE.sub(lambda found: f" {' '.join(found[1])} ", text)
    return _MILLIONS_OF_MONEY.sub(r"\1 \2n", text)


def spell(number: Decimal) -> str:
    """The one spelling by which numbers are compared."""
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def is_number(token: str) -> bool:
    return bool(_PLAIN.fullmatch(token))


def split_numeral(token: str) -> list[str] | None:
    """A token such as "$1,200" or "2.50kg", as its number and its unit. None if it is no numeral."""
    if not (found := _NUMERAL.fullmatch(token)):
        return None
    sign, digits, unit = found.groups()
    if _POINT_STYLE.fullmatch(digits):
        plain = digits.replace(",", "").replace("'", "")
    elif _COMMA_STYLE.fullmatch(digits):
        plain = digits.replace(".", "").replace(",", ".")
    else:
        # "1,2,3" is a list, as no number has two decimal commas.
        return token.split(",") if re.fullmatch(r"\d+(?:,\d+){2,}", token) else None
    return [spell(Decimal(sign + plain)), *filter(None, [unit])]


def with_numerals(words: list[str]) -> list[str]:
    """`words` with each number as one token, however many words spell it."""
    out: list[str] = []
    at = 0
    while at < len(words):
        word = words[at]
        if word not in _OPENERS and not is_number(word):
            out.append(word)
            at += 1
            continue
        # In "10 minus 5", the word is an operator.
        negative = word in _MINUS and not (out and is_number(out[-1]))
        number, end = _read(words, at + negative)
        if end == at + negative:
            token, end = word, at + 1
        elif number is None:
            token = "_".join(words[at:end])
        else:
            token = spell(number.copy_negate() if negative else number)
        out.append(token)
        at = end
    return out


def _word(words: list[str], at: int) -> str:
    return words[at] if at < len(words) else ""


def _read(words: list[str], start: int) -> tuple[Decimal | None, int]:
    """The number that starts here, and where it ends. None for a number whose value is not clear."""
    number, at = _read_fraction(words, start)
    if at == start:
        number, at = _read_whole(words, start)
        if at == start:
            return None, start
        number, at = _read_decimals(words, at, number)
    while _word(words, at) in _SCALES:
        number, at = number * _SCALES[words[at]], at + 1
    if _word(words, at) in _MULTIPLIERS:
        return _read_multiplied(words, at, number)
    following = _word(words, at)
    is_fraction = following in _OTHER_FRACTIONS or re.fullmatch(r"\d/\d\d?", following)
    return (None, at + 1) if is_fraction or following in _UNCLEAR_SCALES else (number, at)


def _read_fraction(words: list[str], start: int) -> tuple[Decimal, int]:
    """The first words of "half a million" or "three quarters of a million"."""
    count = {"a": 1, "one": 1, "three": 3}.get(_word(words, start), 0)
    at = start + bool(count)
    if share := _FRACTIONS.get(_word(words, at)):
        end = at + 1
        while _word(words, end) in ("of", "a"):
            end += 1
        if _word(words, end) in _SCALES:
            return share * (count or 1), end
        if _word(words, start) in _UNITS:
            return share * count, at + 1
    return Decimal(0), start


def _read_decimals(words: list[str], at: int, whole: Decimal) -> tuple[Decimal, int]:
    """Add "point five" or "and a half" to the whole number before `at`."""
    if words[at : at + 2] == ["and", "a"] and _word(words, at + 2) in _FRACTIONS:
        return whole + _FRACTIONS[words[at + 2]].copy_sign(whole), at + 3
    digits, end = "", at + 1
    while _word(words, at) in _DECIMAL_POINTS and whole == whole.to_integral_value() and len(digits) < 20:
        word = _word(words, end)
        if word in _TENS:
            digits += str(_TENS[word] // 10 if 0 < _UNITS.get(_word(words, end + 1), 0) < 10 else _TENS[word])
        elif word in _UNITS or (word.isascii() and word.isdigit()):
            digits += str(_UNITS.get(word, word))
        else:
            break
        end += 1
    return (Decimal(f"{spell(whole)}.{digits}"), end) if digits else (whole, at)


def _read_multiplied(words: list[str], at: int, number: Decimal) -> tuple[Decimal | None, int]:
    """Read "3 lakh" or "3千万". A numeral that goes on after an East Asian multiplier ("3万5") is not read."""
    end = at
    while _word(words, end) in _MULTIPLIERS and end < at + 3:
        number, end = number * _MULTIPLIERS[words[end]], end + 1
    clear = end
    while not words[at].isascii() and (is_number(_word(words, end)) or _word(words, end) in _MULTIPLIERS):
        end += 1
    return (number if end == clear else None), end


def _read_whole(words: list[str], start: int) -> tuple[Decimal, int]:
    """A numeral, or a whole number in words. "two three" is two numbers."""
    total = group = Decimal(0)
    at, room, ceiling = start, 100, 10**15
    first = _word(words, start)
    if _word(words, start + 1) in _SCALES and (first == "a" or is_number(first)):
        group, at, room = Decimal(1 if first == "a" else first), start + 1, 0
    elif is_number(first):
        return Decimal(first), start + 1
    while at < len(words):
        word = words[at]
        following = _word(words, at + 1)
        value = _UNITS.get(word, _TENS.get(word))
        if value is not None and value < room and (value or at == start):
            group, room = group + value, 10 if word in _TENS else 0
        elif (
            word in _SCALES
            and _SCALES[word] < ceiling
            and (group or at == start)
            and group < _SCALES[word] * 10
        ):
            group, room = (group or 1) * Decimal(_SCALES[word]), 0 if word == "dozen" else 100
            if _SCALES[word] > 100:
                total, group, ceiling = total + group, Decimal(0), _SCALES[word]
        elif not (
            word == "and" and room == 100 and at > start and (following in _UNITS or following in _TENS)
        ):
            break
        at += 1
    return total + group, at
