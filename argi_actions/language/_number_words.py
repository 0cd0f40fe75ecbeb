"""Each language's words for numbers. unicode-rbnf spells the regular ones, and the tables here add the rest."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from argi_actions.language._locales import fallbacks
from argi_actions.language._pieces import fold, pieces, without_accents

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine


class Kind(Enum):
    """A word's part in a number."""

    NUMBER = auto()  # seven
    ORDINAL = auto()  # seventh
    PART = auto()  # sevenths, half
    SCALE = auto()  # thousand
    MULTIPLIER = auto()  # A scale that means nothing without a number before it: Millionen
    SHORT = auto()  # A multiplier that ends the number: k
    UNCLEAR = auto()  # A multiplier whose value depends on the language: mil
    AND = auto()
    POINT = auto()
    MINUS = auto()
    ARTICLE = auto()  # "a", in "a hundred"
    OF = auto()  # "of", in "half of a million"
    UNDER = auto()  # 分の, between a denominator and its numerator
    OVER = auto()  # Between a numerator and its denominator
    ROUGH = auto()  # 多, in 十多万: a hundred thousand and some
    OTHER = auto()  # An idiom that only looks like a number: "au moins"
    DIGITS = auto()
    RATIO = auto()  # 3/4
    SIGN = auto()


class Meaning(NamedTuple):
    kind: Kind
    value: int | Fraction = 0


# A row is "kind: words=value ...". Commas separate words of one value, and "_" stands for a space.
_EVERYWHERE = """
    short: k,tsd,тыс=1e3 mn,mio,mln,млн=1e6 bn,mrd,млрд=1e9
    multiplier: lakh,lakhs=1e5 crore,crores=1e7
    multiplier: 十,십=10 百,백=100 千,천=1e3 万,萬,만=1e4 亿,億,억=1e8
"""
_NO_LOCALE = """
    short: tausend,mille,mila,тысяч,тысячи=1e3 millionen,millions,millones,milhões,milioni,milyon=1e6
    short: milliarden,milliards,milyar=1e9
    unclear: bin,billionen,billones
    minus: moins,menos,eksi,минус,负
    point: komma,virgule,coma
"""
_HAN = """
    number: 〇,零=0 一,壱,壹=1 二,弐,贰,貳=2 三,叁,參=3 四,肆=4 五,伍=5 六,陆,陸=6 七,柒=7 八,捌=8 九,玖=9
    scale: 十,拾=10 百,佰=100 千,仟=1e3
    multiplier: 兆=1e12
    point: 点,點,・
    rough: 多,余,餘,几,幾,数
    under: 分の,分之
"""
_TABLES = {
    "en": """
        number: nought,naught=0
        multiplier: dozens=12 hundreds=100 thousands=1e3 billions=1e9 millions=1e6
        scale: dozen=12 hundred=100 thousand=1e3 million=1e6 billion=1e9 trillion=1e12
        short: grand=1e3
        part: half,halves=2 quarter,quarters=4
        over: over,out_of
        unclear: mil
        and: and
        point: point
        minus: minus,negative
        article: a
        of: of
    """,
    "de": """
        number: zwo=2 anderthalb,einundhalb=3/2
        scale: dutzend=12
        part: halb,halbe,halbes,halben,halber=2
        and: und
        point: komma
        minus: minus
    """,
    "nl": """
        number: één=1 anderhalf,anderhalve=3/2
        scale: dozijn=12
        part: half,halve=2 kwart=4
        and: en,ën
        point: komma
        over: uit,uit_de,op_de,van_de
        minus: min,minus
    """,
    "fr": """
        number: septante=70 quatre_vingt,huitante,octante=80 nonante=90
        multiplier: douzaine,douzaines=12
        part: demi,demie,demis=2 tiers=3 quart,quarts=4
        and: et
        point: virgule
        over: sur
        minus: moins
        of: de
        other: au_moins,du_moins,pour_cent
    """,
    "es": """
        scale: ciento=100
        multiplier: docena,docenas=12
        part: medio,media,medios=2 tercio,tercios=3
        and: y,con
        point: coma,punto,con
        minus: menos
        of: de
        over: sobre
        other: al_menos,lo_menos,o_menos,por_ciento
    """,
    "pt": """
        number: quatorze,catorze=14 dezasseis=16 dezassete=17 dezanove=19
        scale: cento=100
        multiplier: dezena,dezenas=10 dúzia,dúzias=12 centena,centenas=100
        part: meio,meia,meios=2 terço,terços=3
        and: e
        point: vírgula,ponto
        minus: menos
        of: de
        over: sobre
        other: pelo_menos,ao_menos,ou_menos,por_cento
    """,
    "it": """
        number: tré=3
        multiplier: dozzina,dozzine=12
        part: mezzo,mezza,mezzi=2
        and: e
        point: virgola,punto
        minus: meno
        of: di
        over: su
        other: o_meno,per_cento
    """,
    "ja": f"""{_HAN}
        number: ゼロ=0 ひとつ,ひとり=1 ふたつ,ふたり=2 みっつ=3 よっつ=4
        multiplier: ダース=12
        and: と
        minus: マイナス
        other: 唯一,統一,同一,万一,万が一,一番,一部,一緒,一方,一旦,一応,一度,十分,八百屋,五十嵐
    """,
    "zh": f"""{_HAN}
        number: 两,兩,俩=2 廿=20 卅=30
        multiplier: 打=12
        and: 又
        minus: 负,負
        other: 唯一,统一,同一,万一,一点,一样,一直,一一,十分,百分百,大陆,大陸,队伍,收拾
    """,
}
_ENGLISH = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"
)
_IRREGULAR_ORDINALS = {
    1: "first",
    2: "second",
    3: "third",
    5: "fifth",
    8: "eighth",
    9: "ninth",
    12: "twelfth",
}
#: How an ordinal's ending changes to name a part: dritte and Drittel, quinto and quintos.
_PART_ENDINGS = {
    "en": ("", "s"),
    "de": ("e", "el"),
    "fr": ("", ""),
    "nl": ("", ""),
    "it": ("o", "i"),
} | dict.fromkeys(("es", "pt"), ("o", "os"))
#: Spanish and Portuguese name the smaller parts after the number itself: veinteavos, vinte avos.
_AVOS: dict[str, Callable[[str], str]] = {
    "es": lambda word: word.replace(" y ", "i").removesuffix("a") + "avos",
    "pt": lambda word: f"{word} avos",
}


