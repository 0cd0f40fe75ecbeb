"""The times of day that a text names."""

import functools
import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import NamedTuple

from argi_actions.language._calendar_words import plain
from argi_actions.language._locales import language_of
from argi_actions.language._number_words import table_rows
from argi_actions.language._numerals import numerals
from argi_actions.language._pieces import UNSPACED

# The rows, whose form is that of the number words:
#   named: an hour with a name                am, pm, night: the part of the day
#   at: makes the number after it an hour     hour: makes the number before it an hour
#   before, after: minutes to add, for words before or after the hour
#   past: between minutes and their hour, as in "ten past six"
_TABLES = {
    "en": """
        named: noon,midday,12_noon=12 midnight,12_midnight=0
        am: a.m.,a.m,morning,in_the_morning
        pm: p.m.,p.m,afternoon,evening,in_the_afternoon,in_the_evening,this_afternoon,this_evening
        night: night,at_night,in_the_night,tonight
        hour: o'clock,o"clock
        before: half_past=30 quarter_past,a_quarter_past=15 quarter_to,a_quarter_to=-15
        past: past,minutes_past=1 minutes_to=-1
    """,
    "de": """
        named: mittag=12 mitternacht=0
        am: morgens,früh,vormittags,vormittag,am_morgen
        pm: nachmittags,nachmittag,abends,abend,am_abend,am_nachmittag,mittags
        night: nachts
        at: um
        hour: uhr
        before: halb=-30 viertel_nach=15 viertel_vor,dreiviertel=-15
        past: nach=1 vor=-1
    """,
    "nl": """
        named: middernacht=0
        am: 's_ochtends,'s_morgens,vanochtend,morgenochtend
        pm: 's_middags,'s_avonds,vanmiddag,vanavond,morgenmiddag,morgenavond
        night: 's_nachts
        at: om
        hour: uur,u
        before: half=-30 kwart_over=15 kwart_voor=-15
        past: over=1 voor=-1
    """,
    "fr": """
        named: midi=12 minuit=0
        am: du_matin,matin
        pm: de_l'après-midi,après-midi,du_soir,soir
        hour: heures,heure
        after: et_demie,et_demi=30 et_quart=15 moins_le_quart=-15
        minutes: moins=-1
    """,
    "es": """
        named: mediodía=12 medianoche=0
        am: de_la_mañana,por_la_mañana,de_la_madrugada,a._m.
        pm: de_la_tarde,por_la_tarde,esta_tarde,p._m.
        night: de_la_noche,por_la_noche,esta_noche
        at: a_las,a_la,las
        after: y_media=30 y_cuarto=15 menos_cuarto=-15
        minutes: y=1 menos=-1
    """,
    "pt": """
        named: meio-dia,meio_dia=12 meia-noite,meia_noite=0
        am: da_manhã,de_manhã,da_madrugada
        pm: da_tarde,à_tarde
        night: da_noite,à_noite
        at: às
        hour: horas,hora
        after: e_meia=30
        minutes: e=1
    """,
    "it": """
        named: mezzogiorno=12 mezzanotte=0
        am: di_mattina,del_mattino,mattina,domattina
        pm: del_pomeriggio,di_pomeriggio,pomeriggio,di_sera,sera,stasera
        night: di_notte
        at: alle,alle_ore,ore
        after: e_mezza,e_mezzo=30 e_un_quarto=15 meno_un_quarto=-15
        minutes: e=1 meno=-1
    """,
    "ja": """
        named: 正午=12
        am: 午前,朝,朝の
        pm: 午後,夕方,夕方の
        night: 夜,夜の,今夜,今晩
        hour: 時
        after: 半=30
    """,
    "zh": """
        named: 正午=12 午夜=0
        am: 上午,早上,早晨,凌晨,明早,今早
        pm: 下午,傍晚
        night: 晚上,今晚,明晚,夜里
        hour: 点,點,点钟,點鐘,时,時
        after: 半=30 1刻=15 3刻=45
    """,
}
_ROWS = ("named", "am", "pm", "night", "at", "hour", "before", "after", "past", "minutes")


class Time(NamedTuple):
    """Words that name a time of day. `value` is None where they do not say which."""

    start: int
    end: int
    value: time | None
    #: False for "9:30", which some would say of the evening.
    is_certain: bool = False


class _Grammar(NamedTuple):
    pattern: re.Pattern[str]
    words: dict[str, dict[str, int]]


