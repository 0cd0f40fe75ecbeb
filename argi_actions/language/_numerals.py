"""Numbers in folded text. Each is read whole, so that no piece of one counts as a number of its own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from argi_actions.language._digits import digit_readings
from argi_actions.language._number_words import Kind, Lexicon, Meaning, lexicon_for
from argi_actions.language._pieces import Piece, compiled, pieces

_LONGEST_COMPOUND = 120
_SCALES = (Kind.SCALE, Kind.MULTIPLIER, Kind.SHORT)
_HAN_DIGITS = "〇一二三四五六七八九"
# One Han numeral before another Han character is a number only before a counter or a particle.
# Otherwise it is a word: 千葉.
_COUNTERS = (
    "个個人名位件本枚台张張只隻条條次回度日天号號月年周週時时点點分秒円元块塊角毛岁歳歲泊晚夜间間部室席冊册"
    "杯瓶箱盒包份双雙对對套斤克米公倍階楼层層匹頭头辆輛家种種項项笔筆美欧"
    "这這那而是和或的吧了啊呢就"
)
_HAN_WORD = rf"[〇\u3400-\u9fff](?![{_COUNTERS}])[\u3400-\u9fff]"
_CURRENCY = r" ?(?:€|euros?|dollars?|pounds?|d[óo]lar(?:es)?|dollari|francs?|franken|rea(?:l|is)|pesos?) ?"
_BEFORE_CENTS = rf"{_CURRENCY}((?:and|und|et|y|con|e|en) )?"
_CENTS = r" ?(?:cents?|pence|centimes?|c[ée]ntimos?|centavos?|centesim[oi]|rappen)\b"


class Numeral(NamedTuple):
    """A number in a text. Its `value` is None where that is not clear."""

    value: Fraction | None
    start: int
    end: int
    is_ordinal: bool = False


class _Atom(NamedTuple):
    kind: Kind
    value: int | Fraction
    start: int
    end: int


class _Term(NamedTuple):
    """One of the amounts that add up to a whole number, such as "two hundred"."""

    value: int | Fraction
    scale: int | Fraction
    #: The index of its first atom.
    first: int


def spell(number: Fraction) -> str:
    """The one spelling by which numbers are compared. A fraction such as 2/3 gets 15 digits."""
    if number.denominator == 1:
        return str(number.numerator)
    for places in range(80):
        if (scaled := number * 10**places).denominator == 1:
            return f"{Decimal(f'{scaled.numerator}e-{places}'):f}"
    return f"{Decimal(f'{float(number):.15g}'):f}"


def numerals(text: str, locale: str | None, cut: Sequence[Piece] | None = None) -> list[Numeral]:
    """Every number in `text`, in order. `cut` is its pieces, if the caller has them."""
    lexicon = lexicon_for(locale)
    found: list[Numeral] = []
    for run in _runs(text, _atoms(text, pieces(text) if cut is None else cut, lexicon, locale)):
        for numeral in _numerals_of(text, run, lexicon):
            if found and (amount := _with_cents(text, found[-1], numeral)):
                found[-1] = amount
            else:
                found.append(numeral)
    return found


def _numerals_of(text: str, run: list[_Atom], lexicon: Lexicon) -> Iterable[Numeral]:
    first = run[0]
    # Most runs are digits that stand alone, or a word such as "a" that is no number by itself.
    if len(run) == 1 and text[first.start : first.end].isascii():
        if first.kind is Kind.DIGITS:
            return [Numeral(Fraction(first.value), first.start, first.end)]
        if first.kind in (Kind.ARTICLE, Kind.AND, Kind.OF):
            return []
    return _Reader(text, run, lexicon).numerals()


def _with_cents(text: str, whole: Numeral, cents: Numeral) -> Numeral | None:
    """ "19€90" or "five dollars and two cents", as one amount."""
    between = compiled(_BEFORE_CENTS).fullmatch(text[whole.end : cents.start])
    if not between or whole.value is None or cents.value is None or cents.is_ordinal:
        return None
    named = re.compile(_CENTS).match(text, cents.end)
    has_two_digits = cents.value >= 10 or text[cents.start] == "0"
    is_cents = whole.value.denominator == cents.value.denominator == 1 and 0 <= cents.value < 100
    if not is_cents or not (named or (has_two_digits and not between[1])):
        return None
    return Numeral(whole.value + cents.value / (100 if whole.value >= 0 else -100), whole.start, cents.end)


def _atoms(text: str, cut: Sequence[Piece], lexicon: Lexicon, locale: str | None) -> Iterator[_Atom]:
    at = 0
    while at < len(cut):
        word, start, end = cut[at]
        at += 1
        if word[-1].isdigit():
            if not word[0].isalpha():
                yield from _digit_atoms(cut[at - 1], locale)
            continue
        meaning, phrase, first, ahead = lexicon.words.get(word), word, at - 1, at
        while (
            phrase in lexicon.openings
            and ahead < len(cut)
            and _touch(text, cut[ahead - 1].end, cut[ahead].start)
        ):
            phrase, ahead = f"{phrase} {cut[ahead].text}", ahead + 1
            if phrase in lexicon.words and not _is_inside_a_number(phrase, cut, first, ahead, lexicon):
                meaning, at, end = lexicon.words[phrase], ahead, cut[ahead - 1].end
        if word in ("m", "mm", "b") and re.search(r"[$€£] ?\d[\d.]* ?$", text[max(start - 24, 0) : start]):
            meaning = Meaning(Kind.SHORT, 10**9 if word == "b" else 10**6)
        if meaning:
            yield _Atom(*meaning, start, end)
        elif lexicon.has_compounds and len(word) <= _LONGEST_COMPOUND:
            # Italian drops a vowel between "cento" and "otto" or "uno".
            word = re.sub("cent(?=ott|un)", "cento", word)
            yield from (_Atom(*part, start, end) for part in _split(word, lexicon, set()) or ())


def _is_inside_a_number(phrase: str, cut: Sequence[Piece], first: int, end: int, lexicon: Lexicon) -> bool:
    """Whether what looks like a Han idiom is a part of a number, as 万一 is in 三万一千."""
    if lexicon.words[phrase].kind is not Kind.OTHER or phrase < "\u3000":
        return False
    around = [piece.text for piece in (*cut[max(first - 1, 0) : first], *cut[end : end + 1])]
    return any(word in lexicon.words or word.isdigit() or word in "の之" for word in around)


def _digit_atoms(piece: Piece, locale: str | None) -> Iterator[_Atom]:
    word, start, end = piece
    if word.isascii() and word.isdigit():
        if len(word) <= 60:
            yield _Atom(Kind.DIGITS, int(word), start, end)
        return
    if word[0] == "-":
        yield _Atom(Kind.SIGN, 0, start, end)
    if ratio := re.fullmatch(r"-?([1-9]\d{0,3})/([1-9]\d{0,3})", word):
        # "10/2" is more likely to be a date than five.
        if int(ratio[1]) < int(ratio[2]):
            yield _Atom(Kind.RATIO, Fraction(int(ratio[1]), int(ratio[2])), start, end)
    elif readings := digit_readings(word, locale):
        yield _Atom(Kind.DIGITS, readings[0], start, end)
        if len(readings) > 1:
            yield _Atom(Kind.UNCLEAR, 0, start, end)


def _split(word: str, lexicon: Lexicon, dead_ends: set[str]) -> list[Meaning] | None:
    """The number words that make up "zweihundertdrei"."""
    for cut in range(min(len(word), 24), 0, -1) if word not in dead_ends else ():
        if meaning := lexicon.words.get(word[:cut]):
            rest = _split(word[cut:], lexicon, dead_ends) if cut < len(word) else []
            if rest is not None and meaning.kind is not Kind.SHORT:
                return [meaning, *rest]
    dead_ends.add(word)
    return None


def _touch(text: str, end: int, start: int) -> bool:
    return start <= end or text[end:start].strip(" ") in ("", "-")


def _runs(text: str, atoms: Iterator[_Atom]) -> Iterator[list[_Atom]]:
    """The atoms, in groups that nothing else interrupts."""
    run: list[_Atom] = []
    for atom in atoms:
        if run:
            last, between = run[-1], text[run[-1].end : atom.start]
            after_scale = last.kind is Kind.SCALE and last.value >= 1000 and atom.kind is Kind.NUMBER
            is_dash = "-" in between and Kind.DIGITS in (last.kind, atom.kind)
            if is_dash or not (_touch(text, last.end, atom.start) or (after_scale and between == ", ")):
                yield run
                run = []
        run.append(atom)
    if run:
        yield run


class _Reader:
    """Reads the numbers of one run. Each step moves `at` past what it has read."""

    def __init__(self, text: str, atoms: list[_Atom], lexicon: Lexicon) -> None:
        self.text, self.atoms, self.lexicon = text, atoms, lexicon
        self.at = 0
        self.is_clear = True
        self.is_ordinal = False

    def kind(self, ahead: int = 0) -> Kind:
        at = self.at + ahead
        return self.atoms[at].kind if 0 <= at < len(self.atoms) else Kind.OTHER

    def value(self, ahead: int = 0) -> int | Fraction:
        return self.atoms[self.at + ahead].value

    def written(self, ahead: int = 0) -> str:
        atom = self.atoms[self.at + ahead]
        return self.text[atom.start : atom.end]

    def is_han(self, ahead: int = 0) -> bool:
        return self.kind(ahead) is not Kind.OTHER and self.written(ahead) >= "\u3000"

    def numerals(self) -> Iterator[Numeral]:
        last_end = -1
        while self.at < len(self.atoms):
            first, self.is_clear, self.is_ordinal = self.at, True, False
            # In "10 minus 5", the word is an operator.
            negative = self.kind() is Kind.SIGN or (self.kind() is Kind.MINUS and first != last_end)
            self.at += negative
            unsigned = self.at
            if (number := self._number()) is None:
                self.at = first + 1
                continue
            last_end = self.at
            start, end = self.atoms[first].start, self.atoms[self.at - 1].end
            if self._is_part_of_a_word(first):
                continue
            words = self.text[self.atoms[unsigned].start : end]
            if not (self.is_ordinal or re.search(r"\d", words) or self.lexicon.spells(number, words)):
                self.is_clear = False
            value = -number if negative else number
            yield Numeral(value if self.is_clear else None, start, end, self.is_ordinal)

    def _is_part_of_a_word(self, first: int) -> bool:
        head, tail = self.atoms[first], self.atoms[self.at - 1]
        if self.at == first + 1 and head.end == head.start + 1 and self.is_han(-1):
            return bool(re.match(_HAN_WORD, self.text[head.start : head.start + 2]))
        starts_inside = first > 0 and self.atoms[first - 1].start == head.start
        return starts_inside or (self.at < len(self.atoms) and self.atoms[self.at].start == tail.start)

    def _number(self) -> Fraction | None:
        number, takes_scale = self._fraction(alone=True), True
        if number is None:
            if (number := self._whole()) is None:
                return None
            if self.is_ordinal:
                return number
            whole_end = self.at
            number = self._after_whole(number)
            takes_scale = self.at > whole_end
        while takes_scale and self.kind() in _SCALES and number < 10**18:
            number *= self.value()
            self.at += 1
        if self.kind() is Kind.UNCLEAR or (self.kind() is Kind.ROUGH and self.kind(1) in _SCALES):
            self.is_clear = False
            while self.kind() in (Kind.UNCLEAR, Kind.ROUGH, *_SCALES):
                self.at += 1
        return number

    def _fraction(self, *, alone: bool) -> Fraction | None:
        """ "3/4", "three quarters" or "half a million". "Half" by itself is no number: it is half of something."""
        if self.kind() is Kind.RATIO:
            self.at += 1
            return Fraction(self.value(-1))
        counted = self.kind() in (Kind.NUMBER, Kind.ARTICLE)
        count = self.value() or 1 if counted else 1
        is_part = self.kind(counted) is Kind.PART or (
            counted and self.kind(1) is Kind.ORDINAL and self._names_a_part(count, self.value(1))
        )
        if not is_part:
            return None
        share, ahead = Fraction(count) / self.value(counted), counted + 1
        while ahead < 4 and (self.kind(ahead) in (Kind.OF, Kind.ARTICLE) or self._is_one(ahead)):
            ahead += 1
        if self.kind(ahead) in _SCALES:
            self.at += ahead
        elif alone and (self.kind() is not Kind.NUMBER or self._may_be_rooms()):
            return None
        else:
            self.at += counted + 1
        return share

    def _may_be_rooms(self) -> bool:
        """In Spanish and Portuguese, "two quarters" is more often "two rooms"."""
        return self.lexicon.language in ("es", "pt") and self.value(1) == 4

    def _is_one(self, ahead: int) -> bool:
        return self.kind(ahead) is Kind.NUMBER and self.value(ahead) == 1

    def _names_a_part(self, count: int | Fraction, ordinal: int | Fraction) -> bool:
        """Whether an ordinal is a denominator, as in "one fifth". German has other words for those."""
        language = self.lexicon.language
        any_count = language in ("fr", "nl") and count < ordinal
        return ordinal > 2 and language != "de" and (count == 1 or any_count)

    def _after_whole(self, whole: Fraction) -> Fraction:
        """Add what may follow a whole number: "point five", "and a half", "fifths", "over six", "分の一"."""
        before, scale = self.at, self.value(-1) if self.kind(-1) in _SCALES else 1
        if self.kind() is Kind.UNDER and whole:
            self.at += 1
            if (numerator := self._whole()) is not None:
                return self._decimals(numerator) / whole
        elif self.kind() is Kind.OVER:
            self.at += 1
            # "100 over 3 days" is two numbers.
            if (denominator := self._whole()) and 0 < whole < denominator and not self.is_ordinal:
                return whole / denominator
            self.is_ordinal = False
        elif self.kind() is Kind.PART and self.value() not in (2, 4):
            self.at += 1
            return whole / self.value(-1)
        elif whole.denominator == 1:
            # The Spanish "con" joins a fraction or decimals.
            joined = self.kind() is Kind.AND or (self.kind() is Kind.POINT and self.written() == "con")
            self.at += joined
            if joined or self.kind() in (Kind.RATIO, Kind.NUMBER):
                share = self._han_fraction() if self.is_han(-1) else self._fraction(alone=False)
                if share is not None and share < 1 and self.kind() in _SCALES and scale > self.value():
                    self.at += 1
                    return whole + share * self.value(-1)
                if share is not None and share < 1:
                    # "A million and a half" adds half a million.
                    return whole + share * (scale if scale not in (10, 100) and not self.is_han(-1) else 1)
        self.at = before
        return self._decimals(whole)

    def _han_fraction(self) -> Fraction | None:
        denominator = self._whole()
        if not denominator or self.kind() is not Kind.UNDER:
            return None
        self.at += 1
        numerator = self._whole()
        return None if numerator is None else numerator / denominator

    def _decimals(self, whole: Fraction) -> Fraction:
        if self.kind() is not Kind.POINT or whole.denominator != 1:
            return whole
        before, digits, han = self.at, "", self.is_han()
        # "2 con 3 camas" is two numbers, and 3点30 is a time.
        kinds = (Kind.NUMBER,) if han or self.written() == "con" else (Kind.NUMBER, Kind.DIGITS)
        self.at += 1
        while self.kind() in kinds and len(digits) < 20:
            if self.kind() is Kind.DIGITS or han or self.value() == 0:
                digits += self.written() if self.kind() is Kind.DIGITS else str(self.value())
                self.at += 1
            else:
                digits += str(self._whole(below=10**6))
        end = self.atoms[self.at - 1].end
        if not digits.isdigit() or (han and self.text.startswith(("十", "分", "刻"), end)):
            self.at = before
            return whole
        return whole + Fraction(f"0.{digits}")

    def _whole(self, below: int = 10**18) -> Fraction | None:
        """A number of digits, words and scales under `below`. "Two three" is two numbers."""
        if self.is_han() and (
            year := re.compile(f"[零{_HAN_DIGITS}]{{3,20}}").match(self.text, self.atoms[self.at].start)
        ):
            self.at += len(year[0])
            return Fraction("".join(str(max(_HAN_DIGITS.find(digit), 0)) for digit in year[0]))
        terms: list[_Term] = []
        room: int | Fraction = 0
        if self.kind() is Kind.ARTICLE and self.kind(1) is Kind.SCALE:
            self.at += 1
        while not self.is_ordinal:
            if self.kind() in _SCALES and self.value() < below:
                scale = self.value()
                if not self._multiply(terms):
                    break
                room = 0 if scale == 12 or self.kind(-1) is Kind.SHORT else scale
                continue
            is_zero = self.kind() is Kind.NUMBER and self.is_han() and self.value() == 0
            joined = bool(terms) and room >= 100 and (self.kind() is Kind.AND or is_zero)
            if joined and is_zero and self.kind(1) is Kind.SCALE:
                self.at += 1
                continue
            if not self._is_term(joined, room if terms else None):
                break
            value, kind = self.value(joined), self.kind(joined)
            is_hundreds = kind is Kind.NUMBER and value >= 100
            terms.append(_Term(value, 100 if is_hundreds else 1, self.at))
            self.at += joined + 1
            self.is_ordinal = kind is Kind.ORDINAL
            if not joined and room >= 100 and value < 10 and self.is_han(-2) and self.kind() not in _SCALES:
                # 三万五 is 35,000 in Chinese, and 30,005 in Japanese.
                self.is_clear = self.lexicon.language in ("zh", "ja")
                if self.lexicon.language == "zh":
                    terms[-1] = terms[-1]._replace(value=value * room // 10)
            room = (
                100 if is_hundreds else 10 if kind is Kind.NUMBER and value >= 20 and value % 10 == 0 else 0
            )
        return Fraction(sum(term.value for term in terms)) if terms else None

    def _is_term(self, joined: bool, room: int | Fraction | None) -> bool:
        """Whether the next atom, after any "and", starts the number or fits in the `room` that it has left."""
        kind = self.kind(joined)
        if kind not in (Kind.NUMBER, Kind.DIGITS, Kind.ORDINAL):
            return False
        if room is None:
            return True
        if joined and (
            self.kind(2) in (Kind.PART, Kind.UNDER) or (self._is_one(1) and self.kind(2) is Kind.ORDINAL)
        ):
            return False
        if kind is Kind.DIGITS and not self.is_han(-1) and (joined or self.kind(1) not in _SCALES):
            return False
        return 0 < self.value(joined) < room

    def _multiply(self, terms: list[_Term]) -> bool:
        """Apply the next atom's scale to the smaller terms before it. False if the number ends here."""
        scale, kept = self.value(), len(terms)
        while kept and terms[kept - 1].scale < scale:
            kept -= 1
        smaller = terms[kept:]
        if not smaller and (self.kind() is not Kind.SCALE or (terms and scale == 12)):
            return False
        product = (sum(term.value for term in smaller) if smaller else 1) * scale
        first = smaller[0].first if smaller else self.at
        del terms[kept:]
        if terms and product >= terms[-1].scale:
            # "Three hundred and two hundred": the second number began with the smaller terms.
            self.at = first
            return False
        terms.append(_Term(product, scale, first))
        self.at += 1
        return True