def table_rows(table: str) -> Iterator[tuple[str, str, str]]:
    """Each word of a table, between its row's name and its value."""
    for row in filter(None, map(str.strip, table.splitlines())):
        name, _, entries = row.partition(": ")
        for entry in entries.split():
            words, _, value = entry.partition("=")
            yield from ((name, word.replace("_", " "), value) for word in words.split(","))


class Lexicon:
    """One language's number words. A phrase such as "quatre vingt dix" is one entry."""

    def __init__(self, language: str | None, engine: "RbnfEngine | None" = None) -> None:
        self.language = language
        self.words: dict[str, Meaning] = {}
        #: The first words of each phrase: "quatre" and "quatre vingt".
        self.openings: set[str] = set()
        #: Whether several number words may be written as one.
        self.has_compounds = engine is not None
        self._engine = engine
        self._add_table(_EVERYWHERE)
        if engine is not None:
            self._add_spelled()
        elif language in (None, "en"):
            self._add_english()
        self._add_table(_TABLES.get(language or "en", "") + ("" if language else _NO_LOCALE))

    def spells(self, number: Fraction, written: str) -> bool:
        """Whether these words are the number. For a language with no table here, its own spelling must confirm it."""
        if self._engine is None or self.language in _TABLES:
            return True
        spellings = self._spellings(int(number)) if number.denominator == 1 and number < 10**15 else ()
        return _letters(written) in map(_letters, spellings)

    def _add(self, phrase: str, kind: Kind, value: int | Fraction = 0) -> None:
        key = _key(phrase)
        umlauts = key.translate({ord("ä"): "ae", ord("ö"): "oe", ord("ü"): "ue"})
        self.words[key] = Meaning(kind, value)
        for form in {key, without_accents(key), umlauts}:
            self.words.setdefault(form, Meaning(kind, value))
            self.openings.update(form[: space.start()] for space in re.finditer(" ", form))

    def _add_table(self, table: str) -> None:
        for kind, word, value in table_rows(table):
            number = Fraction(value or 0)
            self._add(word, Kind[kind.upper()], int(number) if number.denominator == 1 else number)

    def _add_ordinal(self, word: str, number: int) -> None:
        if _key(word) not in self.words:
            self._add(word, Kind.ORDINAL, number)
        ending, replacement = _PART_ENDINGS.get(self.language or "en", ("", ""))
        if number > 2 and replacement and word.endswith(ending):
            self._add(word.removesuffix(ending) + replacement, Kind.PART, number)

    def _add_english(self) -> None:
        words = dict(zip([*range(20), *range(20, 100, 10)], _ENGLISH.split(), strict=True))
        ordinals = {
            n: _IRREGULAR_ORDINALS.get(n, re.sub("y$", "ie", word) + "th") for n, word in words.items()
        }
        for number in range(100):
            tens, last = ("", number) if number in words else (f"{words[number // 10 * 10]} ", number % 10)
            self._add(tens + words[last], Kind.NUMBER, number)
            self._add_ordinal(tens + ordinals[last], number)
        for word, number in {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}.items():
            self._add_ordinal(f"{word}th", number)

    def _add_spelled(self) -> None:
        for number in range(100):
            for word in self._spellings(number):
                self._add(word, Kind.NUMBER, number)
                if number > 10 and self.language in _AVOS:
                    self._add(_AVOS[self.language](word), Kind.PART, number)
        for scale in (100, 10**3, 10**6, 10**9, 10**12):
            for count in range(1, 10) if scale == 100 else (1, 2, 5):
                self._add_scale(self._spellings(count * scale), count, scale)
        for number in (*range(1, 41), 100, 10**3, 10**6, 10**9):
            for word in self._spellings(number, ordinal=True):
                self._add_ordinal(word, number)
        if self.language not in _TABLES:
            for phrase in self._spellings(-1):
                self._add(phrase.split()[0], Kind.MINUS)

    def _add_scale(self, spellings: Iterable[str], count: int, scale: int) -> None:
        """Find "tausend" in "zweitausend". A word that does not start with its count is a number of its own."""
        counts = sorted(self._spellings(count), key=len, reverse=True)
        for phrase in spellings:
            word = next((phrase[len(c) :].strip() for c in counts if phrase.startswith(c)), None)
            if word is None and count > 1:
                if scale == 100:
                    self._add(phrase, Kind.NUMBER, count * scale)
            elif (word := _key(word or phrase)).split()[0] not in self.words:
                self._add(word, Kind.SCALE if count == 1 else Kind.MULTIPLIER, scale)

    def _spellings(self, number: int, *, ordinal: bool = False) -> list[str]:
        from unicode_rbnf import FormatPurpose

        assert self._engine is not None
        purpose = FormatPurpose.ORDINAL if ordinal else FormatPurpose.CARDINAL
        # Some languages lack a rule, and the library then raises errors of several types.
        with suppress(Exception):
            spelled = self._engine.format_number(number, purpose).text_by_ruleset.values()
            return sorted({fold(word) for word in spelled if word and not re.search(r"\d", word)})
        return []


def _key(phrase: str) -> str:
    return " ".join(piece.text for piece in pieces(fold(phrase)))


def _letters(text: str) -> str:
    return re.sub(r"[\s-]", "", without_accents(text))


@functools.lru_cache(maxsize=256)
def lexicon_for(locale: str | None) -> Lexicon:
    """With no locale, or without the `language` extra for one that needs it, the words are English."""
    if locale is None:
        return Lexicon(None)
    names = fallbacks(locale)
    if names[-1] in ("en", "ja", "zh"):
        return Lexicon(names[-1])
    try:
        from unicode_rbnf import RbnfEngine
    except ImportError:
        return lexicon_for(None)
    known = {name.lower().replace("_", "-"): name for name in RbnfEngine.get_supported_languages()}
    for name in filter(known.__contains__, names):
        with suppress(ValueError):
            return Lexicon(names[-1], RbnfEngine.for_language(known[name]))
    return lexicon_for(None)