@functools.lru_cache(maxsize=256)
def _grammar(language: str) -> _Grammar:
    words: dict[str, dict[str, int]] = {row: {} for row in _ROWS}
    everywhere = "hour: h\npm: pm\n" + ("" if language == "de" else "am: am\n")
    for row, word, value in table_rows(everywhere + _TABLES.get(language, "")):
        words[row][plain(word)] = int(value or 0)

    def any_of(*rows: str) -> str:
        found = sorted((word for row in rows for word in words[row]), key=len, reverse=True)
        return "|".join(map(re.escape, found)) or "(?!)"

    half = any_of("am", "pm", "night")
    pattern = (
        rf"(?<![^\W{UNSPACED}])(?<![:./])(?<!\d,)(?<!apres-)"
        rf"(?:(?!am\b|pm\b|[ap]\.)(?P<early>{half}) ?(?:at |a )?)?(?:(?P<at>{any_of('at')}) )?"
        rf"(?:(?P<lead>\d\d?) (?P<past>{any_of('past')}) )?(?:(?P<before>{any_of('before')}) )?"
        rf"(?:(?P<named>{any_of('named')})|(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
        rf"(?: ?(?P<sharp>{any_of('hour')})(?: ?(?P<spoken>\d\d|\d(?=分))(?!刻)分?)?)?)"
        rf"(?: ?(?P<after>{any_of('after')})| (?P<sign>{any_of('minutes')}) (?P<trail>\d\d?))?"
        rf"(?: ?(?P<late>{half}))?(?:(?<=[{UNSPACED}])(?![間间前\d])|(?<![{UNSPACED}])(?![^\W{UNSPACED}]|/|[:.,]\d))"
    )
    return _Grammar(re.compile(pattern), words)


def times(text: str, locale: str | None) -> Iterator[Time]:
    """The times in a `plain` text."""
    grammar = _grammar(language_of(locale))
    digits, places = _in_digits(text, locale)
    for match in grammar.pattern.finditer(digits):
        marks = ("named", "early", "late", "at", "past", "before", "after", "sharp")
        # In English, "2h" is a duration.
        is_duration = match["sharp"] == "h" and not match["spoken"] and language_of(locale) == "en"
        if not is_duration and (":" in match[0] or any(match[mark] for mark in marks)):
            yield Time(places[match.start()], places[match.end()], *_read(match, grammar.words))


def _in_digits(text: str, locale: str | None) -> tuple[str, list[int]]:
    """The text with "six" as "6", and the place in `text` of each of its characters."""
    text = re.sub(r"(?<=\d)t(?=\d\d:)", " ", text)
    parts: list[str] = []
    places: list[int] = []
    at = 0
    # Word by word, so that "dos y media" and "menos diez" are not read as 2.5 and -10.
    for phrase in re.finditer(
        r"(?:(?!\b(?:y medi|e mei|e mezz|e un quarto|y cuarto|men?os?|moins)|[点點]).)+", text
    ):
        for numeral in numerals(phrase[0], locale):
            start, end = phrase.start() + numeral.start, phrase.start() + numeral.end
            is_word = not re.search(r"\d", text[start:end]) and not text.startswith(" quarto", end)
            if is_word and not numeral.is_ordinal and numeral.value in range(60):
                parts += [text[at:start], str(numeral.value)]
                places += [*range(at, start), *[start] * len(parts[-1])]
                at = end
    return "".join([*parts, text[at:]]), [*places, *range(at, len(text) + 1)]


def _read(match: re.Match[str], words: dict[str, dict[str, int]]) -> tuple[time | None, bool]:
    hour = words["named"][match["named"]] if match["named"] else int(match["hour"])
    half = next(
        (row for row in ("am", "pm", "night") if (match["late"] or match["early"]) in words[row]), None
    )
    is_certain = bool(half or match["named"]) or hour > 12 or match["hour"].startswith("0")
    counts_to_24 = match["sharp"] and "clock" not in match["sharp"]
    if half and hour <= 12 and not match["named"]:
        if half == "night" and not 6 <= hour < 12:
            return None, False
        hour = hour % 12 + (0 if half == "am" else 12)
    elif not is_certain and hour < 12 and not (match["minute"] or match["at"] or counts_to_24):
        return None, False
    shift = words["before"].get(match["before"], 0) + words["after"].get(match["after"], 0)
    shift += int(match["lead"] or 0) * words["past"].get(match["past"], 0)
    shift += int(match["trail"] or 0) * words["minutes"].get(match["sign"], 0)
    try:
        clock = datetime(
            2000, 1, 2, hour, int(match["minute"] or match["spoken"] or 0), int(match["second"] or 0)
        )
    except ValueError:
        return None, False
    return (clock + timedelta(minutes=shift)).time(), is_certain
